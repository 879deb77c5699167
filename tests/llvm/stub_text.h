// Each recipe as a front end would write it: a C function of (Thread, inputs...) in textual IR.
#pragma once

#include <string>

#include "weir/recipe.h"
#include "weir/ref_codec.h"

namespace weir::test {

// Leaves in `stub` only the facts and the kind of slot that IR can express.
Stub as_ir_can_say(Stub stub, const RefCodec& refs);
// Defines @NAME, which takes its type from the global @NAME.type.
std::string stub_text(const Stub& stub, const RefCodec& refs, const std::string& name);

}  // namespace weir::test
