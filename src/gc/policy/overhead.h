// Tells a heap that thrashes, for HeapOptions::overhead_limit.
#pragma once

#include <cstdint>

#include "src/space/occupancy.h"

namespace weir::detail {

// It counts work and not time, so that its verdict is repeatable.
struct Overhead {
  std::uint64_t allocated_bytes = 0;  // in all, at the last full collection that allocation forced
  std::uint32_t streak = 0;           // of those that were over the limit

  // One or two may be the passing peak of a program that is about to free much.
  bool is_thrashing() const { return streak >= 3; }
};

// A collection that leaves plenty of room had another cause, such as memory outside the heap.
constexpr Overhead after_forced_collection(Overhead before, std::uint64_t live_bytes,
                                           std::uint64_t allocated_bytes, std::uint32_t limit,
                                           const Occupancy& heap) {
  const std::uint64_t gain_bytes = std::max(excess(allocated_bytes, before.allocated_bytes),
                                            heap.max_bytes - heap.occupied_bytes);
  const bool is_over = limit != 0 && live_bytes / limit > gain_bytes;
  return {allocated_bytes, is_over ? before.streak + 1 : 0};
}

}  // namespace weir::detail
