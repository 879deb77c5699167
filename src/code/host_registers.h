// The host's general registers, as stack maps and frame layouts number them.
#pragma once

#include <cstdint>

#include "weir/operands.h"

namespace weir::detail {

// How many registers follow an exit record.
inline constexpr std::uint32_t kRecordedRegisters = kHostIsa == Isa::kX64 ? 16 : 31;
inline constexpr Reg kHostStackPointer{kHostIsa == Isa::kX64 ? 4U : 31U};

}  // namespace weir::detail
