// The stubs that stand for each recipe in a proof of them all.
#pragma once

#include <vector>

#include "weir/testing/prover.h"

namespace weir::testing::proofs {

// One for each kind of code that the recipe has. The first is the most common.
std::vector<Stub> example_stubs(const Prover& prover, Recipe recipe);

}  // namespace weir::testing::proofs
