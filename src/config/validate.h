#pragma once

#include "weir/vm_config.h"

namespace weir::detail {

// Throws an Error that starts with the name of the first impossible or contradictory field.
void validate(const VmSpec& spec);

}  // namespace weir::detail
