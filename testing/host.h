// The C calling conventions. They are stated here again, so that the checker does not take the back
// ends' word for them.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "weir/code.h"
#include "weir/operands.h"

namespace weir::testing {

struct CallingConvention {
  std::uint32_t general_count;
  Reg sp;
  Reg fp;
  Reg result;
  std::array<Reg, 4> arguments;
  RegSet caller_saved;
  RegSet reserved;  // never an operand
  std::uint32_t red_zone_bytes;
};

inline constexpr CallingConvention kSystemVAbi{
    .general_count = 16,
    .sp = Reg(4),
    .fp = Reg(5),
    .result = Reg(0),
    .arguments = {Reg(7), Reg(6), Reg(2), Reg(1)},
    .caller_saved = RegSet::from_mask(0b1111'1100'0111),
    .reserved = {Reg(4)},
    .red_zone_bytes = 128,
};

inline constexpr CallingConvention kAapcs64Abi{
    .general_count = 32,
    .sp = Reg(31),
    .fp = Reg(29),
    .result = Reg(0),
    .arguments = {Reg(0), Reg(1), Reg(2), Reg(3)},
    .caller_saved = RegSet::from_mask(0x4007'ffff),
    .reserved = {Reg(16), Reg(17), Reg(31)},
    .red_zone_bytes = 0,
};

constexpr const CallingConvention& c_convention(Isa isa) {
  return isa == Isa::kX64 ? kSystemVAbi : kAapcs64Abi;
}
inline constexpr CallingConvention kHostAbi = c_convention(kHostIsa);

// Maps code without the ranges that unwinders and debuggers would be told of.
inline Code load_bare(std::span<const std::uint8_t> bytes) {
  return Code(bytes, CodeInfo{.size_bytes = static_cast<std::uint32_t>(bytes.size())});
}

}  // namespace weir::testing
