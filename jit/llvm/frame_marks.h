// Makes LLVM's output say all that the ORC plugin needs to know. See object_format.h.
#pragma once

#include "weir/vm_config.h"

namespace llvm {
class Module;
}

namespace weir::detail {

// The last step of lowering. Throws an Error, which names the function and the instruction, for a
// deopt operand that is wider than a word, or a movable thread that cannot be followed.
void mark_frames(llvm::Module& module, const VmConfig& config);

}  // namespace weir::detail
