#include "src/gc/policy/pacing.h"

namespace weir::detail {
namespace {

// The runway rises at once and falls slowly, since a cycle that starts late costs far more than one
// that starts early. For the same reason a cycle starts with half as much again in hand.
constexpr std::uint64_t kRunwayKeptEighths = 7;
constexpr std::uint64_t kRunwayMarginPercent = 150;
// Pacing leaves the mutators 65% of the time, and speeds the cycle up with the rest.
constexpr double kLaggingRunwayFactor = 1.5;
// With a longer runway, cycles follow each other without a break.
constexpr std::uint64_t kMaxRunwayDivisor = 2;
constexpr std::uint64_t kLeastGainDivisor = 16;
// With no runway known, the first cycle starts when the heap is half full.
constexpr std::uint64_t kFirstCycleDivisor = 2;
// With less, a young generation is not worth its pause.
constexpr std::uint64_t kLeastFreeDivisor = 16;
// Each mixed pause frees more than it copies, so a little room is enough for any number of them.
constexpr std::uint64_t kReserveDivisor = 32;

// Allocation may use 10% of the free space at once, and 80% as the cycle advances. So a program
// that outruns it is slowed evenly from the start, and not stopped near the end. The last 10% cover
// the first mixed pause.
constexpr double kFreeDueAtStart = 0.9;
constexpr double kFreeUsedByCycle = 0.8;
// The usual parts of a cycle's work. Ranking cards has the rest.
constexpr double kMarkingPart = 0.55;
constexpr double kSweepingPart = 0.1;

// A cycle takes longer in a fuller heap.
std::uint64_t expected_runway_bytes(const CycleHistory& cycles, const Occupancy& heap) {
  const double growth = as_real(heap.occupied_bytes) / as_real(cycles.occupied_at_start_bytes + 1);
  const double runway = as_real(cycles.runway_bytes) * std::max(1.0, growth);
  return std::min(as_whole(cycles.has_lagged ? kLaggingRunwayFactor * runway : runway),
                  heap.capacity_bytes / kMaxRunwayDivisor);
}

double progress_of(const CycleProgress& now, std::uint64_t expected_bytes) {
  if (now.ranked)
    return kMarkingPart + kSweepingPart + (1 - kMarkingPart - kSweepingPart) * *now.ranked;
  if (now.swept) return kMarkingPart + kSweepingPart * *now.swept;
  return kMarkingPart * std::min(1.0, as_real(now.marked_bytes) / as_real(expected_bytes + 1));
}

}  // namespace

CycleHistory after_cycle_start(CycleHistory cycles, const History& history, const Occupancy& heap) {
  const std::uint64_t runway_bytes = expected_runway_bytes(cycles, heap) * kRunwayKeptEighths / 8;
  const std::uint64_t live_bytes =
      history.live_bytes != 0 ? history.live_bytes : heap.occupied_bytes;
  return {.occupied_at_start_bytes = heap.occupied_bytes,
          .runway_bytes = std::max(runway_bytes, heap.region_bytes),
          .limit_bytes = std::clamp(heap.occupied_bytes + max_runway_bytes(live_bytes),
                                    heap.capacity_bytes, heap.max_bytes),
          .is_filling = true};
}

CycleHistory after_filling(CycleHistory cycles, const Occupancy& heap) {
  if (cycles.is_filling) {
    cycles.runway_bytes =
        std::max(cycles.runway_bytes, excess(heap.occupied_bytes, cycles.occupied_at_start_bytes));
  }
  return cycles;
}

// A cycle's work grows with the heap, so a program that outruns it would otherwise take any limit.
std::uint64_t max_runway_bytes(std::uint64_t live_bytes) {
  constexpr std::uint64_t kSmallRunwayBytes = 64 * kMiB;
  return std::max(2 * live_bytes, kSmallRunwayBytes);
}

// The cycle's own limit cannot follow the live size, which is out of date in a heap that grows.
bool is_at_limit(const CycleHistory& cycles, std::uint64_t live_bytes, const Occupancy& heap) {
  return heap.occupied_bytes + 2 * (cycles.limit_bytes / kReserveDivisor) >= cycles.limit_bytes ||
         heap.occupied_bytes >= live_bytes + 2 * max_runway_bytes(live_bytes);
}

std::uint64_t least_free_bytes(const Occupancy& heap) {
  return heap.capacity_bytes / kLeastFreeDivisor;
}

std::uint64_t reserve_bytes(const Occupancy& heap) { return heap.max_bytes / kReserveDivisor; }

bool is_cycle_due(const CycleHistory& cycles, std::uint64_t tenured_bytes,
                  std::uint64_t young_bytes, const Occupancy& heap) {
  // A heap that gains next to nothing is in no hurry, however full it is.
  if (tenured_bytes <= heap.free_bytes() / kLeastGainDivisor) return false;
  const std::uint64_t occupied = heap.occupied_bytes;
  if (cycles.runway_bytes == 0) return occupied >= heap.capacity_bytes / kFirstCycleDivisor;
  const std::uint64_t needed = expected_runway_bytes(cycles, heap) * kRunwayMarginPercent / 100 +
                               young_bytes + least_free_bytes(heap);
  return occupied + needed >= heap.capacity_bytes;
}

std::uint64_t free_space_due(std::uint64_t free_at_start_bytes, double progress) {
  return as_whole(as_real(free_at_start_bytes) * (kFreeDueAtStart - kFreeUsedByCycle * progress));
}

Lag lag_of(const CycleProgress& now, const CycleHistory& cycles, const History& history,
           const Occupancy& heap) {
  // Outside memory has doubled again since it called for a cycle.
  if (external_wants_old(now.external_bytes / 2, history.external, history.live_bytes))
    return Lag::kSevere;

  const double progress = progress_of(
      now, history.live_bytes != 0 ? history.live_bytes : cycles.occupied_at_start_bytes);
  const std::uint64_t reserve = cycles.limit_bytes / kReserveDivisor;
  const std::uint64_t due_bytes =
      reserve + free_space_due(excess(cycles.limit_bytes, cycles.occupied_at_start_bytes + reserve),
                               progress);
  const std::uint64_t free_bytes = excess(cycles.limit_bytes, heap.occupied_bytes) +
                                   as_whole((1 - history.survival.rate) * as_real(now.young_bytes));
  if (free_bytes >= due_bytes) return Lag::kNone;
  // The reserve is not there to be used, and to reach it is to wait for the rest of the cycle.
  return 2 * excess(free_bytes, reserve) >= due_bytes - reserve ? Lag::kSlight : Lag::kSevere;
}

}  // namespace weir::detail
