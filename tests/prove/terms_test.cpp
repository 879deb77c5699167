// Every proof trusts the rules that simplify terms. Here random terms are built twice: by those
// rules, and as plain numbers.

#include <gtest/gtest.h>

#include <map>
#include <vector>

#include "verify/proofs/terms/solver.h"
#include "verify/random.h"

namespace weir::testing::proofs {
namespace {

// A term, and the number that it must be.
struct Twin {
  Term term;
  std::uint64_t bits;
};

class TwinMaker {
 public:
  explicit TwinMaker(std::uint64_t seed) : random_(seed) {}

  const Model& model() const { return model_; }

  // Parts are often used again, since most rules look for the same part twice.
  Twin any(int width, int depth) {
    std::vector<Twin>& made = made_[width];
    if (!made.empty() && random_.one_in(3)) return made[random_.below(made.size())];
    Twin twin = depth == 0   ? leaf(width)
                : width == 1 ? condition(depth - 1)
                             : word(width, depth - 1);
    twin.bits &= ones(width);
    return made.emplace_back(twin);
  }

 private:
  std::uint64_t number() {
    const std::uint64_t power = std::uint64_t{1}
                                << random_.pick({random_.below(7), random_.below(64)});
    return random_.pick<std::uint64_t>(
        {0, 1, power, power - 1, -power, random_.below(70), random_.bits()});
  }
  int some_width() { return random_.pick({1, 8, 32, 64, 64}); }

  Twin leaf(int width) {
    if (random_.one_in(2)) {
      const std::uint64_t bits = number();
      return {constant(bits, width), bits};
    }
    const Term unknown = variable(random_.pick({"a", "b", "c"}), width);
    return {unknown, model_.try_emplace(unknown, number() & ones(width)).first->second};
  }

  static std::int64_t as_signed(const Twin& twin) {
    const int spare = 64 - twin.term.width();
    return static_cast<std::int64_t>(twin.bits << spare) >> spare;
  }

  Twin condition(int depth) {
    const int width = some_width();
    const Twin a = any(width, depth);
    const Twin b = any(width, random_.pick({0, depth}));
    switch (random_.below(5)) {
      case 0:
        return {equal(a.term, b.term), a.bits == b.bits};
      case 1:
        return {below(a.term, b.term), a.bits < b.bits};
      case 2:
        return {below(b.term, a.term), b.bits < a.bits};
      case 3:
        return {less(a.term, b.term), as_signed(a) < as_signed(b)};
      default:
        return word(1, depth);
    }
  }

  Twin word(int width, int depth) {
    const Twin a = any(width, depth);
    const Twin b = any(width, random_.pick({0, depth}));
    const bool is_out = b.bits >= std::uint64_t(width);
    switch (random_.below(16)) {
      case 0:
        return {a.term + b.term, a.bits + b.bits};
      case 1:
        return {a.term - b.term, a.bits - b.bits};
      case 2:
        return {a.term * b.term, a.bits * b.bits};
      case 3:
        return {a.term & b.term, a.bits & b.bits};
      case 4:
        return {a.term | b.term, a.bits | b.bits};
      case 5:
        return {~a.term ^ b.term, ~a.bits ^ b.bits};
      case 6:
        return {a.term << b.term, is_out ? 0 : a.bits << b.bits};
      case 7:
        return {a.term >> b.term, is_out ? 0 : a.bits >> b.bits};
      case 8:
        return {shift_right_signed(a.term, b.term),
                std::uint64_t(as_signed(a) >> (is_out ? 63 : b.bits))};
      case 9: {
        const Twin test = any(1, depth);
        return {select(test.term, a.term, b.term), test.bits != 0 ? a.bits : b.bits};
      }
      case 10: {
        const Twin wide = any(64, depth);
        const int low_bit = random_.pick({0, random_.between(0, 64 - width)});
        return {extract(wide.term, low_bit, width), wide.bits >> low_bit};
      }
      // The shapes that one rule each waits for.
      case 11:
        return {a.term * (constant(1, width) << b.term), is_out ? 0 : a.bits << b.bits};
      case 12: {
        const std::uint64_t step = std::uint64_t{1} << random_.below(7);
        const std::uint64_t mask = random_.pick({-step, step - 1, ~step});
        return {(a.term * step + b.term) & mask, (a.bits * step + b.bits) & mask};
      }
      case 13: {
        const Twin c = random_.pick({a, b, any(width, depth)});
        return {select(equal(a.term | b.term, 0), constant(0, width), c.term),
                (a.bits | b.bits) == 0 ? 0 : c.bits};
      }
      default:
        return width == 1 ? a : from_parts(a, b, depth);
    }
  }

  Twin from_parts(const Twin& a, const Twin& b, int depth) {
    const int width = a.term.width();
    const int cut = random_.between(1, width - 1);
    const Twin low = any(cut, depth);
    switch (random_.below(4)) {
      case 0:
        return {zero_extend(low.term, width), low.bits};
      case 1:
        return {sign_extend(low.term, width), std::uint64_t(as_signed(low))};
      case 2:
        return {concat(extract(a.term, 0, width - cut), low.term), a.bits << cut | low.bits};
      default:
        return {concat(extract(a.term, cut, width - cut), extract(b.term, 0, cut)),
                (a.bits & ~ones(cut)) | (b.bits & ones(cut))};
    }
  }

  Random random_;
  Model model_;
  std::map<int, std::vector<Twin>> made_;
};

TEST(Terms, KeepTheirValueWhenSimplified) {
  for (std::uint64_t seed = 0; seed < 4000; ++seed) {
    TwinMaker maker(seed);
    for (const int width : {1, 8, 32, 64, 1, 64, 1, 64}) {
      const Twin twin = maker.any(width, 1 + int(seed % 4));
      ASSERT_EQ(twin.term.width(), width) << "seed " << seed;
      ASSERT_EQ(evaluate(twin.term, maker.model()), twin.bits) << "seed " << seed;
    }
  }
}

TEST(Terms, MeanTheSameToTheSolver) {
  for (std::uint64_t seed = 0; seed < 150; ++seed) {
    TwinMaker maker(seed);
    const Twin twin = maker.any(seed % 2 == 0 ? 1 : 32, 3);
    std::vector<Term> facts;
    for (const auto& [unknown, bits] : maker.model()) facts.push_back(equal(unknown, bits));

    Solver solver(10'000'000);
    EXPECT_NE(solver.example(facts, equal(twin.term, twin.bits)), nullptr) << "seed " << seed;
    EXPECT_EQ(solver.example(facts, ~equal(twin.term, twin.bits)), nullptr) << "seed " << seed;
  }
}

TEST(Solver, DoesNotTakeAnOldAnswerForOtherFacts) {
  const Term x = variable("x");
  const Term y = variable("y");
  const Term z = variable("z");
  const Term goal = below(constant(9), x);
  Solver solver(10'000'000);

  // The goal shares no variable with the fact that rules it out.
  const std::vector<Term> chain{below(z, 10), below(y, z), below(x, y)};
  EXPECT_EQ(solver.example(chain, goal), nullptr);
  const Model* const model = solver.example(std::span(chain).subspan(1), goal);
  ASSERT_NE(model, nullptr);
  EXPECT_GT(model->at(x), 9U);
  EXPECT_GT(model->at(z), model->at(y));
  EXPECT_EQ(solver.example(chain, goal), nullptr);
}

}  // namespace
}  // namespace weir::testing::proofs
