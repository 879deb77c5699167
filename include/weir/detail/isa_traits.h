// What differs between the ISAs, one row each, for the code that selects no instructions.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "weir/operands.h"

namespace weir::detail {

// Register numbers in unwind data.
struct DwarfNumbers {
  std::array<std::uint8_t, 8> low_general;  // the other general registers keep their own numbers
  std::uint8_t return_address;
  std::uint8_t first_vector;

  constexpr std::uint32_t of_general(Reg reg) const {
    return reg.id() < low_general.size() ? low_general[reg.id()] : reg.id();
  }
};

struct IsaTraits {
  Isa isa;
  std::string_view title;  // in messages
  std::string_view name;   // in the command's flags and JSON

  // The general registers that an exit record saves are those numbered below this.
  std::uint32_t register_count;
  std::uint32_t vector_register_count;
  std::span<const std::string_view> register_names;  // by number
  Reg sp;
  Reg fp;
  Reg link;  // not valid if calls push their return address
  RegSet callee_saved;
  RegSet callee_saved_vectors;  // by number; perhaps only a part of each
  RegSet scratch;               // instruction selection's own; never an operand

  std::span<const std::uint8_t> no_op;
  std::uint64_t call_reach_bytes;  // of a direct call, in either direction
  std::uint16_t elf_machine;
  DwarfNumbers dwarf;

  // How far a call instruction lowers sp.
  constexpr std::int32_t pushed_return_bytes() const { return link.is_valid() ? 0 : 8; }
};

inline constexpr std::array<std::string_view, 16> kX64RegisterNames = {
    "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi",
    "r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15"};
inline constexpr std::array<std::uint8_t, 1> kX64NoOp = {0x90};

inline constexpr std::array<std::string_view, 32> kA64RegisterNames = {
    "x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
    "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
    "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp"};
inline constexpr std::array<std::uint8_t, 4> kA64NoOp = {0x1f, 0x20, 0x03, 0xd5};

// In the order of Isa.
inline constexpr std::array kIsaTraits = {
    IsaTraits{
        .isa = Isa::kX64,
        .title = "x86-64",
        .name = "x64",
        .register_count = 16,
        .vector_register_count = 16,
        .register_names = kX64RegisterNames,
        .sp = Reg(4),
        .fp = Reg(5),
        .link = {},
        .callee_saved = RegSet::from_mask(0xf028),  // rbx, rbp, and r12 to r15
        .callee_saved_vectors = {},
        .scratch = {},
        .no_op = kX64NoOp,
        .call_reach_bytes = std::uint64_t{2} << 30,
        .elf_machine = 62,  // EM_X86_64
        .dwarf = {.low_general = {0, 2, 1, 3, 7, 6, 4, 5},
                  .return_address = 16,
                  .first_vector = 17},
    },
    IsaTraits{
        .isa = Isa::kA64,
        .title = "AArch64",
        .name = "a64",
        .register_count = 31,
        .vector_register_count = 32,
        .register_names = kA64RegisterNames,
        .sp = Reg(31),
        .fp = Reg(29),
        .link = Reg(30),
        .callee_saved = RegSet::from_mask(0x3ff8'0000),     // x19 to x29
        .callee_saved_vectors = RegSet::from_mask(0xff00),  // d8 to d15
        .scratch = {Reg(16), Reg(17)},
        .no_op = kA64NoOp,
        .call_reach_bytes = 128 << 20,
        .elf_machine = 183,  // EM_AARCH64
        .dwarf = {.low_general = {0, 1, 2, 3, 4, 5, 6, 7},
                  .return_address = 30,
                  .first_vector = 64},
    },
};

constexpr const IsaTraits& traits_of(Isa isa) {
  return kIsaTraits.at(static_cast<std::size_t>(isa));
}

inline constexpr const IsaTraits& kHostTraits = traits_of(kHostIsa);

static_assert(
    [] {
      for (const IsaTraits& row : kIsaTraits) {
        if (&traits_of(row.isa) != &row) return false;
      }
      return true;
    }(),
    "the rows must be in the order of Isa");

}  // namespace weir::detail
