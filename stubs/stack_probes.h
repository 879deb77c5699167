// When a prologue touches the stack as it goes, so that no frame steps over a guard page.
#pragma once

#include <cstdint>

namespace weir::detail {

// The smallest guard, and so the distance between probes.
inline constexpr std::int32_t kProbeIntervalBytes = 4096;
// A drop of sp up to this needs no probe. The rest of the interval is for what may come before the
// next write: a realignment, a slow call's site, or the first step of a callee's prologue.
inline constexpr std::int32_t kMaxUnprobedBytes = kProbeIntervalBytes - 256;
// More probes than this are made by a loop.
inline constexpr std::int32_t kMaxUnrolledProbes = 4;

}  // namespace weir::detail
