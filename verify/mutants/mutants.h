// The checker's mutants, with all that it takes to emit them again.
#pragma once

#include <optional>
#include <vector>

#include "verify/mutants/mutation.h"
#include "verify/run/routine.h"
#include "weir/testing/verify.h"

namespace weir::testing {

struct Trial {
  VmSpec spec;  // as the checker laid it out
  Specimen specimen;
  Mutation mutation;
  Mutant mutant;
};

// As run_mutants, for one recipe or for all.
std::vector<Trial> try_mutants(const MutationOptions& options, std::optional<Recipe> recipe);
// Emitting with it throws an Error if the changed op cannot be encoded.
Rewrite rewrite_of(const Mutation& mutation);

}  // namespace weir::testing
