// The host's general registers, as stack maps and frame layouts number them.
#pragma once

#include <cstdint>

#include "weir/operands.h"

namespace weir::detail {

// How many registers follow an exit record.
inline constexpr std::uint32_t kRecordedRegisters = kHostIsa == Isa::kX64 ? 16 : 31;
inline constexpr Reg kHostStackPointer{kHostIsa == Isa::kX64 ? 4U : 31U};
// The register that a call leaves its return address in, if there is one.
inline constexpr Reg kHostLink = kHostIsa == Isa::kX64 ? Reg() : Reg(30);
// rbx, rbp and r12 to r15; or x19 to x29.
inline constexpr RegSet kHostCalleeSaved =
    RegSet::from_mask(kHostIsa == Isa::kX64 ? 0xf028 : 0x3ff8'0000);

}  // namespace weir::detail
