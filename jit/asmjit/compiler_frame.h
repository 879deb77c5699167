// The frames that asmjit's Compiler builds.
#pragma once

#include "jit/asmjit/compiler_liveness.h"
#include "stubs/backend.h"

namespace weir::detail {

// Before allocation: asks for a frame that a stack walk and an unwinder can cross.
void prepare_frame(const asmjit::BaseCompiler& cc, const Target& target, asmjit::FuncNode& function,
                   const Liveness& liveness);

// After allocation: where the prologue has put everything.
FrameLayout compiled_layout(const Target& target, const asmjit::FuncFrame& frame);

// After allocation: replaces `call`, which is followed by a return, by an epilogue and a jump.
// Gives the node before the epilogue.
asmjit::BaseNode& make_tail_call(asmjit::BaseCompiler& cc, const Target& target,
                                 const asmjit::FuncFrame& frame, asmjit::InvokeNode& call);

}  // namespace weir::detail
