// When a concurrent cycle starts, and how allocation is slowed so that it ends in time.
#pragma once

#include <chrono>
#include <cstdint>

#include "src/gc/policy/history.h"

namespace weir::detail {

struct CycleHistory {
  std::uint64_t occupied_at_start_bytes = 0;  // of the latest
  std::uint64_t runway_bytes = 0;             // how far the heap fills during one; 0 if unknown
};

// When marking has ended, and before its dead regions are freed.
CycleHistory after_marking(CycleHistory cycles, const Occupancy& heap);

// Whether a cycle that began now would end with room to spare.
bool is_space_ample(const CycleHistory& cycles, const Occupancy& heap);
// Whether one must begin now to end before the heap is full, though `freed_bytes` are about to be
// freed.
bool is_cycle_due(std::uint64_t freed_bytes, const CycleHistory& cycles, const History& history,
                  const Occupancy& heap);

// The free space that must be left when marking is `progress` done, from 0 to 1.
std::uint64_t free_space_due(std::uint64_t free_at_start_bytes, double progress);

struct CycleProgress {
  std::uint64_t marked_bytes = 0;
  std::uint64_t young_bytes = 0;  // allocated since the last young collection
  std::uint64_t external_bytes = 0;
};

// How long to delay a thread that wants a buffer; 0 unless allocation has run ahead of marking.
std::chrono::microseconds pacing_delay(const CycleProgress& now, const CycleHistory& cycles,
                                       const History& history, const Occupancy& heap,
                                       std::chrono::microseconds target);

}  // namespace weir::detail
