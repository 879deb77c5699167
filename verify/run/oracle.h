#pragma once

#include <cstdint>

#include "verify/generate/case.h"
#include "verify/run/forms.h"

namespace weir::testing {

// Runs the stub's operation through the interpreter path, on the case that is set up, and gives its
// result.
std::uint64_t interpret(const Setting& setting, const Case& c, Form form = Form::kInterpreter);

}  // namespace weir::testing
