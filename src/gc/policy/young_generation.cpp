#include "src/gc/policy/young_generation.h"

#include <cmath>

#include "src/space/card_table.h"

namespace weir::detail {
namespace {

// The rest of the cache is for the program's own data, and for other cores.
constexpr std::uint64_t kCacheShareDivisor = 8;
// Below this a pause's fixed cost dominates. Above the next, a cache is shared by many cores.
constexpr std::uint64_t kMinCacheShareBytes = kMiB;
constexpr std::uint64_t kMaxCacheShareBytes = 8 * kMiB;
constexpr std::uint64_t kUnknownCacheShareBytes = 4 * kMiB;
// With this much allocated for each byte that is copied, copying costs less than allocating.
constexpr double kAllocatedPerCopied = 32;
// Half as much for roots, since they, unlike survivors, make no room in the heap by themselves.
constexpr std::uint64_t kAllocatedPerRootWork = 16;
// For many copies it follows the square-root rule, as the heap does, with this price of memory.
constexpr double kBalancedYoungBytes = 256.0 * kMiB;
// If a fixed part survives, a larger one gains nothing, and only makes the pause longer.
constexpr double kMaxCopiedBytes = 32.0 * kMiB;
// Large survivors make it at most four times the cache's share.
constexpr double kMaxKeptRate = 0.75;

// Room for copies is what the survival rate foretells, or what survived last time, with a margin.
constexpr double kForetoldCopyMargin = 1.2;
constexpr std::uint64_t kLastCopyMarginPercent = 125;
// ... but at least an eighth of the free space, for a surprise. With half, everything may survive.
constexpr std::uint64_t kMinCopyReserveDivisor = 8;
constexpr std::uint64_t kMaxCopyReserveDivisor = 2;

// Ageing gives objects time to die, but copies those that do not once more. So it goes on for
// longer while few survive.
constexpr double kLowSurvivalRate = 0.05;
constexpr std::uint32_t kAgeAtLowSurvival = 3;
constexpr std::uint32_t kAgeAtUnknownSurvival = 2;
constexpr std::uint32_t kUsualAge = 1;

// Less copying than this is over before another worker has woken up.
constexpr std::uint64_t kBytesPerWorker = 256 * kKiB;
// Other work, as the bytes that could be copied meanwhile.
constexpr std::uint64_t kScannedCardBytes = kCardBytes / 4;
constexpr std::uint64_t kSearchedCardsPerByte = 32;

std::uint32_t tenure_age_for(const Survival& survival) {
  if (survival.survived_bytes == 0) return kAgeAtUnknownSurvival;
  return survival.rate < kLowSurvivalRate ? kAgeAtLowSurvival : kUsualAge;
}

std::uint64_t useful_workers(std::uint64_t allocated_bytes, const Survival& survival,
                             const Occupancy& heap) {
  const std::uint64_t copy_bytes =
      std::max(as_whole(survival.rate * as_real(allocated_bytes)), survival.survived_bytes);
  const std::uint64_t card_bytes = survival.cards_scanned * kScannedCardBytes +
                                   heap.occupied_bytes / kCardBytes / kSearchedCardsPerByte;
  return 1 + (copy_bytes + card_bytes) / kBytesPerWorker;
}

std::uint64_t copy_reserve_bytes(const Survival& survival, std::uint64_t free_bytes) {
  if (survival.promotes_in_bulk()) return 0;
  const std::uint64_t foretold_bytes =
      as_whole(kForetoldCopyMargin * as_real(free_bytes) * survival.rate / (1 + survival.rate));
  const std::uint64_t last_bytes = survival.survived_bytes * kLastCopyMarginPercent / 100;
  return std::clamp(std::max(foretold_bytes, last_bytes), free_bytes / kMinCopyReserveDivisor,
                    free_bytes / kMaxCopyReserveDivisor);
}

}  // namespace

std::uint64_t cache_share_bytes(std::uint64_t cache_bytes) {
  if (cache_bytes == 0) return kUnknownCacheShareBytes;
  return std::clamp(cache_bytes / kCacheShareDivisor, kMinCacheShareBytes, kMaxCacheShareBytes);
}

std::uint64_t young_bytes_for_roots(const Survival& survival) {
  return kAllocatedPerRootWork * survival.root_work_bytes;
}

std::uint64_t efficient_young_bytes(const Survival& survival, std::uint64_t cache_share_bytes) {
  const bool is_sampling = survival.bulk_streak != 0 && survival.trusts_small_samples;
  // Memory that is kept is not used again, so it need not stay in the cache.
  const std::uint64_t cached_bytes =
      as_whole(as_real(cache_share_bytes) / (1 - std::min(survival.kept_rate, kMaxKeptRate)));
  if (survival.promotes_in_bulk()) return cached_bytes;
  const std::uint64_t least_bytes = std::max(cached_bytes, young_bytes_for_roots(survival));
  if (is_sampling) return least_bytes;
  const double copied = survival.average_work;
  const double balanced = std::sqrt(copied * kBalancedYoungBytes);
  const double bounded = kMaxCopiedBytes / std::max(survival.rate, 1 / kAllocatedPerCopied);
  return std::max(least_bytes,
                  as_whole(std::min({kAllocatedPerCopied * copied, balanced, bounded})));
}

std::uint64_t young_budget_bytes(std::uint64_t wanted_bytes, const Survival& survival,
                                 const Occupancy& heap, const HeapOptions& options) {
  if (options.young_bytes != 0) return options.young_bytes;
  const std::uint64_t room_bytes =
      heap.free_bytes() - copy_reserve_bytes(survival, heap.free_bytes());
  return std::min(wanted_bytes, std::max(room_bytes, heap.region_bytes));
}

YoungPlan plan_young(Tracing tracing, std::uint64_t allocated_bytes, const Survival& survival,
                     const Occupancy& heap, const HeapOptions& options) {
  const StressOptions& stress = options.stress;
  const bool is_stress_turn =
      stress.promote_every != 0 && survival.young_collections % stress.promote_every == 0;
  const bool stresses_workers = stress.copy_limit_objects || stress.work_stack_entries;
  const std::uint64_t workers =
      stresses_workers ? options.workers : useful_workers(allocated_bytes, survival, heap);
  return {
      .promotes_in_bulk =
          tracing == Tracing::kOptional && (survival.promotes_in_bulk() || is_stress_turn),
      .tenure_age = options.tenure_age.value_or(tenure_age_for(survival)),
      .workers = static_cast<std::uint32_t>(std::min<std::uint64_t>(workers, options.workers)),
  };
}

}  // namespace weir::detail
