// Under tags, the bits of a Value are the only way to read a number, so they may live across a
// safepoint. This finds the uses of them that are wrong if the Value is a reference after all.
#pragma once

#include <llvm/ADT/SmallVector.h>

#include <vector>

#include "weir/ref_codec.h"

namespace llvm {
class DominatorTree;
class Function;
class Instruction;
class Value;
}  // namespace llvm

namespace weir::ir {

// A use of bits in which an address would still be whole, whatever has become of its tag. It is a
// weir.number, or it follows a safepoint and is a store into the heap, an argument of the runtime,
// or a native pointer.
struct WholeBitsUse {
  llvm::Instruction* user = nullptr;
  llvm::Value* bits = nullptr;  // its operand
  bool makes_number = false;

  // Where the bits come from, on one path or another.
  llvm::SmallVector<llvm::Instruction*> casts = {};  // each of a ptr addrspace(1); at least one
  bool has_other_sources = false;
  bool has_arithmetic = false;
  const llvm::Instruction* safepoint = nullptr;  // one that they live across, if any
};

// Empty without tags, where no bits may live across a safepoint at all.
std::vector<WholeBitsUse> whole_bits_uses(llvm::Function& function, const RefCodec& refs);

// Whether weir.box or weir.is_ref shows that the Value is a reference at `place`. It does not if
// anything else tests the Value, since `place` may then be code for numbers that never runs.
bool is_shown_reference(const llvm::Value& value, const llvm::Instruction& place,
                        const llvm::DominatorTree& dominators);

// `word` must not have the bits of a reference when `before` runs.
struct NumberTest {
  llvm::Instruction* before;
  llvm::Value* word;
};
// For the uses that a tag can tell to be wrong at run time. A weir.number of a sum is left untested
// unless it follows a safepoint, or `tests_every_number`.
std::vector<NumberTest> number_tests(llvm::Function& function, const RefCodec& refs,
                                     bool tests_every_number);

}  // namespace weir::ir
