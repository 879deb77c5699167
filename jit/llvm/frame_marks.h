// Makes LLVM's output say all that the ORC plugin needs to know. See object_format.h.
#pragma once

#include "weir/vm_config.h"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace weir::detail {

// Refuses a deopt operand that is wider than a word, and a movable thread that cannot be followed.
// It changes nothing.
void check_frame_marks(llvm::Function& function);

// The last step of lowering, for a module whose functions have passed that check.
void mark_frames(llvm::Module& module, const VmConfig& config);

}  // namespace weir::detail
