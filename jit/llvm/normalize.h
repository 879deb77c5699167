// Rewrites of a function that keep its meaning, and leave fewer forms for the later steps.
#pragma once

namespace llvm {
class Function;
}

namespace weir::ir {

// Stores a struct or an array that holds references member by member. Left whole, the store could
// become a memcpy or a memset, which has no barriers: ni:1 protects only pointers and vectors.
void split_struct_stores(llvm::Function& function);

// For a function whose references are exposed and checked. Afterwards every write of a reference is
// a call of one of Weir's functions, and no reference is undefined.
void normalize(llvm::Function& function);

}  // namespace weir::ir
