// Rewrites of a function that keep its meaning, and leave fewer forms for the later steps.
#pragma once

namespace llvm {
class Function;
}

namespace weir::ir {

// Whether expose_references would change anything.
bool hides_references(const llvm::Function& function);
// Moves references from local variables into SSA values, and splits masked loads and stores of
// them into lanes.
void expose_references(llvm::Function& function);

// For a function that has passed its checks. Afterwards every write of a reference is a call of one
// of Weir's functions, and no reference is undefined.
void normalize(llvm::Function& function);

}  // namespace weir::ir
