// The throughput collector's decisions. They follow from sizes alone, so they are repeatable.
#pragma once

#include <cstdint>

#include "src/gc/policy/history.h"
#include "src/gc/policy/young_generation.h"

namespace weir::detail {

struct ThroughputPolicy {
  const HeapOptions& options;
  std::uint64_t cache_share_bytes;
  History history = {};

  std::uint64_t young_budget_bytes(const Occupancy& heap) const {
    const std::uint64_t wanted_bytes = efficient_young_bytes(history.survival, cache_share_bytes);
    return detail::young_budget_bytes(wanted_bytes, history.survival, heap, options);
  }

  // Roots take no room in the heap, so the live size does not provide for the young generation that
  // they call for. As much again is for copies and promotions.
  std::uint64_t capacity_for_roots(const Occupancy& heap) const {
    if (options.young_bytes != 0) return heap.capacity_bytes;
    return std::max(heap.capacity_bytes,
                    history.occupied_after_old_bytes + 2 * young_bytes_for_roots(history.survival));
  }

  YoungPlan plan_young(Tracing tracing, std::uint64_t allocated_bytes,
                       const Occupancy& heap) const {
    YoungPlan plan = detail::plan_young(tracing, allocated_bytes, history.survival, heap, options);
    // With no remembered sets to feed, bulk promotion scans nothing.
    if (plan.promotes_in_bulk) plan.workers = 1;
    return plan;
  }

  // Whether so little is left of the room that the last full collection made, that young
  // collections would come too often. Bulk promotions need no room for copies, and cost little.
  bool wants_full(const Occupancy& heap) const {
    constexpr std::uint64_t kRoomLeftDivisor = 6;
    constexpr std::uint64_t kBulkRoomLeftDivisor = 32;
    const std::uint64_t room_bytes = excess(heap.capacity_bytes, history.occupied_after_old_bytes);
    return heap.free_bytes() <=
           room_bytes /
               (history.survival.promotes_in_bulk() ? kBulkRoomLeftDivisor : kRoomLeftDivisor);
  }

  void learn(const YoungOutcome& outcome) {
    history.survival = after_young(history.survival, outcome, options);
  }
  void learn_live_size(std::uint64_t live_bytes, const Occupancy& heap) {
    history.live_bytes = live_bytes;
    history.occupied_after_old_bytes = heap.occupied_bytes;
  }
};

}  // namespace weir::detail
