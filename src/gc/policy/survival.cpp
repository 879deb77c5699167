#include "src/gc/policy/survival.h"

#include <utility>

#include "src/base/span.h"

namespace weir::detail {
namespace {

// From here on a trace frees too little to pay for its copies.
constexpr double kBulkPromotionRate = 0.75;
// The rate of a smaller young generation is mostly chance.
constexpr std::uint64_t kMinSurvivalSampleBytes = 256 * kKiB;
// Streaks of 1, 4, 16 and 64: a long phase of growth is hardly traced, yet its end is noticed.
constexpr std::uint32_t kStreakGrowth = 4;
constexpr std::uint32_t kMaxStreak = 64;
// The newest sample counts as much as all before it, since programs change phase abruptly.
constexpr double kNewestSampleWeight = 0.5;

}  // namespace

Survival after_young(Survival survival, const YoungOutcome& outcome, const HeapOptions& options) {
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
  survival.average_survived_bytes +=
      (survived - survival.average_survived_bytes) * kNewestSampleWeight;
  survival.rate = std::min(1.0, survived / std::max(as_real(outcome.allocated_bytes), 1.0));

  const bool is_allowed = !options.tenure_age && !options.stress.always_move;
  const bool is_high =
      survival.rate >= kBulkPromotionRate && outcome.allocated_bytes >= kMinSurvivalSampleBytes;
  survival.bulk_streak =
      is_allowed && is_high ? std::clamp(kStreakGrowth * survival.bulk_streak, 1U, kMaxStreak) : 0;
  survival.bulk_promotions_left = survival.bulk_streak;
  return survival;
}

// If more than half of what was promoted in bulk has died, and the full collection spent its time
// on older objects, then a large young generation would have been cheaper. Either way survival is
// measured again.
Survival after_full(Survival survival, const FullOutcome& outcome) {
  survival.bulk_promotions_left = 0;
  const std::uint64_t promoted_bytes = std::exchange(survival.bulk_promoted_bytes, 0);
  const bool is_telling = promoted_bytes > outcome.live_bytes / 2;
  if (is_telling) {
    survival.trusts_small_samples =
        2 * outcome.bulk_promoted_live_bytes >= std::min(outcome.live_bytes, promoted_bytes);
  }
  return survival;
}

}  // namespace weir::detail
