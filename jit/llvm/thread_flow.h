// Finds the thread for each instruction that needs one: the operand of the latest weir.use_thread.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/ValueHandle.h>

namespace llvm {
class Function;
class Instruction;
}  // namespace llvm

namespace weir::ir {

// Refuses an instruction that needs the thread, if that may not have been named yet.
void check_thread_is_known(llvm::Function& function);

// A thread may be the result of a call that lowering will replace.
using ThreadByInstruction = llvm::DenseMap<const llvm::Instruction*, llvm::WeakTrackingVH>;
// Removes the calls of weir.use_thread. Each of `others` gets the thread too, if it has been named.
ThreadByInstruction resolve_threads(llvm::Function& function,
                                    llvm::ArrayRef<llvm::Instruction*> others);

}  // namespace weir::ir
