// When to look whether the live set has shrunk, in a program that no longer fills the old
// generation.
#pragma once

#include <cstdint>

#include "src/space/occupancy.h"

namespace weir::detail {

// A probe marks from the roots, and gives up at a limit. If it ends sooner, the live set is that
// small: collecting the old generation is then cheap, and frees most of the heap.
enum class Probe : std::uint8_t {
  kNone,
  kShallow,  // costs next to nothing, and finds a live set that has all but vanished
  kDeep,     // costs up to a quarter of a full marking, so it comes ever more seldom
};

// Time is counted in intervals, in each of which the program allocates the heap's capacity.
struct ShrinkWatch {
  std::uint64_t capacity_bytes = 0;   // all else starts afresh when this changes
  std::uint64_t allocated_bytes = 0;  // in this interval, which an old collection restarts
  std::uint64_t intervals = 0;
  bool has_collected_in_vain = false;  // on a probe's word
  Probe due = Probe::kNone;
};

constexpr ShrinkWatch after_allocating(ShrinkWatch watch, std::uint64_t allocated_bytes,
                                       const Occupancy& heap) {
  if (watch.capacity_bytes != heap.capacity_bytes) watch = {.capacity_bytes = heap.capacity_bytes};
  watch.allocated_bytes += allocated_bytes;
  watch.due = Probe::kNone;
  if (heap.capacity_bytes <= heap.min_bytes || watch.allocated_bytes < heap.capacity_bytes)
    return watch;

  // Deep probes end intervals 2, 8, 32 and 128, and then every 128th.
  constexpr std::uint64_t kLongestGap = 128;
  const std::uint64_t n = ++watch.intervals;
  watch.allocated_bytes = 0;
  if (n == 2 || n == 8 || n == 32 || n % kLongestGap == 0) {
    watch.due = Probe::kDeep;
  } else if (!watch.has_collected_in_vain) {
    watch.due = Probe::kShallow;
  }
  return watch;
}

// The capacity was two to four times the live size, so a deep probe succeeds once that has fallen
// to a half or a quarter. A shallow one is short enough for any pause.
constexpr std::uint64_t probe_limit_bytes(Probe probe, const Occupancy& heap) {
  constexpr std::uint64_t kDeepDivisor = 8;
  constexpr std::uint64_t kShallowDivisor = 1024;
  constexpr std::uint64_t kMaxShallowBytes = 512 * kKiB;
  return probe == Probe::kDeep ? heap.capacity_bytes / kDeepDivisor
                               : std::min(heap.capacity_bytes / kShallowDivisor, kMaxShallowBytes);
}

}  // namespace weir::detail
