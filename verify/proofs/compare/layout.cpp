#include "verify/proofs/compare/layout.h"

#include <algorithm>

namespace weir::testing::proofs {
namespace {

constexpr std::uint64_t kSmallAreaBytes = 4096;

// Each area has places of its own, from the best to the worst. They are usually free in a process.
std::vector<Term> wishes_for_place(Term begin, std::uint64_t index) {
  const auto lies_in = [begin](std::uint64_t first, std::uint64_t bytes) {
    return below(begin - first, bytes);
  };
  const std::uint64_t high = 0x2000'0000'0000 + (index << 32);
  const std::uint64_t low = 0x1000'0000 + (index << 22);
  return {equal(begin, high), lies_in(high, 1 << 21), lies_in(low, 1 << 21),
          lies_in(0x1000'0000, std::uint64_t{1} << 46),
          lies_in(kFirstMappable, kMappableEnd - kFirstMappable)};
}

Term lie_apart(const Area& a, const Area& b) {
  return equal(a.size_bytes, 0) | equal(b.size_bytes, 0) |
         (~below(b.begin - a.begin, a.size_bytes) & ~below(a.begin - b.begin, b.size_bytes));
}

// Adds only the conditions that some model breaks, since together they link all variables.
std::optional<Model> separate(Solver& solver, std::vector<Term> facts,
                              std::span<const Area> areas) {
  for (;;) {
    Model model = solver.model_of(facts);
    Term broken;
    for (std::size_t i = 0; i < areas.size() && !broken.is_valid(); ++i) {
      for (const Area& other : areas.first(i)) {
        if (const Term apart = lie_apart(areas[i], other); evaluate(apart, model) == 0)
          broken = apart;
      }
    }
    if (!broken.is_valid()) return model;
    if (broken.value() || solver.example(facts, broken) == nullptr) return {};
    facts.push_back(broken);
  }
}

}  // namespace

std::optional<Model> lay_out(Solver& solver, std::span<const Term> facts, const Areas& areas,
                             std::span<const Term> wishes) {
  std::vector<Term> wished(facts.begin(), facts.end());
  const auto grant = [&](Term wish) {
    if (wish.value()) return wish.number() != 0;
    if (solver.example(wished, wish) == nullptr) return false;
    wished.push_back(wish);
    return true;
  };

  for (const Term wish : wishes) grant(wish);
  std::vector<Term> placed;
  for (const Area& area : areas.all()) {
    grant(below(area.size_bytes, kSmallAreaBytes));
    const Term base = split(area.begin).base;
    if (std::ranges::count(placed, base) != 0) continue;
    std::ignore = std::ranges::any_of(wishes_for_place(area.begin, placed.size()), grant);
    placed.push_back(base);
  }
  if (auto model = separate(solver, std::move(wished), areas.all())) return model;
  return separate(solver, {facts.begin(), facts.end()}, areas.all());
}

}  // namespace weir::testing::proofs
