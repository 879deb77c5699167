// Decides whether conditions can hold together, with as few questions to Z3 as it can.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "verify/proofs/terms/term.h"
#include "verify/proofs/terms/z3_solver.h"

namespace weir::testing::proofs {

// Thrown by whatever cannot follow a path to its end. The proof can then no longer succeed.
struct Undecided {
  std::string reason;
};

// Paths repeat each other's questions, and so do proofs. A question is cut down to the facts that
// share variables with it, and each thread remembers the answers.
//
// `facts` must be able to hold together. Both functions throw Undecided at the limit.
class Solver {
 public:
  explicit Solver(std::uint32_t limit) : limit_(limit) {}

  // Values for which `goal` holds, and the facts that bear on it. Null if there are none.
  const Model* example(std::span<const Term> facts, Term goal);
  // Values for which all the facts hold.
  Model model_of(std::span<const Term> facts);

 private:
  const Model* example_of_group(std::vector<Term> conditions, Term goal);
  Solution solve(std::span<const Term> conditions);

  std::uint32_t limit_;
  std::optional<Z3Solver> z3_;
  std::vector<const Model*> recent_;
};

// In no particular order.
const std::vector<Term>& variables_of(Term term);

}  // namespace weir::testing::proofs
