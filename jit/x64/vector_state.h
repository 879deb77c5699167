// How a thunk keeps the vector and floating-point state of x86-64, on the machine that emits it.
#pragma once

#include "jit/x64/encoder.h"

namespace weir::detail::x64 {

// Saves below rsp, and leaves that aligned for a call. Both clobber rax, rdx and the flags.
void save_vector_state(Encoder& out, Saved saved);
// Needs rsp as the save left it.
void restore_vector_state(Encoder& out, Saved saved);

}  // namespace weir::detail::x64
