#include "src/gc/low_pause/low_pause_policy.h"

#include "src/space/card_table.h"

namespace weir::detail {
namespace {

// The rest of the capacity is runway for the cycle.
constexpr std::uint64_t kMaxYoungDivisor = 8;
// A smaller young generation would not shorten a pause, which has a fixed part.
constexpr std::uint64_t kMinTimelyYoungBytes = 128 * kKiB;
// Even a bulk promotion passes over the card table, so it had better be rare. But only a pause can
// begin a cycle.
constexpr std::uint64_t kMaxBulkYoungDivisor = 32;
constexpr double kBulkPartOfTarget = 0.2;
// Promoted garbage soon calls for pacing, so survival is measured at least after so many.
constexpr std::uint32_t kMaxBulkStreak = 16;
// Above this rate most of an aged object's copies are wasted, and they lengthen the next pause.
constexpr double kTenureAtOnceRate = 0.5;
// Old garbage is found beside the mutators, so it costs them less than under a full collection.
constexpr double kOldGarbageWork = 0.75;

}  // namespace

PauseBudget LowPausePolicy::budget() const {
  return {options.pause_target, survey_time + roots_time + Nanoseconds(costs.fixed_ns)};
}

PauseCosts LowPausePolicy::mixed_costs() const {
  PauseCosts by_live_bytes = costs;
  by_live_bytes.old_copy_ns *= mixed.work_per_live_byte;
  return by_live_bytes;
}

std::uint64_t LowPausePolicy::young_budget_bytes(std::uint64_t aged_bytes, bool has_candidates,
                                                 const Occupancy& heap) const {
  const Survival& survival = history.survival;
  std::uint64_t wanted_bytes = efficient_young_bytes(survival, cache_share_bytes);
  if (survival.promotes_in_bulk()) {
    if (!has_candidates)
      wanted_bytes = std::max(
          wanted_bytes, std::min(bulk_bound_bytes, heap.capacity_bytes / kMaxBulkYoungDivisor));
  } else {
    const std::uint64_t copy_bound_bytes =
        excess(as_whole(budget().young_copies.count() / costs.young_copy_ns), aged_bytes);
    wanted_bytes = std::min(
        wanted_bytes, std::max(std::min(copy_bound_bytes, card_bound_bytes), kMinTimelyYoungBytes));
  }
  wanted_bytes = std::min(wanted_bytes, heap.capacity_bytes / kMaxYoungDivisor);
  return detail::young_budget_bytes(wanted_bytes, survival, heap, options);
}

PauseWork LowPausePolicy::scan_work(const PauseSurvey& survey, bool promotes_in_bulk) {
  PauseWork work{.cards = survey.dirty_cards + survey.large_young_cards,
                 .index_bytes = survey.unindexed_bytes};
  (promotes_in_bulk ? work.index_bytes : work.young_copy) += survey.small_young_bytes;
  return work;
}

YoungPlan LowPausePolicy::plan_young(Tracing tracing, const PauseSurvey& survey,
                                     const Occupancy& heap) {
  Survival& survival = history.survival;
  YoungPlan plan = detail::plan_young(tracing, survey.allocated_bytes, survival, heap, options);
  const bool is_high = survival.survived_bytes != 0 && survival.rate > kTenureAtOnceRate;
  if (is_high && !options.tenure_age) plan.tenure_age = 0;
  if (survey.elapsed.count() != 0) survey_time = survey.elapsed;
  if (plan.promotes_in_bulk) return plan;

  const PauseBudget allowed = budget();
  const Nanoseconds cards_time = costs.time_for({.cards = survey.dirty_cards + 1});
  card_bound_bytes = as_whole(as_real(std::max(survey.allocated_bytes, kMinTimelyYoungBytes)) *
                              (allowed.young_cards / cards_time));
  if (tracing == Tracing::kRequired || !may_promote_in_bulk(options) || options.manual_marking)
    return plan;
  // Garbage that is promoted into the last of the room brings a full collection, which is longer
  // yet.
  if (heap.max_bytes - heap.occupied_bytes < reserve_bytes(heap) / 2) return plan;

  // No young generation is smaller than a region, or than the embedder says, so so much is traced
  // whatever it takes.
  PauseWork work = scan_work(survey, false);
  const std::uint64_t least_bytes =
      std::max({heap.region_bytes, options.young_bytes, kMinTimelyYoungBytes});
  if (survey.allocated_bytes <= least_bytes) work.young_copy = 0;
  const bool is_too_long = costs.time_for(work) > allowed.trace;
  if (is_too_long) survival = with_longer_streak(survival);
  plan.promotes_in_bulk = is_too_long || share_beside_traces.is_overdrawn(survey.now);
  return plan;
}

std::uint64_t LowPausePolicy::ahead_bytes(std::uint64_t young_bytes, const Occupancy& heap) const {
  return std::max(lead_bytes(heap), history.survival.promotes_in_bulk() ? 0 : young_bytes);
}

bool LowPausePolicy::wants_growth(std::uint64_t pending_bytes, const Occupancy& heap) {
  return heap.free_bytes() < pending_bytes + least_free_bytes(heap);
}

void LowPausePolicy::learn(const YoungOutcome& outcome, const Occupancy& heap) {
  if (outcome.has_scanned) {
    roots_time = outcome.roots_duration;
    costs = after_pause(costs, outcome.work, outcome.duration - outcome.roots_duration);
  } else {
    bulk_bound_bytes =
        as_whole(as_real(outcome.allocated_bytes) * kBulkPartOfTarget *
                 (options.pause_target / (Nanoseconds(outcome.duration) + Nanoseconds(1))));
  }
  history.survival = after_young(history.survival, outcome, knob("GL", kOldGarbageWork), options);
  history.survival.bulk_promotions_left =
      std::min(history.survival.bulk_promotions_left,
               static_cast<std::uint32_t>(knob("MS", kMaxBulkStreak)));
  cycles = after_filling(cycles, heap);
}

void LowPausePolicy::learn_mixed(const YoungOutcome& outcome, std::uint64_t live_bytes,
                                 std::uint64_t freed_bytes) {
  mixed = after_mixed(mixed, outcome, live_bytes, freed_bytes);
}

void LowPausePolicy::learn_pause(Clock::time_point end, Clock::duration length) {
  share = after_pause(share, end, length);
}

void LowPausePolicy::learn_trace(Clock::time_point end, Clock::duration length) {
  share_beside_traces = after_pause(share_beside_traces, end, length);
}

}  // namespace weir::detail
