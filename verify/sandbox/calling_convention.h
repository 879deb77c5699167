// The C calling conventions. They are stated here again, so that the checker does not take the back
// ends' word for them.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "weir/code.h"
#include "weir/detail/isa_traits.h"
#include "weir/operands.h"

namespace weir::testing {

struct CallingConvention {
  std::uint32_t general_count;
  Reg sp;
  Reg fp;
  Reg link;  // not valid if calls push their return address
  Reg result;
  std::array<Reg, 4> arguments;
  RegSet caller_saved;
  RegSet half_kept_vectors;  // a C function keeps their low 8 bytes, and no other vector bytes
  RegSet scratch;            // any code may change them
  RegSet reserved;           // never an operand
  std::uint32_t red_zone_bytes;

  // The registers that Specimen::of chooses.
  Reg usual_thread;
  std::array<Reg, 3> usual_inputs;
  std::array<Reg, 5> usual_temps;
};

inline constexpr CallingConvention kSystemVAbi{
    .general_count = 16,
    .sp = Reg(4),
    .fp = Reg(5),
    .link = {},
    .result = Reg(0),
    .arguments = {Reg(7), Reg(6), Reg(2), Reg(1)},
    .caller_saved = RegSet::from_mask(0b1111'1100'0111),
    .half_kept_vectors = {},
    .scratch = {},
    .reserved = {Reg(4)},
    .red_zone_bytes = 128,
    .usual_thread = Reg(15),
    .usual_inputs = {Reg(7), Reg(6), Reg(2)},  // rdi, rsi, rdx
    .usual_temps = {Reg(10), Reg(11), Reg(8), Reg(9), Reg(1)},
};

inline constexpr CallingConvention kAapcs64Abi{
    .general_count = 32,
    .sp = Reg(31),
    .fp = Reg(29),
    .link = Reg(30),
    .result = Reg(0),
    .arguments = {Reg(0), Reg(1), Reg(2), Reg(3)},
    .caller_saved = RegSet::from_mask(0x4007'ffff),
    .half_kept_vectors = RegSet::from_mask(0xff00),
    .scratch = {Reg(16), Reg(17)},
    .reserved = {Reg(16), Reg(17), Reg(31)},
    .red_zone_bytes = 0,
    .usual_thread = Reg(28),
    .usual_inputs = {Reg(1), Reg(2), Reg(3)},
    .usual_temps = {Reg(9), Reg(10), Reg(11), Reg(12), Reg(13)},
};

// In the order of Isa.
inline constexpr std::array kCallingConventions = {kSystemVAbi, kAapcs64Abi};
static_assert(kCallingConventions.size() == detail::kIsaTraits.size());

constexpr const CallingConvention& c_convention(Isa isa) {
  return kCallingConventions.at(static_cast<std::size_t>(isa));
}
inline constexpr CallingConvention kHostAbi = c_convention(kHostIsa);

inline std::vector<Reg> members_of(RegSet set) {
  std::vector<Reg> regs;
  for (std::uint32_t id = 0; id < 32; ++id) {
    if (set.contains(Reg(id))) regs.emplace_back(id);
  }
  return regs;
}

// Maps code without the ranges that unwinders and debuggers would be told of.
inline Code load_bare(std::span<const std::uint8_t> bytes) {
  return Code(bytes, CodeInfo{.size_bytes = static_cast<std::uint32_t>(bytes.size())});
}

}  // namespace weir::testing
