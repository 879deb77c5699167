// Runs a counterexample on the CPU, which owes nothing to the executor or the solver.
#pragma once

#include "verify/proofs/subject.h"

namespace weir::testing::proofs {

// Sets the counterexample's `replay` and `replay_note`. Replays on several threads take turns.
void replay(const VmConfig& config, const Subject& subject, const Witness& witness,
            Counterexample& counterexample);
// As prove(), and then replays any counterexample.
Proof prove_and_replay(const VmConfig& config, const Subject& subject, const ProofOptions& options);

}  // namespace weir::testing::proofs
