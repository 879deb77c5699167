// Tests for herd7, the simulator of memory models, made from what the emitted code does.
#pragma once

#include <string>
#include <vector>

#include "verify/run/routine.h"
#include "weir/vm_config.h"

namespace weir::testing::proofs {

struct LitmusFile {
  std::string name;         // without ".litmus"
  bool is_allowed = false;  // its bad outcome; so only in a weakened twin
  std::string text;
};

// A test that an earlier config already gave is left out. `rewrite` changes each recipe.
std::vector<LitmusFile> litmus_files(const std::vector<VmConfig>& configs,
                                     const std::vector<Isa>& isas, const Rewrite& rewrite = {});

}  // namespace weir::testing::proofs
