#include "verify/proofs/compare/path.h"

#include <algorithm>

#include "weir/detail/message.h"

namespace weir::testing::proofs {
namespace {

// These end a loop that no bound does.
constexpr std::size_t kMaxFacts = 256;
constexpr int kMaxPinnedValues = 128;

}  // namespace

bool Tape::advance() {
  while (!answers_.empty() && (!answers_.back().is_fork || answers_.back().value == 0))
    answers_.pop_back();
  if (answers_.empty()) return false;
  answers_.back().value = 0;
  return true;
}

Tape::Answer Path::answer(Term question, const auto& work_out) {
  if (!is_repeating()) tape_.answers_.push_back(work_out());
  const Tape::Answer& given = tape_.answers_[at_++];
  if (given.question != question) detail::fatal("a proof does not repeat the path that it took");
  return given;
}

// Apart, each half is linked to fewer variables.
void Path::add_fact(Term fact) {
  if (fact.op() == Term::Op::kAnd) {
    add_fact(fact.operand(0));
    return add_fact(fact.operand(1));
  }
  if (facts_.size() == kMaxFacts)
    throw Undecided{detail::concat("a path depends on over ", kMaxFacts, " conditions")};
  if (std::ranges::find(facts_, fact) == facts_.end()) facts_.push_back(fact);
}

// Whether c + x < c + y is hard for a solver, and whether x < y is easy. Where no sum can wrap,
// they are the same question.
Term Path::without_shared_summand(Term condition) {
  if (condition.op() == Term::Op::kXor && condition.operand(1).value())
    return ~without_shared_summand(condition.operand(0));
  if (condition.op() != Term::Op::kBelow) return condition;

  const Term shared = shared_summand(condition.operand(0), condition.operand(1));
  if (shared.value()) return condition;
  const Term left = condition.operand(0) - shared;
  const Term right = condition.operand(1) - shared;
  const auto is_small = [this](Term part) { return implies(~extract(part, part.width() - 1, 1)); };
  return is_small(shared) && is_small(left) && is_small(right) ? below(left, right) : condition;
}

bool Path::decide(Term condition) {
  condition = without_shared_summand(condition);
  if (condition.value()) return condition.number() != 0;
  if (const auto found = decided_.find(condition); found != decided_.end()) return found->second;

  const Tape::Answer given = answer(condition, [&] {
    if (!is_possible(condition)) return Tape::Answer{condition, 0};
    return Tape::Answer{condition, 1, is_possible(~condition)};
  });
  const bool is_true = given.value != 0;
  if (given.is_fork) add_fact(is_true ? condition : ~condition);
  decided_[condition] = is_true;
  decided_[~condition] = !is_true;
  return is_true;
}

bool Path::choose() {
  return answer({}, [] { return Tape::Answer{{}, 1, true}; }).value != 0;
}

std::uint64_t Path::pin(Term term) {
  if (term.value()) return term.number();
  const auto any_value = [&] {
    const Term probe = equal(term, variable("a pinned value", term.width()));
    const Model* const model = solver_.example(facts_, probe);
    if (model == nullptr) detail::fatal("the facts of a path contradict each other");
    return Tape::Answer{term, evaluate(term, *model)};
  };
  for (int tried = 0; tried < kMaxPinnedValues; ++tried) {
    const std::uint64_t value = answer(term, any_value).value;
    if (decide(equal(term, value))) return value;
  }
  throw Undecided{detail::concat("an address has over ", kMaxPinnedValues, " possible values")};
}

bool Path::implies(Term condition) {
  if (condition.value()) return condition.number() != 0;
  const auto work_out = [&] { return Tape::Answer{condition, is_possible(~condition) ? 0U : 1U}; };
  return answer(condition, work_out).value != 0;
}

bool Path::assume(Term condition) {
  if (implies(~condition)) return false;
  if (!condition.value()) add_fact(condition);
  return true;
}

}  // namespace weir::testing::proofs
