#pragma once

#include <cstdint>

#include "testing/case.h"

namespace weir::testing {

// Runs the stub's operation through the interpreter path, on the staged case, and gives its result.
std::uint64_t interpret(const Setting& setting, const Case& c);

}  // namespace weir::testing
