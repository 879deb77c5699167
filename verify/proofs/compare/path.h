// One way through the preconditions, the interpreter path and the code.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "verify/proofs/terms/solver.h"

namespace weir::testing::proofs {

// Ends a path whose states the proof does not claim to cover.
struct BeyondBound {
  std::string bound;
};

// The answers that make up a path. Each path is a new run from the start, which repeats those of
// the path before it up to the last that could have been another.
class Tape {
 public:
  // False once every path has been taken.
  bool advance();
  // Gives up the other ways of the forks after the first `count` answers.
  void prune(std::size_t count) { answers_.resize(count); }

 private:
  friend class Path;

  struct Answer {
    Term question;
    std::uint64_t value = 0;
    bool is_fork = false;  // then 1 is taken first, and 0 later
  };
  std::vector<Answer> answers_;
};

// Its facts can always hold together. All functions may throw Undecided.
class Path {
 public:
  Path(Tape& tape, Solver& solver) : tape_(tape), solver_(solver) {}

  // If the condition can be true or false, this path takes true, and a later one false.
  bool decide(Term condition);
  // The same for what depends on no state.
  bool choose();
  // Takes one value of `term`, and leaves the others to later paths.
  std::uint64_t pin(Term term);
  // Whether it holds in every state of this path.
  bool implies(Term condition);
  // Leaves out the states in which `condition` is false. False, and no change, if that is all.
  [[nodiscard]] bool assume(Term condition);

  std::span<const Term> facts() const { return facts_; }
  std::size_t answer_count() const { return at_; }
  // Whether an earlier path came this far.
  bool is_repeating() const { return at_ < tape_.answers_.size(); }

 private:
  Tape::Answer answer(Term question, const auto& work_out);
  bool is_possible(Term condition) { return solver_.example(facts_, condition) != nullptr; }
  void add_fact(Term fact);
  Term without_shared_summand(Term condition);

  Tape& tape_;
  Solver& solver_;
  std::size_t at_ = 0;
  std::vector<Term> facts_;
  std::unordered_map<Term, bool> decided_;
};

}  // namespace weir::testing::proofs
