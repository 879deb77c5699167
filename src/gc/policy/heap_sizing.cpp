#include "src/gc/policy/heap_sizing.h"

namespace weir::detail {
namespace {

// The capacity stays between two and four times what is needed, so that collecting the old
// generation costs a bounded amount for each byte promoted. It shrinks to the middle of that range,
// so that it does not grow again at once.
constexpr std::uint64_t kMinCapacityFactor = 2;
constexpr std::uint64_t kMaxCapacityFactor = 4;
constexpr std::uint64_t kShrunkCapacityFactor = 3;
// Regions that pins or large objects hold may be mostly empty, so there is always room beyond them.
constexpr std::uint64_t kHeadroomDivisor = 8;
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

}  // namespace

std::uint64_t capacity_for(std::uint64_t live_bytes, std::uint64_t pending_bytes,
                           const Occupancy& heap) {
  const std::uint64_t needed = live_bytes + pending_bytes;
  std::uint64_t capacity = heap.capacity_bytes;
  if (needed > capacity / kMinCapacityFactor) capacity = kMinCapacityFactor * needed;
  if (needed < capacity / kMaxCapacityFactor) capacity = kShrunkCapacityFactor * needed;

  const std::uint64_t headroom = heap.occupied_bytes / kHeadroomDivisor + heap.region_bytes;
  return heap.nearest_capacity(std::max(capacity, heap.occupied_bytes + pending_bytes + headroom));
}

std::uint64_t grown_capacity(std::uint64_t pending_bytes, const Occupancy& heap) {
  return heap.nearest_capacity(heap.capacity_bytes + heap.capacity_bytes / kGrowthDivisor +
                               pending_bytes);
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
      use.region_bytes <= heap.max_bytes / kMinCapacityFactor && pending_bytes <= heap.region_bytes;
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
  return external_bytes > kMinCapacityFactor * baseline.live_bytes +
                              std::max(heap_live_bytes, 2 * kExternalStepBytes);
}

}  // namespace weir::detail
