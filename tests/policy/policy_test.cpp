// Each policy by itself, on measurements that are made up.
#include <gtest/gtest.h>

#include "src/gc/low_pause/low_pause_policy.h"
#include "src/gc/policy/collection_set.h"
#include "src/gc/policy/overhead.h"
#include "src/gc/throughput/throughput_policy.h"

namespace weir::detail {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

Occupancy heap_of(std::uint64_t capacity_mib, std::uint64_t occupied_mib,
                  std::uint64_t max_mib = 1000) {
  return {kMiB, 4 * kMiB, max_mib * kMiB, capacity_mib * kMiB, occupied_mib * kMiB};
}

YoungOutcome traced(std::uint64_t allocated_mib, std::uint64_t survived_mib) {
  return {.allocated_bytes = allocated_mib * kMiB, .survived_bytes = survived_mib * kMiB};
}

TEST(Survival, StreaksOfBulkPromotionGrowWhileMostSurvivesAndEndWhenLessDoes) {
  Survival survival;
  for (const std::uint32_t streak : {1U, 4U, 16U, 64U, 64U}) {
    survival = after_young(survival, traced(4, 3), {});
    EXPECT_EQ(survival.bulk_promotions_left, streak);
  }
  EXPECT_EQ(after_young(survival, {.was_traced = false}, {}).bulk_promotions_left, 63);
  EXPECT_FALSE(after_young(survival, traced(4, 2), {}).promotes_in_bulk());
  EXPECT_FALSE(after_young(survival, traced(4, 4), {.tenure_age = 1}).promotes_in_bulk());
  EXPECT_FALSE(after_full(survival, {}).promotes_in_bulk());
}

TEST(Survival, SmallSamplesAreDistrustedOnceBulkPromotedObjectsHaveDied) {
  const Survival survival{.bulk_promoted_bytes = 100 * kMiB};
  EXPECT_FALSE(after_full(survival, {50 * kMiB, 10 * kMiB}).trusts_small_samples);
  EXPECT_TRUE(after_full(survival, {50 * kMiB, 40 * kMiB}).trusts_small_samples);
  EXPECT_TRUE(after_full(survival, {500 * kMiB, 10 * kMiB}).trusts_small_samples);
}

TEST(YoungGeneration, StaysInTheCacheUntilCopyingWouldDominate) {
  EXPECT_EQ(cache_share_bytes(0), 4 * kMiB);
  EXPECT_EQ(cache_share_bytes(16 * kMiB), 2 * kMiB);
  EXPECT_EQ(cache_share_bytes(kGiB), 8 * kMiB);
  EXPECT_EQ(efficient_young_bytes({.average_survived_bytes = 1000}, 2 * kMiB), 2 * kMiB);
  EXPECT_EQ(efficient_young_bytes({.average_survived_bytes = kMiB}, 2 * kMiB), 32 * kMiB);
}

TEST(YoungGeneration, AndTheCapacityGrowWithTheWorkOfTheRoots) {
  const HeapOptions options;
  ThroughputPolicy policy{options, 2 * kMiB};
  policy.learn({.allocated_bytes = 2 * kMiB, .root_work_bytes = kKiB});
  EXPECT_EQ(policy.young_budget_bytes(heap_of(32, 0)), 2 * kMiB);
  EXPECT_EQ(policy.capacity_for_roots(heap_of(32, 0)), 32 * kMiB);
  policy.learn({.allocated_bytes = 2 * kMiB, .root_work_bytes = 4 * kMiB});
  EXPECT_EQ(policy.capacity_for_roots(heap_of(32, 0)), 128 * kMiB);
  EXPECT_EQ(policy.young_budget_bytes(heap_of(128, 0)), 64 * kMiB);
}

TEST(YoungGeneration, LeavesFromAnEighthToHalfOfTheFreeSpaceForCopies) {
  EXPECT_EQ(young_budget_bytes(kGiB, {.rate = 0}, heap_of(100, 20), {}), 70 * kMiB);
  EXPECT_EQ(young_budget_bytes(kGiB, {.rate = 1}, heap_of(100, 20), {}), 40 * kMiB);
  EXPECT_EQ(young_budget_bytes(kGiB, {.bulk_promotions_left = 1}, heap_of(100, 20), {}), 80 * kMiB);
}

TEST(HeapSizing, KeepsTheCapacityBetweenTwoAndFourTimesTheLiveSize) {
  EXPECT_EQ(capacity_for(60 * kMiB, 0, heap_of(100, 60)), 120 * kMiB);
  EXPECT_EQ(capacity_for(30 * kMiB, 0, heap_of(100, 30)), 100 * kMiB);
  EXPECT_EQ(capacity_for(20 * kMiB, 0, heap_of(100, 20)), 60 * kMiB);
  EXPECT_EQ(capacity_for(0, 0, heap_of(100, 0)), 4 * kMiB);
  EXPECT_EQ(capacity_for(60 * kMiB, 0, heap_of(100, 60, 110)), 110 * kMiB);
}

TEST(PauseModel, FollowsARiseFasterThanAFallAndDistrustsAWildSample) {
  const auto cost_after = [](double sample_ns) {
    YoungOutcome outcome = traced(1, 0);
    outcome.duration = std::chrono::nanoseconds(as_whole(sample_ns * kMiB));
    return after_young(PauseCosts{.traced_ns = 1}, outcome).traced_ns;
  };
  EXPECT_DOUBLE_EQ(cost_after(1.5), 1.25);
  EXPECT_DOUBLE_EQ(cost_after(0.5), 0.9);
  EXPECT_DOUBLE_EQ(cost_after(1000), 1.5);
}

TEST(PauseModel, DoesNotChargeTheRootsToTheYoungGeneration) {
  YoungOutcome outcome = traced(1, 0);
  outcome.roots_duration = milliseconds(8);
  outcome.duration = outcome.roots_duration + std::chrono::nanoseconds(kMiB);
  EXPECT_DOUBLE_EQ(after_young(PauseCosts{.traced_ns = 1}, outcome).traced_ns, 1);
}

TEST(PauseModel, TheShareOfRegularPausesTendsToTheirPartOfTheTime) {
  PauseShare share;
  for (int i = 0; i < 1000; ++i) {
    const Clock::time_point start(microseconds(1000 * i));
    share = after_pause(share, start, start + microseconds(250), milliseconds(10));
  }
  EXPECT_NEAR(share.fraction, 0.25, 0.01);
}

TEST(Pacing, DelaysOnlyAHeapAtItsLimitThatIsBehindItsMarking) {
  const CycleHistory cycles{.occupied_at_start_bytes = 100 * kMiB};
  const auto delay_us = [&](std::uint64_t marked_mib, const Occupancy& heap) {
    return pacing_delay({marked_mib * kMiB}, cycles, {}, heap, milliseconds(10)).count();
  };
  EXPECT_EQ(delay_us(0, heap_of(200, 110, 200)), 0);
  EXPECT_EQ(delay_us(0, heap_of(200, 130, 200)), 200);
  EXPECT_EQ(delay_us(0, heap_of(200, 180, 200)), 1250);
  EXPECT_EQ(delay_us(100, heap_of(200, 180, 200)), 0);
  EXPECT_EQ(delay_us(0, heap_of(200, 180, 400)), 0);
}

TEST(HeapSizing, ChargesByPageWhileMuchIsWastedOrLittleIsLeft) {
  using enum Accounting;
  const auto choice = [](Accounting now, std::uint64_t regions_mib, std::uint64_t pages_mib,
                         std::uint64_t pending_mib = 0) {
    return choose_accounting({now, regions_mib * kMiB, pages_mib * kMiB}, pending_mib * kMiB,
                             heap_of(1000, 0));
  };
  EXPECT_EQ(choice(kByRegion, 100, 74), kByRegion);
  EXPECT_EQ(choice(kByRegion, 100, 68), kByPage);
  EXPECT_EQ(choice(kByRegion, 8, 1), kByRegion);
  EXPECT_EQ(choice(kByRegion, 990, 985), kByRegion);
  EXPECT_EQ(choice(kByRegion, 990, 980), kByPage);
  EXPECT_EQ(choice(kByPage, 100, 74), kByPage);
  EXPECT_EQ(choice(kByPage, 100, 90), kByRegion);
  EXPECT_EQ(choice(kByPage, 100, 90, 16), kByPage);
  EXPECT_EQ(choice(kByPage, 600, 600), kByPage);
}

TEST(Shrinking, DeepProbesComeEverMoreSeldomAndNoneAtTheLeastSize) {
  ShrinkWatch watch;
  std::vector<int> deep;
  for (int interval = 1; interval <= 400; ++interval) {
    watch = after_allocating(watch, 60 * kMiB, heap_of(100, 40));
    EXPECT_EQ(watch.due, Probe::kNone);
    watch = after_allocating(watch, 40 * kMiB, heap_of(100, 40));
    EXPECT_NE(watch.due, Probe::kNone);
    if (watch.due == Probe::kDeep) deep.push_back(interval);
  }
  EXPECT_EQ(deep, (std::vector{2, 8, 32, 128, 256, 384}));
  EXPECT_EQ(after_allocating(watch, kGiB, heap_of(4, 1)).due, Probe::kNone);
}

TEST(Overhead, ThreeFruitlessCollectionsInARowAreThrashing) {
  const auto thrashes = [](std::uint32_t limit, std::uint64_t step_mib,
                           std::uint64_t occupied_mib) {
    Overhead overhead;
    for (std::uint64_t i = 1; i <= 3; ++i) {
      EXPECT_FALSE(overhead.is_thrashing());
      overhead = after_forced_collection(overhead, 500 * kMiB, i * step_mib * kMiB, limit,
                                         heap_of(1000, occupied_mib));
    }
    return overhead.is_thrashing();
  };
  EXPECT_TRUE(thrashes(50, 9, 999));
  EXPECT_FALSE(thrashes(50, 11, 999));
  EXPECT_FALSE(thrashes(50, 9, 500));
  EXPECT_FALSE(thrashes(0, 9, 999));
}

TEST(CollectionSet, TakesFullerRegionsWhileSpaceIsShort) {
  EXPECT_TRUE(is_worth_evacuating(40, 100, false));
  EXPECT_FALSE(is_worth_evacuating(41, 100, false));
  EXPECT_TRUE(is_worth_evacuating(80, 100, true));
  EXPECT_FALSE(is_worth_evacuating(81, 100, true));
  EXPECT_FALSE(is_space_short(40 * kMiB, heap_of(100, 60)));
  EXPECT_TRUE(is_space_short(40 * kMiB, heap_of(100, 61)));
}

}  // namespace
}  // namespace weir::detail
