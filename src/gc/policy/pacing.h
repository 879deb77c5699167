// When a concurrent cycle starts, and how allocation is slowed so that it ends in time.
#pragma once

#include <cstdint>
#include <optional>

#include "src/gc/policy/history.h"

namespace weir::detail {

// The *runway* is how far the heap fills from the start of a cycle until its sweep and its mixed
// pauses free more than is promoted.
struct CycleHistory {
  std::uint64_t occupied_at_start_bytes = 0;  // of the latest
  std::uint64_t runway_bytes = 0;             // 0 if unknown
  std::uint64_t limit_bytes = 0;  // that pacing keeps the heap within, until the next one
  bool has_lagged = false;  // so it would have filled further, had allocation not been held back
  bool is_filling = false;  // the latest, or its mixed pauses, are under way
};

CycleHistory after_cycle_start(CycleHistory cycles, const History& history, const Occupancy& heap);
// After each pause, and before dead regions are freed.
CycleHistory after_filling(CycleHistory cycles, const Occupancy& heap);

// Whether one must begin now, and not a young generation later, to end before the heap is full.
// `tenured_bytes` have become old since the last one began.
bool is_cycle_due(const CycleHistory& cycles, std::uint64_t tenured_bytes,
                  std::uint64_t young_bytes, const Occupancy& heap);

// The most that the heap grows by during a cycle, rather than slow the program.
std::uint64_t max_runway_bytes(std::uint64_t live_bytes);
// The free part of the capacity below which the heap grows, rather than wait for a cycle.
std::uint64_t least_free_bytes(const Occupancy& heap);
// What allocation leaves free for as long as waiting helps, so that mixed pauses can copy.
std::uint64_t reserve_bytes(const Occupancy& heap);
// Between cycles: whether the heap has all but reached CycleHistory::limit_bytes, or holds two
// runways of garbage. The limit rises with the garbage that each cycle leaves.
bool is_at_limit(const CycleHistory& cycles, std::uint64_t live_bytes, const Occupancy& heap);
// The free space that must be left when a cycle is `progress` done, from 0 to 1.
std::uint64_t free_space_due(std::uint64_t free_at_start_bytes, double progress);

struct CycleProgress {
  std::uint64_t marked_bytes = 0;
  // From 0 to 1, once that step has begun.
  std::optional<double> swept{};
  std::optional<double> ranked{};
  std::uint64_t young_bytes = 0;
  std::uint64_t external_bytes = 0;
};

// How far a cycle is behind allocation.
enum class Lag : std::uint8_t {
  kNone,
  kSlight,  // allocating threads help, as far as the mutators' share allows
  kSevere,  // they help whatever that share is
};

Lag lag_of(const CycleProgress& now, const CycleHistory& cycles, const History& history,
           const Occupancy& heap);

}  // namespace weir::detail
