// Writes a case into the sandbox's memory.
#pragma once

#include "verify/generate/case.h"

namespace weir::testing {

// Resets the memory first.
void set_up(const Setting& setting, const Case& c);

}  // namespace weir::testing
