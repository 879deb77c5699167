// Moves, loads and stores on x86-64, which the rest of selection builds on. `Out` is an Encoder.
#pragma once

#include "jit/x64/encoder.h"

namespace weir::detail::x64 {

// An immediate as an instruction of `bytes` takes it.
constexpr Arg sized_imm(std::uint64_t bits, std::uint8_t bytes) {
  const int unused = 64 - 8 * bytes;
  return imm(static_cast<std::int64_t>(bits << unused) >> unused);
}

template <class Out>
void move(Out& out, Reg dst, const Operand& src) {
  if (src.is_reg()) {
    if (dst != src.reg) out.emit(Mnemonic::kMov, reg(dst), reg(src.reg));
  } else if (src.imm == 0) {
    out.emit(Mnemonic::kXor, reg(dst, 4), reg(dst, 4));
  } else {
    out.emit(Mnemonic::kMov, reg(dst, src.imm >> 32 == 0 ? 4 : 8), imm(src.imm));
  }
}

template <class Out>
void address(Out& out, Reg dst, const Mem& place) {
  if (place.displacement == 0 && !place.index.is_valid()) return move(out, dst, place.base);
  out.emit(Mnemonic::kLea, reg(dst), mem(place));
}

template <class Out>
void load(Out& out, Reg dst, const Mem& place, std::uint8_t bytes) {
  out.emit(bytes < 4 ? Mnemonic::kMovzx : Mnemonic::kMov, reg(dst, bytes == 8 ? 8 : 4),
           mem(place, bytes));
}

template <class Out>
void store(Out& out, const Mem& place, const Operand& src, std::uint8_t bytes) {
  if (src.is_reg()) return out.emit(Mnemonic::kMov, mem(place, bytes), reg(src.reg, bytes));
  if (bytes < 8 || fits_int32(src.imm)) {
    return out.emit(Mnemonic::kMov, mem(place, bytes), sized_imm(src.imm, bytes));
  }
  Mem upper = place;
  upper.displacement += 4;
  out.emit(Mnemonic::kMov, mem(place, 4), sized_imm(src.imm, 4));
  out.emit(Mnemonic::kMov, mem(upper, 4), sized_imm(src.imm >> 32, 4));
}

template <class Out>
void adjust_sp(Out& out, std::int32_t bytes) {
  if (bytes == 0) return;
  out.emit(bytes < 0 ? Mnemonic::kSub : Mnemonic::kAdd, reg(kRsp), imm(bytes < 0 ? -bytes : bytes));
}

}  // namespace weir::detail::x64
