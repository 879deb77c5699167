// DWARF's call frame instructions, with code and stack offsets in bytes. Each takes its shortest
// form, since a program may hold them for a hundred thousand functions.
#pragma once

#include <cstdint>

#include "jit/code/byte_writer.h"
#include "weir/code_info.h"
#include "weir/detail/isa_traits.h"

namespace weir::detail {

class CallFrameProgram {
 public:
  // What a common entry must give as the unit of a saved register's offset.
  static constexpr std::int32_t kDataAlignment = -1;

  CallFrameProgram(ByteWriter& out, const IsaTraits& isa) : out_(out), isa_(isa) {}

  // Starts a row, `bytes` after the last.
  void advance(std::uint32_t bytes) {
    if (bytes == 0) return;
    if (bytes < kShortLimit) return put_short(kAdvanceLoc, bytes);
    if (bytes <= UINT8_MAX) {
      out_.put_byte(kAdvanceLoc1);
      return out_.put_byte(static_cast<std::uint8_t>(bytes));
    }
    out_.put_byte(kAdvanceLoc4);
    out_.put(bytes);
  }
  void define_cfa(Reg base, std::int32_t offset) {
    out_.put_byte(base == cfa_register_ ? kDefCfaOffset : kDefCfa);
    if (base != cfa_register_) out_.put_unsigned(isa_.dwarf.of_general(base));
    cfa_register_ = base;
    out_.put_unsigned(static_cast<std::uint32_t>(offset));
  }
  void save(Reg reg, bool is_fp, std::int32_t offset_from_cfa) {
    if (is_described(reg, is_fp)) save_column(column_of(reg, is_fp), offset_from_cfa);
  }
  void restore(Reg reg, bool is_fp) {
    if (!is_described(reg, is_fp)) return;
    const std::uint32_t column = column_of(reg, is_fp);
    if (column < kShortLimit) return put_short(kRestore, column);
    out_.put_byte(kRestoreExtended);
    out_.put_unsigned(column);
  }

  // The state at a function's first instruction.
  void define_entry() {
    const std::int32_t pushed_bytes = isa_.pushed_return_bytes();
    cfa_register_ = {};
    define_cfa(isa_.sp, pushed_bytes);
    if (pushed_bytes != 0) save_column(isa_.dwarf.return_address, -pushed_bytes);
  }
  // The state after its prologue.
  void define_frame(const FrameLayout& frame) {
    define_cfa(frame.cfa_register, frame.cfa_offset);
    if (frame.return_pc_offset) save_column(isa_.dwarf.return_address, *frame.return_pc_offset);
    for (const FrameLayout::Spill& spill : frame.spills) {
      save(Reg(spill.reg), spill.is_fp, spill.offset);
    }
  }

 private:
  static constexpr std::uint8_t kAdvanceLoc1 = 0x02;
  static constexpr std::uint8_t kAdvanceLoc4 = 0x04;
  static constexpr std::uint8_t kRestoreExtended = 0x06;
  static constexpr std::uint8_t kDefCfa = 0x0c;
  static constexpr std::uint8_t kDefCfaOffset = 0x0e;
  static constexpr std::uint8_t kOffsetExtendedSigned = 0x11;
  // These three hold an operand that is below kShortLimit.
  static constexpr std::uint8_t kAdvanceLoc = 0x40;
  static constexpr std::uint8_t kOffset = 0x80;
  static constexpr std::uint8_t kRestore = 0xc0;
  static constexpr std::uint32_t kShortLimit = 0x40;

  void put_short(std::uint8_t instruction, std::uint32_t operand) {
    out_.put_byte(static_cast<std::uint8_t>(instruction | operand));
  }

  // No caller expects the other vectors back, and LLVM's libunwind gives up at a rule for an xmm.
  bool is_described(Reg reg, bool is_fp) const {
    return !is_fp || isa_.callee_saved_vectors.contains(reg);
  }
  std::uint32_t column_of(Reg reg, bool is_fp) const {
    return is_fp ? isa_.dwarf.first_vector + reg.id() : isa_.dwarf.of_general(reg);
  }
  void save_column(std::uint32_t column, std::int32_t offset_from_cfa) {
    const std::int32_t factored = offset_from_cfa / kDataAlignment;
    if (column < kShortLimit && factored >= 0) {
      put_short(kOffset, column);
      return out_.put_unsigned(static_cast<std::uint32_t>(factored));
    }
    out_.put_byte(kOffsetExtendedSigned);
    out_.put_unsigned(column);
    out_.put_signed(factored);
  }

  ByteWriter& out_;
  const IsaTraits& isa_;
  Reg cfa_register_ = isa_.sp;  // as the common entry leaves it
};

}  // namespace weir::detail
