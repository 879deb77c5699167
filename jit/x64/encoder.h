// The x86-64 instructions that selection uses. An assembler's adapter encodes them.
#pragma once

#include <cstdint>
#include <memory>

#include "stubs/backend.h"

namespace weir::detail::x64 {

inline constexpr Reg kRax{0}, kRcx{1}, kRdx{2}, kRbx{3}, kRsp{4}, kRbp{5}, kRsi{6}, kRdi{7}, kR8{8},
    kR9{9}, kR10{10}, kR11{11}, kR12{12}, kR13{13}, kR14{14}, kR15{15};

// clang-format off
enum class Mnemonic : std::uint8_t {
  kMov, kMovzx, kLea, kAdd, kSub, kAnd, kOr, kXor, kImul, kNeg, kShl, kShr, kBts, kCmp, kTest,
  kXchg, kLockCmpxchg, kLockAdd, kPush, kPop, kCall, kJmp, kRet, kUd2, kMovsd,
  kVmovaps, kVorps,
};

// By their hardware numbers.
enum class Condition : std::uint8_t {
  kBelow = 2, kAboveOrEqual, kEqual, kNotEqual, kBelowOrEqual, kAbove, kLess = 12, kGreaterOrEqual,
  kAlways = 16,
};
// clang-format on

struct Arg {
  enum class Kind : std::uint8_t { kNone, kReg, kMem, kImm, kXmm, kYmm };

  Kind kind = Kind::kNone;
  std::uint8_t bytes = 8;
  Mem mem;  // a register is its base
  std::int64_t imm = 0;
};

constexpr Arg reg(Reg reg, std::uint8_t bytes = 8) { return {Arg::Kind::kReg, bytes, {reg}}; }
constexpr Arg mem(const Mem& mem, std::uint8_t bytes = 8) { return {Arg::Kind::kMem, bytes, mem}; }
constexpr Arg imm(std::integral auto number) {
  return {Arg::Kind::kImm, 8, {}, static_cast<std::int64_t>(number)};
}
constexpr Arg xmm(std::uint8_t number) { return {Arg::Kind::kXmm, 8, {Reg(number)}}; }
constexpr Arg ymm(std::uint8_t number) { return {Arg::Kind::kYmm, 32, {Reg(number)}}; }

class Encoder : public detail::Encoder {
 public:
  // kLockCmpxchg takes its accumulator third, which must be rax unless it is virtual.
  virtual void emit(Mnemonic mnemonic, const Arg& a = {}, const Arg& b = {}, const Arg& c = {}) = 0;
  // `is_near` promises that the label will be bound within 127 bytes.
  virtual void jump(Condition condition, Label label, bool is_near) = 0;
  virtual void call(Label label) = 0;
  virtual void load_address(Reg dst, Label label) = 0;
  virtual void load_word(Reg dst, Label label) = 0;
};

std::unique_ptr<Backend> make_backend(std::unique_ptr<Encoder> encoder);

}  // namespace weir::detail::x64
