// The low-pause collector's decisions. They follow from sizes, and from how long pauses have taken.
#pragma once

#include <chrono>
#include <cstdint>

#include "src/gc/policy/history.h"
#include "src/gc/policy/pacing.h"
#include "src/gc/policy/pause_model.h"
#include "src/gc/policy/young_generation.h"

namespace weir::detail {

// It reads neither the heap nor the clock: each measurement is an argument.
struct LowPausePolicy {
  const HeapOptions& options;
  std::uint64_t cache_share_bytes;
  History history = {};
  CycleHistory cycles = {};
  PauseCosts costs = {};
  PauseShare share = {};

  // `is_mixed`: the next collection will evacuate old regions too.
  std::uint64_t young_budget_bytes(bool is_mixed, const Occupancy& heap) const;
  std::uint64_t promoted_between_mixed_bytes(const Occupancy& heap) const;
  YoungPlan plan_young(Tracing tracing, std::uint64_t allocated_bytes, const Occupancy& heap) const;
  // Whether the mutators have had so little time of late that this pause had better not be mixed.
  bool can_mixed_wait(const Occupancy& heap) const;
  // Whether a young collection has left too little, so that the heap should grow.
  static bool wants_growth(std::uint64_t pending_bytes, const Occupancy& heap);

  void learn(const YoungOutcome& outcome);
  // Of a pause or a stall.
  void learn_pause(Clock::time_point start, Clock::time_point end);
  void learn_live_size(std::uint64_t live_bytes, const Occupancy& heap);
};

}  // namespace weir::detail
