#include "verify/proofs/terms/solver.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "weir/detail/message.h"

namespace weir::testing::proofs {
namespace {

// How many earlier examples are tried before Z3 is asked.
constexpr std::size_t kRecentModels = 16;

struct GroupHash {
  std::size_t operator()(const std::vector<Term>& group) const noexcept {
    std::size_t sum = 0;
    for (const Term condition : group) sum += condition.hash();
    return sum;
  }
};

struct Answers {
  std::unordered_map<std::vector<Term>, Model, GroupHash> examples;
  // For a goal, the sets of conditions that rule it out.
  std::unordered_multimap<Term, std::vector<Term>> conflicts;
};

// By limit, so that a low one is not helped by what a high one found.
Answers& answers_within(std::uint32_t limit) {
  thread_local std::map<std::uint32_t, Answers> answers;
  return answers[limit];
}

bool contains(std::span<const Term> terms, Term term) {
  return std::ranges::find(terms, term) != terms.end();
}

void unite(std::vector<Term>& terms, std::span<const Term> more) {
  for (const Term term : more) {
    if (!contains(terms, term)) terms.push_back(term);
  }
}

// Takes from `facts` those that are linked to `goal` by shared variables, and gives them with it.
std::vector<Term> take_group(std::vector<Term>& facts, Term goal) {
  std::vector<Term> group{goal};
  std::vector<Term> variables = variables_of(goal);
  const auto take = [&](Term fact) {
    const std::vector<Term>& own = variables_of(fact);
    if (std::ranges::find_first_of(own, variables) == own.end()) return false;
    unite(variables, own);
    group.push_back(fact);
    return true;
  };
  for (std::size_t known = 0; known != variables.size();) {
    known = variables.size();
    std::erase_if(facts, take);
  }
  return group;
}

bool satisfies(const Model& model, std::span<const Term> conditions) {
  return std::ranges::all_of(conditions, [&](Term one) { return evaluate(one, model) != 0; });
}

}  // namespace

const std::vector<Term>& variables_of(Term term) {
  thread_local std::unordered_map<Term, std::vector<Term>> known;
  if (const auto found = known.find(term); found != known.end()) return found->second;

  std::vector<Term> variables;
  if (term.op() == Term::Op::kVariable) variables.push_back(term);
  for (std::size_t i = 0; i < 3 && term.operand(i).is_valid(); ++i)
    unite(variables, variables_of(term.operand(i)));
  return known.emplace(term, std::move(variables)).first->second;
}

const Model* Solver::example(std::span<const Term> facts, Term goal) {
  Answers& answers = answers_within(limit_);
  for (auto [at, end] = answers.conflicts.equal_range(goal); at != end; ++at) {
    const auto is_given = [&](Term one) { return one == goal || contains(facts, one); };
    if (std::ranges::all_of(at->second, is_given)) return nullptr;
  }
  std::vector<Term> rest(facts.begin(), facts.end());
  return example_of_group(take_group(rest, goal), goal);
}

Model Solver::model_of(std::span<const Term> facts) {
  Model whole;
  for (std::vector<Term> rest(facts.begin(), facts.end()); !rest.empty();) {
    const Term last = rest.back();
    rest.pop_back();
    const Model* const part = example_of_group(take_group(rest, last), last);
    if (part == nullptr) detail::fatal("the facts of a path contradict each other");
    whole.insert(part->begin(), part->end());
  }
  return whole;
}

const Model* Solver::example_of_group(std::vector<Term> conditions, Term goal) {
  Answers& answers = answers_within(limit_);
  std::ranges::sort(conditions, {}, &Term::hash);
  if (const auto found = answers.examples.find(conditions); found != answers.examples.end())
    return &found->second;

  Solution solution = solve(conditions);
  if (solution.kind == Solution::Kind::kUnknown)
    throw Undecided{detail::concat("the solver reached its limit of ", limit_)};
  if (solution.kind == Solution::Kind::kImpossible) {
    answers.conflicts.emplace(goal, std::move(solution.conflict));
    return nullptr;
  }
  return recent_.emplace_back(
      &answers.examples.emplace(std::move(conditions), std::move(solution.model)).first->second);
}

Solution Solver::solve(std::span<const Term> conditions) {
  std::vector<Term> variables;
  for (const Term condition : conditions) unite(variables, variables_of(condition));

  for (const Model* model : std::span(recent_).last(std::min(recent_.size(), kRecentModels))) {
    if (!satisfies(*model, conditions)) continue;
    Solution solution{Solution::Kind::kPossible};
    for (const Term unknown : variables) solution.model[unknown] = evaluate(unknown, *model);
    return solution;
  }

  if (!z3_) z3_.emplace(limit_);
  Solution solution = z3_->solve(conditions, variables);
  if (solution.kind == Solution::Kind::kPossible && !satisfies(solution.model, conditions))
    throw Undecided{"the solver gave an example that is none"};
  return solution;
}

}  // namespace weir::testing::proofs
