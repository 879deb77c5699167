// Limits that emitted code and the interpreter path agree on.
#pragma once

#include <cstdint>

namespace weir::detail {

// Longer arrays are allocated by the runtime, so an inline size computation cannot overflow. Both
// ISAs can compare with this number directly.
inline constexpr std::uint64_t kMaxInlineLength = 0xfff000;

}  // namespace weir::detail
