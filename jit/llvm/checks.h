// Finds IR that could not be lowered, or would leave a reference stale. Each refuses with the
// function and the instruction named, and changes nothing.
#pragma once

#include "weir/ref_codec.h"

namespace llvm {
class Function;
}

namespace weir::ir {

class Recorder;

// Both need a function whose references are exposed.

// Follows each reference through memory, casts, structs, calls and landing pads.
void check_references(llvm::Function& function, const RefCodec& refs);
// Checks the calls, that a thread is at hand, and that the recipes accept their constants.
void check_calls(llvm::Function& function, Recorder& recorder);

}  // namespace weir::ir
