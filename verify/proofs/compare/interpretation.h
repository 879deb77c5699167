// Runs the interpreter path on one path, and keeps what it did.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "verify/proofs/compare/problem.h"

namespace weir::testing::proofs {

struct ExpectedCall {
  EntryId entry;
  std::vector<Term> arguments;  // the thread among them
  Memory memory;                // as the runtime finds it
  Term result;
};

struct Expected {
  std::vector<ExpectedCall> calls;
  Memory memory;
  Term result;
};

// `after_call` states what the runtime promises of the epoch that it begins.
Expected interpret(const Problem& problem, Path& path, Areas& areas, Recipe recipe, Term thread,
                   std::span<const Term> inputs, const std::function<void(Epoch)>& after_call);

}  // namespace weir::testing::proofs
