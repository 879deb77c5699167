// Infers the facts that make barriers and allocations shorter.
#pragma once

#include <llvm/ADT/DenseMap.h>

#include <vector>

#include "jit/llvm/operation_ops.h"

namespace weir::ir {

struct Inferences {
  llvm::DenseMap<const llvm::Instruction*, Circumstances> circumstances;
  // For each allocation that has fields `written_next`, the last of those writes.
  std::vector<llvm::Instruction*> last_writes;
};

// For a function that is normalised.
Inferences infer(llvm::Function& function, const VmSpec& vm);

}  // namespace weir::ir
