// Lets code run that has the addresses of a runtime's entries in it, with no runtime.
#pragma once

#include "verify/sandbox/arena.h"
#include "verify/sandbox/machine.h"
#include "weir/vm_config.h"

namespace weir::testing::proofs {

// For its lifetime, a jump to one of the machine's gates lies at each entry.
class StandInEntries {
 public:
  // Throws an Error if something else is there.
  StandInEntries(const VmSpec& spec, const Machine& machine);

 private:
  Arena pages_;
};

}  // namespace weir::testing::proofs
