#pragma once

#include "verify/random.h"
#include "weir/vm_config.h"

namespace weir::testing {

// A valid spec whose constants lean to the edges of each ISA's immediates and displacements. An
// entry's address only says whether the runtime has it.
VmSpec random_spec(Random& random);

}  // namespace weir::testing
