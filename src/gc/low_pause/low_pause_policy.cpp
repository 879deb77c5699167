#include "src/gc/low_pause/low_pause_policy.h"

namespace weir::detail {
namespace {

// Of recent time, how much mixed pauses may take while space is ample, and while it is not. Both
// leave the program more than half.
constexpr double kUsualPauseShare = 0.38;
constexpr double kMaxPauseShare = 0.47;
// The rest of the capacity is runway for the cycle.
constexpr std::uint64_t kMaxYoungDivisor = 8;
// Above this rate most of an aged object's copies are wasted, and they lengthen the next pause.
constexpr double kTenureAtOnceRate = 0.5;
// With less than this part of the capacity free, a young generation is not worth its pause.
constexpr std::uint64_t kMinFreeDivisor = 16;

}  // namespace

// While space is short, mixed pauses come twice as often, unless the mutators have had too little
// time of late.
std::uint64_t LowPausePolicy::young_budget_bytes(bool is_mixed, const Occupancy& heap) const {
  const Survival& survival = history.survival;
  const bool is_urgent =
      is_mixed && share.fraction < kMaxPauseShare && !is_space_ample(cycles, heap);
  std::uint64_t wanted_bytes = std::min(
      timely_young_bytes(costs, options.pause_target, survival.promotes_in_bulk(), is_urgent),
      heap.capacity_bytes / kMaxYoungDivisor);
  if (!survival.promotes_in_bulk()) {
    wanted_bytes = std::min(wanted_bytes, efficient_young_bytes(survival, cache_share_bytes));
  }
  return detail::young_budget_bytes(wanted_bytes, survival, heap, options);
}

std::uint64_t LowPausePolicy::promoted_between_mixed_bytes(const Occupancy& heap) const {
  return as_whole(history.survival.rate * as_real(young_budget_bytes(true, heap)));
}

YoungPlan LowPausePolicy::plan_young(Tracing tracing, std::uint64_t allocated_bytes,
                                     const Occupancy& heap) const {
  const Survival& survival = history.survival;
  YoungPlan plan = detail::plan_young(tracing, allocated_bytes, survival, heap, options);
  const bool is_high = survival.survived_bytes != 0 && survival.rate > kTenureAtOnceRate;
  if (is_high && !options.tenure_age) plan.tenure_age = 0;
  return plan;
}

bool LowPausePolicy::can_mixed_wait(const Occupancy& heap) const {
  return !options.manual_marking && share.fraction > kUsualPauseShare &&
         is_space_ample(cycles, heap);
}

bool LowPausePolicy::wants_growth(std::uint64_t pending_bytes, const Occupancy& heap) {
  return heap.free_bytes() < pending_bytes + heap.capacity_bytes / kMinFreeDivisor;
}

void LowPausePolicy::learn(const YoungOutcome& outcome) {
  costs = after_young(costs, outcome);
  history.survival = after_young(history.survival, outcome, options);
}

void LowPausePolicy::learn_pause(Clock::time_point start, Clock::time_point end) {
  share = after_pause(share, start, end, options.pause_target);
}

// Mixed pauses are yet to free the rest.
void LowPausePolicy::learn_live_size(std::uint64_t live_bytes, const Occupancy& heap) {
  history.live_bytes = live_bytes;
  history.occupied_after_old_bytes = std::min(live_bytes, heap.occupied_bytes);
}

}  // namespace weir::detail
