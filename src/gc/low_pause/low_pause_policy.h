// The low-pause collector's decisions. They follow from sizes, and from how long pauses have taken.
#pragma once

#include <chrono>
#include <cstdint>

#include "src/gc/policy/collection_set.h"
#include "src/gc/policy/history.h"
#include "src/gc/policy/mutator_share.h"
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
  MixedHistory mixed = {};
  PauseCosts costs = {};
  MutatorShare share = {};
  // As if traces, or mixed pauses, were the only ones. Putting those off for the sake of others
  // would only make more work.
  MutatorShare share_beside_traces = {};
  MutatorShare share_beside_mixed = {};
  Nanoseconds fixed_time = {};  // of a pause that scans
  Nanoseconds bulk_time = {};   // of the last that did not
  // The young generation whose bulk promotion would take its part of the target.
  std::uint64_t bulk_bound_bytes = 0;
  // The young generation beside which the program dirties as many cards as a pause has time for.
  std::uint64_t card_bound_bytes = ~std::uint64_t{0};
  // Small objects' part of recent young generations. It rises at once, and falls by halves.
  double small_part = 1;
  // What the last pause that had a choice found to scan.
  std::uint64_t usual_cards = 0;

  PauseBudget budget() const;
  // With old copies priced by the bytes that were live at the end of marking.
  PauseCosts mixed_costs() const;
  std::uint64_t young_budget_bytes(std::uint64_t aged_bytes, bool has_candidates,
                                   const Occupancy& heap) const;
  // What a thread may allocate between two mixed pauses, so that the second has time for regions.
  std::uint64_t bytes_between_mixed() const;
  // Promotes in bulk where a trace might not fit, unless it is required. It also learns from the
  // survey how large the next young generation may be, and whether a streak begins.
  YoungPlan plan_young(Tracing tracing, const PauseSurvey& survey, const Occupancy& heap);
  // The most that it takes to scan the dirty cards and the young generation under this plan.
  static PauseWork scan_work(const PauseSurvey& survey, bool promotes_in_bulk);
  // How much free memory is faulted in ahead, so that no pause has to for its copies.
  std::uint64_t ahead_bytes(std::uint64_t young_bytes, const Occupancy& heap) const;
  // Whether a young collection has left too little, so that the heap should grow.
  static bool wants_growth(std::uint64_t pending_bytes, const Occupancy& heap);

  // Of a young or mixed pause, which has ended at `end`.
  void learn(const YoungOutcome& outcome, Clock::time_point end, const Occupancy& heap);
  // Besides, of one that has tried to evacuate regions, which had `live_bytes` and were to free the
  // rest. If it `has_left_cards`, the background thread is to rank them.
  void learn_mixed(const YoungOutcome& outcome, Clock::time_point end, std::uint64_t live_bytes,
                   std::uint64_t freed_bytes, bool has_left_cards);
  // Of any other pause, or a stall.
  void learn_pause(Clock::time_point end, Clock::duration length);
};

}  // namespace weir::detail
