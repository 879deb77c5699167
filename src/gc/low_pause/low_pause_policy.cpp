#include "src/gc/low_pause/low_pause_policy.h"

#include <utility>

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
// Large objects are never copied, so they make the young generation up to four times as large.
constexpr double kLeastSmallPart = 0.25;
// This many times the usual cards come from another part of the program, such as a rehash. That may
// have written every slot of each, so that they cost as many times their usual price.
constexpr std::uint64_t kCardBurstFactor = 4;

}  // namespace

PauseBudget LowPausePolicy::budget() const { return {options.pause_target, fixed_time}; }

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
    const std::uint64_t copy_bound_bytes = as_whole(
        as_real(excess(as_whole(budget().young_copies.count() / costs.young_copy_ns), aged_bytes)) /
        small_part);
    wanted_bytes = std::min(
        wanted_bytes, std::max(std::min(copy_bound_bytes, card_bound_bytes), kMinTimelyYoungBytes));
  }
  wanted_bytes =
      std::min(wanted_bytes, std::max(heap.capacity_bytes / kMaxYoungDivisor, heap.region_bytes));
  return detail::young_budget_bytes(wanted_bytes, survival, heap, options);
}

// At worst all of it survives, and each small object is stored into a card of its own.
std::uint64_t LowPausePolicy::bytes_between_mixed() const {
  constexpr std::uint64_t kSmallObjectBytes = 32;
  constexpr double kPartOfBudget = 0.1;
  const Nanoseconds each =
      costs.time_for({.young_copy = kSmallObjectBytes, .cards = scattered_card_work(1)});
  return kSmallObjectBytes * as_whole(kPartOfBudget * budget().whole / each);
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
  // Between two mixed pauses so little may have been allocated that its region would be mostly
  // waste.
  const bool is_tiny =
      survey.small_young_bytes != 0 && survey.large_young_cards == 0 &&
      survey.small_young_bytes <= std::min(kMinTimelyYoungBytes, heap.region_bytes / 2);
  if (plan.promotes_in_bulk && (!is_tiny || options.stress.promote_every != 0)) return plan;
  plan.promotes_in_bulk = false;

  if (survey.allocated_bytes >= kMinTimelyYoungBytes) {
    const double sample = as_real(survey.small_young_bytes) / as_real(survey.allocated_bytes);
    small_part = std::clamp(std::max(sample, (sample + small_part) / 2), kLeastSmallPart, 1.0);
  }
  const PauseBudget allowed = budget();
  const Nanoseconds cards_time = costs.time_for({.cards = survey.dirty_cards + 1});
  card_bound_bytes = as_whole(as_real(std::max(survey.allocated_bytes, kMinTimelyYoungBytes)) *
                              (allowed.young_cards / cards_time));
  if (tracing == Tracing::kRequired || !may_promote_in_bulk(options) || options.manual_marking)
    return plan;
  // Garbage that is promoted into the last of the room brings a full collection, which is longer
  // yet.
  if (heap.max_bytes - heap.occupied_bytes < reserve_bytes(heap) / 2) return plan;

  // A young generation that the embedder has sized is copied whatever that takes.
  PauseWork work = scan_work(survey, false);
  if (survey.allocated_bytes <= std::max(options.young_bytes, kMinTimelyYoungBytes))
    work.young_copy = 0;
  if (costs.time_for(work) > allowed.trace) survival = with_longer_streak(survival);
  const bool is_burst = work.cards > kCardBurstFactor * std::exchange(usual_cards, work.cards);
  if (is_burst) work.cards *= kCardBurstFactor;
  plan.promotes_in_bulk =
      costs.time_for(work) > allowed.trace || share_beside_traces.is_overdrawn(survey.now);
  return plan;
}

std::uint64_t LowPausePolicy::ahead_bytes(std::uint64_t young_bytes, const Occupancy& heap) const {
  return std::max(lead_bytes(heap), history.survival.promotes_in_bulk() ? 0 : young_bytes);
}

bool LowPausePolicy::wants_growth(std::uint64_t pending_bytes, const Occupancy& heap) {
  return heap.free_bytes() < pending_bytes + least_free_bytes(heap);
}

void LowPausePolicy::learn(const YoungOutcome& outcome, Clock::time_point end,
                           const Occupancy& heap) {
  if (outcome.has_scanned) {
    costs = after_pause(costs, outcome.work, outcome.work_duration);
    fixed_time = next_fixed_time(fixed_time,
                                 outcome.duration - outcome.work_duration - outcome.extra_duration);
  } else {
    bulk_time = outcome.duration + Nanoseconds(1);
    bulk_bound_bytes = as_whole(as_real(outcome.allocated_bytes) *
                                (kBulkPartOfTarget * options.pause_target / bulk_time));
  }

  Survival& survival = history.survival;
  survival = after_young(survival, outcome, kOldGarbageWork, options);
  survival.bulk_promotions_left = std::min(survival.bulk_promotions_left, kMaxBulkStreak);
  cycles = after_filling(cycles, heap);

  learn_pause(end, outcome.duration);
  if (!outcome.was_traced) return;
  // Only what a bulk promotion would have saved, and by the model, which no preemption disturbs.
  const Nanoseconds tracing =
      costs.time_for({.young_copy = outcome.work.young_copy + outcome.root_work_bytes,
                      .cards = outcome.cards_scanned});
  share_beside_traces = after_pause(share_beside_traces, end,
                                    std::chrono::round<Clock::duration>(std::clamp(
                                        outcome.duration - bulk_time, Nanoseconds(), tracing)));
}

void LowPausePolicy::learn_mixed(const YoungOutcome& outcome, Clock::time_point end,
                                 std::uint64_t live_bytes, std::uint64_t freed_bytes,
                                 bool has_left_cards) {
  const bool is_miss = freed_bytes == 0 && has_left_cards;
  // Further misses would take the time that catching up needs.
  if (!is_miss || !mixed.is_outrun())
    share_beside_mixed = after_pause(share_beside_mixed, end, outcome.duration);
  if (is_miss) ++mixed.misses;
  if (freed_bytes != 0) mixed = after_mixed(mixed, outcome, live_bytes, freed_bytes);
}

void LowPausePolicy::learn_pause(Clock::time_point end, Clock::duration length) {
  share = after_pause(share, end, length);
}

}  // namespace weir::detail
