// Brings references out of the places that an optimiser, or the lack of one, leaves them in, and in
// which LLVM would not relocate them: local variables, structs and masked accesses. Their bits
// leave local variables too, so that the checks can follow them.
#pragma once

namespace llvm {
class Function;
}

namespace weir::ir {

// Whether expose_references would change anything.
bool hides_references(llvm::Function& function);
// Keeps the function's meaning. The checks refuse whatever it has to leave.
void expose_references(llvm::Function& function);

}  // namespace weir::ir
