#pragma once

#include <vector>

#include "verify/mutants/mutation.h"
#include "weir/vm_config.h"

namespace weir::testing {

// Why no state can tell the mutant from the original, or null if no such proof is known.
const char* equivalence_of(const Mutation& mutation, const std::vector<detail::Op>& ops, Isa isa,
                           const VmSpec& spec);

}  // namespace weir::testing
