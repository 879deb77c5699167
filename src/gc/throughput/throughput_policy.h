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
  std::uint64_t occupied_after_full_bytes = 0;

  // What the young generation has added to the capacity since the last full collection. The old one
  // may not fill that.
  std::uint64_t young_growth_bytes = 0;

  std::uint64_t young_budget_bytes(const Occupancy& heap) const {
    const std::uint64_t wanted_bytes = efficient_young_bytes(history.survival, cache_share_bytes);
    return detail::young_budget_bytes(wanted_bytes, history.survival, heap, options);
  }
  // After a young collection: gives the capacity in which the next has the room that its work calls
  // for. The cache is no reason to grow.
  std::uint64_t grow_for_young(const Occupancy& heap) {
    if (options.young_bytes != 0 || history.survival.promotes_in_bulk()) return heap.capacity_bytes;
    const std::uint64_t wanted_bytes = efficient_young_bytes(history.survival, 0);
    const std::uint64_t capacity_bytes =
        capacity_for_young(wanted_bytes + history.survival.survived_bytes,
                           young_bytes_for_roots(history.survival), heap);
    young_growth_bytes += capacity_bytes - heap.capacity_bytes;
    return capacity_bytes;
  }

  YoungPlan plan_young(Tracing tracing, std::uint64_t allocated_bytes,
                       const Occupancy& heap) const {
    YoungPlan plan = detail::plan_young(tracing, allocated_bytes, history.survival, heap, options);
    // With no candidates to rank cards for, bulk promotion scans nothing.
    if (plan.promotes_in_bulk) plan.workers = 1;
    return plan;
  }

  // Whether so little is left of the room that the last full collection made, that young
  // collections would come too often. Bulk promotions need no room for copies, and cost little.
  bool wants_full(const Occupancy& heap) const {
    constexpr std::uint64_t kRoomLeftDivisor = 6;
    constexpr std::uint64_t kBulkRoomLeftDivisor = 32;
    return excess(old_limit(heap), heap.occupied_bytes) <=
           room_bytes(heap) /
               (history.survival.promotes_in_bulk() ? kBulkRoomLeftDivisor : kRoomLeftDivisor);
  }

  // A dead byte that is promoted brings the next full collection nearer, and takes memory that is
  // not in the cache. An idle worker has usually faulted that in, so it costs less than a copy.
  double garbage_work(const Occupancy& heap) const {
    constexpr double kFreshMemoryWork = 0.5;
    return kFreshMemoryWork + as_real(history.traced_bytes) / as_real(room_bytes(heap) + 1);
  }
  void learn(const YoungOutcome& outcome, const Occupancy& heap) {
    history.survival = after_young(history.survival, outcome, garbage_work(heap), options);
  }
  void learn_live_size(std::uint64_t live_bytes, const Occupancy& heap) {
    history.live_bytes = live_bytes;
    occupied_after_full_bytes = heap.occupied_bytes;
    young_growth_bytes = 0;
  }

  std::uint64_t old_limit(const Occupancy& heap) const {
    return heap.capacity_bytes - young_growth_bytes;
  }
  std::uint64_t room_bytes(const Occupancy& heap) const {
    return excess(old_limit(heap), occupied_after_full_bytes);
  }
};

}  // namespace weir::detail
