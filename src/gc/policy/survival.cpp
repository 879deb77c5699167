#include "src/gc/policy/survival.h"

#include <utility>

#include "src/base/span.h"

namespace weir::detail {
namespace {

// Scanning a card takes as long as so much copy_work().
constexpr std::uint64_t kCardWork = 128;
// The rate of a smaller young generation is mostly chance.
constexpr std::uint64_t kMinSurvivalSampleBytes = 256 * kKiB;
// Streaks of 1, 4, 16 and 64: a long phase of growth is hardly traced, yet its end is noticed.
constexpr std::uint32_t kStreakGrowth = 4;
constexpr std::uint32_t kMaxStreak = 64;
// The newest sample counts as much as all before it, since programs change phase abruptly.
constexpr double kNewestSampleWeight = 0.5;

}  // namespace

bool may_promote_in_bulk(const HeapOptions& options) {
  return !options.tenure_age && !options.stress.always_move;
}

Survival with_longer_streak(Survival survival) {
  survival.bulk_streak = std::clamp(kStreakGrowth * survival.bulk_streak, 1U, kMaxStreak);
  survival.bulk_promotions_left = survival.bulk_streak;
  return survival;
}

Survival after_young(Survival survival, const YoungOutcome& outcome, double garbage_work,
                     const HeapOptions& options) {
  ++survival.young_collections;
  survival.cards_scanned = outcome.cards_scanned;
  if (!outcome.was_traced) {
    if (survival.promotes_in_bulk()) --survival.bulk_promotions_left;
    survival.bulk_promoted_bytes += outcome.allocated_bytes;
    return survival;
  }

  const double survived = as_real(outcome.survived_bytes);
  survival.survived_bytes = outcome.survived_bytes;
  survival.root_work_bytes = outcome.root_work_bytes;
  const std::uint64_t cards_work = outcome.cards_scanned * kCardWork;
  const std::uint64_t trace_work = outcome.work.young_copy + cards_work;
  survival.average_work += (as_real(trace_work) - survival.average_work) * kNewestSampleWeight;
  survival.rate = std::min(1.0, survived / std::max(as_real(outcome.allocated_bytes), 1.0));
  survival.kept_rate =
      std::min(survival.rate, as_real(outcome.kept_bytes) / as_real(outcome.allocated_bytes + 1));

  // Where little survives, a larger young generation is the better way to spare the cards.
  const double saved_work = as_real(outcome.work.young_copy) + survival.rate * as_real(cards_work);
  const std::uint64_t dead_bytes = excess(outcome.allocated_bytes, outcome.survived_bytes);
  if (outcome.allocated_bytes < kMinSurvivalSampleBytes && survival.bulk_streak != 0)
    return survival;
  if (may_promote_in_bulk(options) && outcome.allocated_bytes >= kMinSurvivalSampleBytes &&
      saved_work >= garbage_work * as_real(dead_bytes))
    return with_longer_streak(survival);
  survival.bulk_streak = survival.bulk_promotions_left = 0;
  return survival;
}

// If more than half of what was promoted in bulk has died, and the full collection spent its time
// on older objects, then a large young generation would have been cheaper. A streak goes on
// only if the collection has borne it out. A program that asks for one is often about to change
// phase.
Survival after_full(Survival survival, const FullOutcome& outcome) {
  const std::uint64_t promoted_bytes = std::exchange(survival.bulk_promoted_bytes, 0);
  const bool is_telling = promoted_bytes > outcome.live_bytes / 2;
  if (is_telling) {
    survival.trusts_small_samples =
        2 * outcome.bulk_promoted_live_bytes >= std::min(outcome.live_bytes, promoted_bytes);
  }
  if (!is_telling || !survival.trusts_small_samples || !outcome.is_for_allocation)
    survival.bulk_promotions_left = 0;
  return survival;
}

}  // namespace weir::detail
