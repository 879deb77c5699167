// Instruction selection for LLVM: turns the ops of a recipe into IR on 64-bit integers.
#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <vector>

#include "jit/llvm/recorder.h"

namespace llvm {
class AllocaInst;
class CallBase;
class Instruction;
class Value;
}  // namespace llvm

namespace weir::ir {

// How much freedom LLVM has with the loads and stores of a recipe.
enum class Access : std::uint8_t {
  // Volatile, so each happens once, whole and in order. For whatever another thread may use: slots,
  // cards, the poll word, the marking flag.
  kShared,
  // Plain, so neighbours may merge. For the TLAB, and objects that no other thread can see yet.
  kPrivate,
};

// Where a recipe goes, and what it is given.
struct RecipeSite {
  llvm::Instruction& before;      // not a phi; its block is split if the recipe branches
  llvm::Value* thread = nullptr;  // without one, a failed test traps and gives no message
  llvm::ArrayRef<llvm::Value*> inputs = {};  // each an i64
  Access access = Access::kShared;
  bool has_result = false;
  // A call that may collect takes over the bundles and the statepoint's id from this. If it is an
  // invoke, so is that call, and the landing pad gains a predecessor.
  llvm::CallBase* original = nullptr;
};

// Gives the result, as an i64. The recipe's registers are the allocas in `variables`, which all
// recipes of a function share. It adds any that are missing, and the caller promotes them at last.
llvm::Value* write_ops(Recorder& recorder, const RecordedOps& ops, const RecipeSite& site,
                       std::vector<llvm::AllocaInst*>& variables);

}  // namespace weir::ir
