// What any generational collector remembers of its collections.
#pragma once

#include <cstdint>

#include "src/gc/policy/heap_sizing.h"
#include "src/gc/policy/shrinking.h"
#include "src/gc/policy/survival.h"

namespace weir::detail {

// Policies are pure functions of this and of the heap's Occupancy. It holds no time, so whatever
// follows from it alone is repeatable.
struct History {
  Survival survival;
  ExternalBaseline external;
  ShrinkWatch shrink;
  // After the last full collection or cycle.
  std::uint64_t live_bytes = 0;
  std::uint64_t traced_bytes = 0;
};

}  // namespace weir::detail
