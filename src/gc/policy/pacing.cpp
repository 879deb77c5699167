#include "src/gc/policy/pacing.h"

namespace weir::detail {
namespace {

// The runway rises at once and falls slowly, since a cycle that starts late costs far more than one
// that starts early. For the same reason a cycle starts with half as much again in hand.
constexpr std::uint64_t kRunwayKeptEighths = 7;
constexpr std::uint64_t kRunwayMarginPercent = 150;
// ... and with room for a young generation, which is at most this part of the capacity.
constexpr std::uint64_t kYoungRoomDivisor = 8;
// With no runway known, the first cycle starts when the heap is half full.
constexpr std::uint64_t kFirstCycleDivisor = 2;
// Beyond the runway, this part of the capacity counts as room to spare.
constexpr std::uint64_t kSpareRoomDivisor = 16;

// Allocation may use 15% of the free space at once, and 77% as marking advances. So a program that
// outruns marking is slowed evenly from the start, and not stopped near the end. The last 8% cover
// the sweep and the first mixed pause.
constexpr double kFreeDueAtStart = 0.85;
constexpr double kFreeUsedByMarking = 0.77;

// Delays, as parts of the pause target: while a little behind, and with under half the space due.
constexpr int kShortDelayDivisor = 50;
constexpr int kLongDelayDivisor = 8;

}  // namespace

CycleHistory after_marking(CycleHistory cycles, const Occupancy& heap) {
  cycles.runway_bytes = std::max({excess(heap.occupied_bytes, cycles.occupied_at_start_bytes),
                                  cycles.runway_bytes * kRunwayKeptEighths / 8, heap.region_bytes});
  return cycles;
}

bool is_space_ample(const CycleHistory& cycles, const Occupancy& heap) {
  return heap.free_bytes() > cycles.runway_bytes + heap.capacity_bytes / kSpareRoomDivisor;
}

bool is_cycle_due(std::uint64_t freed_bytes, const CycleHistory& cycles, const History& history,
                  const Occupancy& heap) {
  const std::uint64_t occupied = excess(heap.occupied_bytes, freed_bytes);
  if (cycles.runway_bytes == 0) return occupied >= heap.capacity_bytes / kFirstCycleDivisor;
  const std::uint64_t needed =
      cycles.runway_bytes * kRunwayMarginPercent / 100 + heap.capacity_bytes / kYoungRoomDivisor;
  // Cycles that follow each other with nothing promoted in between would find nothing.
  return occupied + needed >= heap.capacity_bytes && occupied > history.occupied_after_old_bytes;
}

std::uint64_t free_space_due(std::uint64_t free_at_start_bytes, double progress) {
  return as_whole(as_real(free_at_start_bytes) * (kFreeDueAtStart - kFreeUsedByMarking * progress));
}

std::chrono::microseconds pacing_delay(const CycleProgress& now, const CycleHistory& cycles,
                                       const History& history, const Occupancy& heap,
                                       std::chrono::microseconds target) {
  // Outside memory has doubled again since it called for a cycle.
  if (external_wants_old(now.external_bytes / 2, history.external, history.live_bytes)) {
    return target / kLongDelayDivisor;
  }
  // The heap grows rather than slow the program.
  if (heap.capacity_bytes < heap.max_bytes) return {};

  const double expected_bytes =
      as_real(history.live_bytes != 0 ? history.live_bytes : cycles.occupied_at_start_bytes);
  const double progress = std::min(1.0, as_real(now.marked_bytes) / std::max(expected_bytes, 1.0));
  const std::uint64_t due_bytes =
      free_space_due(heap.max_bytes - cycles.occupied_at_start_bytes, progress);
  const std::uint64_t free_bytes =
      heap.free_bytes() + as_whole((1 - history.survival.rate) * as_real(now.young_bytes));
  if (free_bytes >= due_bytes) return {};
  return target / (2 * free_bytes >= due_bytes ? kShortDelayDivisor : kLongDelayDivisor);
}

}  // namespace weir::detail
