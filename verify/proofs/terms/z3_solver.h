// Asks Z3 whether conditions can hold together. No other file knows of Z3.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "verify/proofs/terms/term.h"

namespace weir::testing::proofs {

struct Solution {
  enum class Kind : std::uint8_t { kPossible, kImpossible, kUnknown };

  Kind kind = Kind::kUnknown;
  Model model = {};                 // if possible
  std::vector<Term> conflict = {};  // if impossible: some of the conditions that already are
};

// Keeps what it has learnt of the conditions, so it suits a series of related questions.
class Z3Solver {
 public:
  // `limit` is for each question, in Z3's units of resource.
  explicit Z3Solver(std::uint32_t limit);
  Z3Solver(const Z3Solver&) = delete;
  Z3Solver& operator=(const Z3Solver&) = delete;
  ~Z3Solver();

  // The model gives a value to each of `variables`.
  Solution solve(std::span<const Term> conditions, std::span<const Term> variables);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::testing::proofs
