// Replaces the calls of Weir's functions by their recipes, and readies the others for statepoints.
//
// A recipe computes in integers, which no collection updates. That is safe because each casts its
// inputs where it stands, and nothing but the placing of statepoints runs before lowering ends:
// from then on, an address from before a safepoint is another SSA value than the one after it.
#pragma once

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace weir::ir {

class Recorder;

// For a function that is normalised.
void expand(llvm::Function& function, Recorder& recorder);

// Expansion makes each reference from its integer by an opaque call, which LLVM takes for the base
// of whatever derives from it. Once the statepoints are placed, this makes casts of them.
void reveal_bases(llvm::Module& module);

}  // namespace weir::ir
