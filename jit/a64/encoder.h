// The AArch64 instructions that selection uses. An assembler's adapter encodes them.
#pragma once

#include <cstdint>
#include <memory>

#include "stubs/backend.h"

namespace weir::detail::a64 {

// clang-format off
enum class Mnemonic : std::uint8_t {
  kMov,  // of any immediate, in as few instructions as it takes
  kAdd, kSub, kMul, kAnd, kOrr, kEor, kLsl, kLsr, kCmp, kTst,
  kLdr, kLdrb, kLdrh, kStr, kStrb, kStrh,  // scaled or unscaled, as the offset needs
  kLdp, kStp, kLdar, kStlr, kLdaxr, kStlxr,
  kLdrVector, kStrVector, kLdpVector, kStpVector,
  kB, kBl, kBr, kBlr, kRet, kCbz, kCbnz, kAdr, kDmb, kBrk,
};

// By their hardware numbers.
enum class Condition : std::uint8_t {
  kEqual, kNotEqual, kHigherOrSame, kLower, kHigher = 8, kLowerOrSame, kGreaterOrEqual, kLess,
};
// clang-format on

inline constexpr Reg kZero{63};

struct Arg {
  enum class Kind : std::uint8_t { kNone, kReg, kVector, kMem, kImm, kLabel };

  Kind kind = Kind::kNone;
  std::uint8_t bytes = 8;
  Mem mem;  // a register is its base; an index excludes a displacement
  std::uint64_t imm = 0;
};

constexpr Arg reg(Reg reg, std::uint8_t bytes = 8) { return {Arg::Kind::kReg, bytes, {reg}}; }
constexpr Arg vector(std::uint32_t number, std::uint8_t bytes) {
  return {Arg::Kind::kVector, bytes, {Reg(number)}};
}
constexpr Arg mem(const Mem& mem) { return {Arg::Kind::kMem, 8, mem}; }
constexpr Arg imm(std::uint64_t bits) { return {Arg::Kind::kImm, 8, {}, bits}; }
constexpr Arg label(Label label) { return {Arg::Kind::kLabel, 8, {}, label.id()}; }

class Encoder : public detail::Encoder {
 public:
  // A fourth operand is the left shift of the third.
  virtual void emit(Mnemonic mnemonic, const Arg& a = {}, const Arg& b = {}, const Arg& c = {},
                    const Arg& d = {}) = 0;
  virtual void branch(Condition condition, Label label) = 0;
};

std::unique_ptr<Backend> make_backend(std::unique_ptr<Encoder> encoder, bool far_branches);

}  // namespace weir::detail::a64
