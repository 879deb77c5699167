// The host's registers named by role, so that one text of portable ops serves every ISA.
#pragma once

#include <array>
#include <cstddef>

#include "weir/detail/isa_traits.h"

namespace weir::detail {

struct RegisterRoles {
  Reg sp;
  Reg thread;                  // callee-saved
  std::array<Reg, 5> saved;    // callee-saved
  std::array<Reg, 6> scratch;  // caller-saved: the C convention's arguments, in order
  Reg result;                  // caller-saved: of calls between emitted functions
  Reg c_result;
  std::array<Reg, 2> temps;
};

// In the order of Isa.
inline constexpr std::array kRegisterRoles = {
    RegisterRoles{
        .sp = traits_of(Isa::kX64).sp,
        .thread = Reg(15),
        .saved = {Reg(3), Reg(5), Reg(14), Reg(12), Reg(13)},         // rbx, rbp...
        .scratch = {Reg(7), Reg(6), Reg(2), Reg(1), Reg(8), Reg(9)},  // rdi, rsi, rdx, rcx...
        .result = Reg(0),
        .c_result = Reg(0),
        .temps = {Reg(10), Reg(11)},
    },
    RegisterRoles{
        .sp = traits_of(Isa::kA64).sp,
        .thread = Reg(28),
        .saved = {Reg(19), Reg(20), Reg(21), Reg(22), Reg(23)},
        .scratch = {Reg(0), Reg(1), Reg(2), Reg(3), Reg(4), Reg(5)},
        .result = Reg(6),
        .c_result = Reg(0),
        .temps = {Reg(9), Reg(10)},
    },
};
static_assert(kRegisterRoles.size() == kIsaTraits.size());

inline constexpr const RegisterRoles& kRegisters =
    kRegisterRoles[static_cast<std::size_t>(kHostIsa)];

}  // namespace weir::detail
