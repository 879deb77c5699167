#include "src/gc/policy/heap_sizing.h"

#include <cmath>

#include "src/gc/policy/measurements.h"

namespace weir::detail {
namespace {

// The price of memory in time: a heap that promotes all that it allocates, and has so much to
// trace, gets as much again. Smaller ones get more in proportion, and larger ones would get less.
constexpr double kBalancedBytes = 512.0 * kMiB;
// Marking passes a large object with no slots at once, but each collection also has a fixed cost.
constexpr std::uint64_t kMinHeadroomDivisor = 4;
// The live size and its headroom are at most four times the former. A capacity that is larger, and
// over twice what is wanted, shrinks to three times, so that it does not grow again at once.
constexpr std::uint64_t kShrinkingFactor = 2;
constexpr std::uint64_t kMaxCapacityFactor = 4;
constexpr std::uint64_t kShrunkCapacityFactor = 3;
// Regions that pins or large objects hold may be mostly empty, so there is always room beyond them.
constexpr std::uint64_t kHeadroomDivisor = 8;
// A young generation needs as much again, if all of it may survive.
constexpr std::uint64_t kRoomForCopiesFactor = 2;
// Steps of a quarter overshoot little, and still reach any size in a few.
constexpr std::uint64_t kGrowthDivisor = 4;

// Small pages cost a fault for each 4 KiB, and TLB misses. Large objects of assorted sizes waste
// about a fifth of their regions, which is not worth that. Those of one unlucky size waste from a
// third.
constexpr std::uint64_t kHighWastePercent = 30;
constexpr std::uint64_t kLowWastePercent = 24;
// Any heap has a few regions that are nearly empty, and the sizes of a few objects are mostly
// chance.
constexpr std::uint64_t kTolerableWasteRegions = 16;

// Allocating this much outside the heap takes far longer than a young collection.
constexpr std::uint64_t kExternalStepBytes = 32 * kMiB;
constexpr std::uint64_t kExternalGrowthFactor = 2;

}  // namespace

// The square-root rule of MemBalancer (Kirisame, Shenoy and Panchekha, OOPSLA 2022): the headroom
// that makes the sum of time and memory least is the root of the time of a collection, times the
// rate at which the headroom fills. Bytes traced and allocated stand in for time here, so the
// result is repeatable.
std::uint64_t headroom_for(const OldOutcome& outcome) {
  const double traced = as_real(outcome.traced_bytes);
  const double promoted = as_real(outcome.promoted_bytes);
  const double fill_rate = std::min(1.0, promoted / as_real(outcome.allocated_bytes + 1));
  const double balanced = std::sqrt(traced * fill_rate * kBalancedBytes);

  // A collection that has found nearly all that was promoted alive was wasted on a growing program.
  const double kept = std::min(
      1.0, as_real(excess(outcome.live_bytes, outcome.previous_live_bytes)) / (promoted + 1));
  const double for_growth = (kMaxCapacityFactor - 1) * traced * kept * kept;

  // With no less than it traces, a collection costs a bounded amount for each byte promoted.
  const std::uint64_t headroom_bytes = std::max(as_whole(std::max({balanced, for_growth, traced})),
                                                outcome.live_bytes / kMinHeadroomDivisor);
  return std::min(headroom_bytes, (kMaxCapacityFactor - 1) * outcome.live_bytes);
}

std::uint64_t capacity_for(std::uint64_t live_bytes, std::uint64_t headroom_bytes,
                           std::uint64_t pending_bytes, const Occupancy& heap) {
  const std::uint64_t needed = live_bytes + pending_bytes;
  std::uint64_t capacity = heap.capacity_bytes;
  const std::uint64_t wanted = needed + std::max(headroom_bytes, pending_bytes);
  if (capacity > std::max(kMaxCapacityFactor * needed, kShrinkingFactor * wanted))
    capacity = kShrunkCapacityFactor * needed;
  capacity = std::max(capacity, wanted);

  const std::uint64_t headroom = heap.occupied_bytes / kHeadroomDivisor + heap.region_bytes;
  return heap.nearest_capacity(std::max(capacity, heap.occupied_bytes + pending_bytes + headroom));
}

std::uint64_t capacity_for_young(std::uint64_t young_bytes, std::uint64_t for_roots_bytes,
                                 const Occupancy& heap) {
  const std::uint64_t wanted_bytes = std::max(
      std::min(heap.occupied_bytes + young_bytes, kMaxCapacityFactor * heap.occupied_bytes),
      heap.occupied_bytes + kRoomForCopiesFactor * for_roots_bytes);
  return heap.nearest_capacity(std::max(heap.capacity_bytes, wanted_bytes));
}

std::uint64_t grown_capacity(std::uint64_t pending_bytes, const Occupancy& heap) {
  return heap.nearest_capacity(heap.capacity_bytes + heap.capacity_bytes / kGrowthDivisor +
                               pending_bytes);
}

// Gaps between large objects keep a little more than the capacity in use. That would come back at
// once.
std::uint64_t unwanted_bytes(std::uint64_t committed_bytes, const Occupancy& heap) {
  const std::uint64_t beyond_bytes = excess(committed_bytes, heap.capacity_bytes);
  return beyond_bytes > heap.capacity_bytes / kHeadroomDivisor ? beyond_bytes : 0;
}

// A few huge pages, so that the next is there in time, yet a small part of a small heap.
std::uint64_t lead_bytes(const Occupancy& heap) {
  constexpr std::uint64_t kMaxLeadBytes = 8 * kMiB;
  constexpr std::uint64_t kLeadDivisor = 8;
  return std::min(kMaxLeadBytes, heap.capacity_bytes / kLeadDivisor);
}

Accounting choose_accounting(const Fragmentation& use, std::uint64_t pending_bytes,
                             const Occupancy& heap) {
  const std::uint64_t waste = excess(use.region_bytes, use.page_bytes);
  const bool is_waste_above_tolerable = waste > kTolerableWasteRegions * heap.region_bytes;
  if (use.accounting == Accounting::kByRegion) {
    // In a heap that is nearly full, even a little waste is most of the room.
    const bool doubles_room = waste != 0 && waste >= excess(heap.max_bytes, use.region_bytes);
    const bool is_wasteful =
        is_waste_above_tolerable && waste > use.region_bytes * kHighWastePercent / 100;
    return doubles_room || is_wasteful ? Accounting::kByPage : Accounting::kByRegion;
  }
  // A large object that is waiting may need the surplus.
  const bool is_roomy =
      use.region_bytes <= heap.max_bytes / 2 && pending_bytes <= heap.region_bytes;
  const bool is_tidy =
      !is_waste_above_tolerable || waste < use.region_bytes * kLowWastePercent / 100;
  return is_roomy && is_tidy ? Accounting::kByRegion : Accounting::kByPage;
}

bool external_wants_young(std::uint64_t external_bytes, const ExternalBaseline& baseline) {
  return external_bytes > baseline.after_any_bytes + kExternalStepBytes;
}

// It may double, as the heap may. Beyond that it has to pay for marking the heap, and to outlast
// two young collections.
bool external_wants_old(std::uint64_t external_bytes, const ExternalBaseline& baseline,
                        std::uint64_t heap_live_bytes) {
  return external_bytes > kExternalGrowthFactor * baseline.live_bytes +
                              std::max(heap_live_bytes, 2 * kExternalStepBytes);
}

}  // namespace weir::detail
