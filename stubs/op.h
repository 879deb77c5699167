// The portable operations that recipes are written in. Each becomes a few instructions. No flags
// live from one to the next, so a tool may insert, drop or change any of them.
#pragma once

#include <cstdint>

#include "weir/operands.h"

namespace weir::detail {

// An unsigned comparison, except for the two named signed and the two bit tests.
enum class Cond : std::uint8_t {
  kEqual,
  kNotEqual,
  kBelow,
  kAboveOrEqual,
  kAbove,
  kBelowOrEqual,
  kSignedLess,
  kSignedGreaterOrEqual,
  kNoBits,   // (a & b) == 0
  kAnyBits,  // (a & b) != 0
};

constexpr Cond negate(Cond cond) { return static_cast<Cond>(static_cast<int>(cond) ^ 1); }

// A register or an immediate.
struct Operand {
  std::uint64_t imm = 0;
  Reg reg;

  constexpr Operand() = default;
  constexpr Operand(Reg in_register) : reg(in_register) {}
  constexpr Operand(std::integral auto number) : imm(static_cast<std::uint64_t>(number)) {}
  constexpr Operand(Address address) : imm(address.bits()) {}

  constexpr bool is_reg() const { return reg.is_valid(); }
};

// `bytes` is the width of a memory access or comparison; loads extend with zeros. Arithmetic is
// 64 bits wide, and `dst` may be either source.
enum class OpCode : std::uint8_t {
  kMove,            // dst = b
  kAddress,         // dst = the address of mem
  kLoad,            // dst = [mem]
  kLoadAcquire,     // dst = [mem]
  kLoadWord,        // dst = the 8 bytes at label
  kStore,           // [mem] = b; an 8-byte immediate is atomic only if it fits 32 signed bits
  kStoreRelease,    // [mem] = b
  kAdd,             // dst = a + b
  kSub,             // dst = a - b
  kMul,             // dst = a * b
  kAnd,             // dst = a & b
  kOr,              // dst = a | b
  kXor,             // dst = a ^ b
  kShiftLeft,       // dst = a << (b & 63)
  kShiftRight,      // dst = a >> b, an immediate; logical
  kAddMem,          // dst += [mem], 8 bytes
  kExchange,        // dst = [mem], [mem] = b, atomically; dst is not an input
  kCompareAndSwap,  // dst = [mem], and [mem] = b if that was a, atomically; dst is not an input
  kStoreStoreFence,
  kStoreLoadFence,

  kBind,       // label:
  kJump,       // goto label
  kBranch,     // if (a cond b) goto label
  kBranchMem,  // if ([mem] cond b) goto label
  kTrap,

  // Calls the entry `index` (an EntryId) through its thunk, with the thread in mem.base and the
  // arguments b and a. Keeps every register but dst, which takes the result.
  kSlowCall,
  // These three go to `label` if that is valid, and otherwise to b.
  kCall,
  // Through the exit trampoline `index`, with the thread in mem.base. mem.displacement is the
  // copied_bytes of the arguments on the stack.
  kCallRuntime,
  kTailJump,
  kReturn,
  kPrologue,  // a FrameInfo: size in mem.displacement, core mask in b.imm, FP mask above that
  kEpilogue,  // likewise
  // Build and leave a thunk's frame (see SiteArea). `index` is a Saved.
  kEnterThunk,
  kLeaveThunk,

  kMark,  // emits nothing: names a place for CodeInfo
};

// What a thunk saves. Each includes the one before it.
enum class Saved : std::uint8_t {
  kForSwitch,  // the callee-saved registers
  kNoVectors,  // every general register
  kVectors,
  kAllState,  // on x86-64, also x87 and MXCSR
};

struct Op {
  static constexpr std::uint32_t kNoMark = ~0U;

  OpCode code = OpCode::kTrap;
  std::uint8_t bytes = 8;
  Cond cond = Cond::kEqual;
  std::uint8_t index = 0;
  Reg dst;
  Reg a;
  Reg scratch;  // a free temporary, where the back end asked for one
  [[no_unique_address]] Operand b;
  // kMark: the place here. A call that may collect: the place of its return address.
  std::uint32_t mark = kNoMark;
  Mem mem;
  Label label;
  // A branch: what taking it means, such as "same region". Unique within a recipe.
  const char* name = nullptr;
};
static_assert(sizeof(Op) == 64, "much of the time to emit an op goes on writing and copying it");

}  // namespace weir::detail
