// Runs a counterexample on the CPU, which owes nothing to the executor or the solver.
#pragma once

#include "verify/proofs/subject.h"

namespace weir::testing::proofs {

// As prove(), and then replays any counterexample. Replays on several threads take turns.
Proof prove_and_replay(const VmConfig& config, const Subject& subject, const ProofOptions& options);

}  // namespace weir::testing::proofs
