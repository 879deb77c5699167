// The frames that asmjit's Compiler builds.
#pragma once

#include "jit/asmjit/compiler_liveness.h"
#include "stubs/backend.h"

namespace weir::detail {

// Of the arguments that do not fit in registers, which take 8 bytes each.
std::uint32_t stack_argument_bytes(const asmjit::FuncDetail& detail);
// Gives those arguments a word each, from `first_offset`. asmjit would give a float only 4 bytes.
void place_stack_arguments(asmjit::FuncDetail& detail, std::int32_t first_offset);

// Before allocation: asks for a frame that a stack walk and an unwinder can cross.
void prepare_frame(const asmjit::BaseCompiler& cc, const Target& target, asmjit::FuncNode& function,
                   const Liveness& liveness);

// After allocation: where the prologue has put everything.
FrameLayout compiled_layout(const Target& target, const asmjit::FuncFrame& frame);

// After allocation: replaces `call`, which is followed by a return, by an epilogue and a jump.
// Its arguments on the stack replace the function's own. Gives the node before the epilogue.
asmjit::BaseNode& make_tail_call(asmjit::BaseCompiler& cc, const Target& target,
                                 const asmjit::FuncFrame& frame, asmjit::InvokeNode& call);

}  // namespace weir::detail
