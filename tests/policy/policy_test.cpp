// Each policy by itself, on measurements that are made up.
#include <gtest/gtest.h>

#include "src/gc/policy/overhead.h"
#include "src/gc/throughput/throughput_policy.h"
#include "tests/policy/made_up.h"

namespace weir::detail {
namespace {

TEST(Survival, StreaksOfBulkPromotionGrowWhileMostSurvivesAndEndWhenLessDoes) {
  Survival survival;
  for (const std::uint32_t streak : {1U, 4U, 16U, 64U, 64U}) {
    survival = after_young(survival, traced(4, 3), 3, {});
    EXPECT_EQ(survival.bulk_promotions_left, streak);
  }
  EXPECT_EQ(after_young(survival, {.was_traced = false}, 3, {}).bulk_promotions_left, 63);
  EXPECT_FALSE(after_young(survival, traced(4, 2), 3, {}).promotes_in_bulk());
  EXPECT_FALSE(after_young(survival, traced(4, 4), 3, {.tenure_age = 1}).promotes_in_bulk());
  EXPECT_FALSE(after_full(survival, {}).promotes_in_bulk());
}

TEST(Survival, BulkPromotionIsChosenByItsCostAgainstATrace) {
  const auto is_chosen = [](const YoungOutcome& outcome, double garbage_work) {
    return after_young({}, outcome, garbage_work, {}).promotes_in_bulk();
  };
  EXPECT_TRUE(is_chosen(traced(4, 2), 1));
  EXPECT_FALSE(is_chosen(traced(4, 2), 2));
  YoungOutcome large_objects = traced(4, 3);
  large_objects.work = {};
  EXPECT_FALSE(is_chosen(large_objects, 1));
  YoungOutcome many_cards = traced(4, 1);
  many_cards.cards_scanned = 100'000;
  EXPECT_TRUE(is_chosen(many_cards, 1));
  many_cards.survived_bytes = many_cards.work.young_copy = 0;
  EXPECT_FALSE(is_chosen(many_cards, 1));
}

TEST(Survival, SmallSamplesAreDistrustedOnceBulkPromotedObjectsHaveDied) {
  const Survival survival{.bulk_promoted_bytes = 100 * kMiB};
  EXPECT_FALSE(after_full(survival, {50 * kMiB, 10 * kMiB}).trusts_small_samples);
  EXPECT_TRUE(after_full(survival, {50 * kMiB, 40 * kMiB}).trusts_small_samples);
  const Survival in_streak{.bulk_promotions_left = 9, .bulk_promoted_bytes = 100 * kMiB};
  EXPECT_FALSE(after_full(in_streak, {50 * kMiB, 10 * kMiB}).promotes_in_bulk());
  EXPECT_TRUE(after_full(in_streak, {50 * kMiB, 40 * kMiB}).promotes_in_bulk());
  EXPECT_FALSE(after_full(in_streak, {50 * kMiB, 40 * kMiB, false}).promotes_in_bulk());
  EXPECT_TRUE(after_full(survival, {500 * kMiB, 10 * kMiB}).trusts_small_samples);
}

TEST(YoungGeneration, StaysInTheCacheUntilCopyingWouldDominate) {
  EXPECT_EQ(cache_share_bytes(0), 4 * kMiB);
  EXPECT_EQ(cache_share_bytes(16 * kMiB), 2 * kMiB);
  EXPECT_EQ(cache_share_bytes(kGiB), 8 * kMiB);
  EXPECT_EQ(efficient_young_bytes({.average_work = 1000}, 2 * kMiB), 2 * kMiB);
  EXPECT_EQ(efficient_young_bytes({.average_work = 128 * kKiB}, 2 * kMiB), 4 * kMiB);
}

TEST(YoungGeneration, HasABoundOfItsOwnWhenAFixedPartSurvives) {
  Survival survival{.rate = 0.5};
  std::uint64_t young_bytes = 4 * kMiB;
  for (int i = 0; i < 100; ++i) {
    survival.average_work = as_real(young_bytes) / 2;
    young_bytes = efficient_young_bytes(survival, 4 * kMiB);
  }
  EXPECT_EQ(young_bytes, 64 * kMiB);
}

TEST(YoungGeneration, AndTheCapacityGrowWithTheWorkOfTheRoots) {
  const HeapOptions options;
  ThroughputPolicy policy{options, 2 * kMiB};
  policy.learn({.allocated_bytes = 2 * kMiB, .root_work_bytes = kKiB}, heap_of(32, 0));
  EXPECT_EQ(policy.young_budget_bytes(heap_of(32, 0)), 2 * kMiB);
  EXPECT_EQ(policy.grow_for_young(heap_of(32, 0)), 32 * kMiB);
  policy.learn({.allocated_bytes = 2 * kMiB, .root_work_bytes = 4 * kMiB}, heap_of(32, 0));
  EXPECT_EQ(policy.grow_for_young(heap_of(32, 0)), 128 * kMiB);
  EXPECT_EQ(policy.young_budget_bytes(heap_of(128, 0)), 64 * kMiB);
}

TEST(YoungGeneration, LeavesFromAnEighthToHalfOfTheFreeSpaceForCopies) {
  EXPECT_EQ(young_budget_bytes(kGiB, {.rate = 0}, heap_of(100, 20), {}), 70 * kMiB);
  EXPECT_EQ(young_budget_bytes(kGiB, {.rate = 1}, heap_of(100, 20), {}), 40 * kMiB);
  EXPECT_EQ(young_budget_bytes(kGiB, {.bulk_promotions_left = 1}, heap_of(100, 20), {}), 80 * kMiB);
}

// Of a steady program, which promotes `percent` of what it allocates.
std::uint64_t headroom_mib(std::uint64_t live_mib, std::uint64_t percent) {
  const std::uint64_t live_bytes = live_mib * kMiB;
  return (headroom_for({live_bytes, live_bytes, live_bytes, 100 * kGiB, percent * kGiB}) + kKiB) /
         kMiB;
}

TEST(HeapSizing, HeadroomIsTheRootOfTheLiveSizeAndThePromotionRate) {
  EXPECT_EQ(headroom_mib(128, 100), 256);
  EXPECT_EQ(headroom_mib(32, 25), 64);
  EXPECT_EQ(headroom_mib(128, 25), 128);
}

TEST(HeapSizing, HeadroomIsFromOneToThreeTimesWhatIsTraced) {
  EXPECT_EQ(headroom_mib(4096, 100), 4096);
  EXPECT_EQ(headroom_mib(8, 100), 24);
  EXPECT_EQ(headroom_for({.live_bytes = kGiB, .traced_bytes = kMiB}), kGiB / 4);
}

TEST(HeapSizing, AGrowingProgramIsCollectedAtEachFourfoldSize) {
  const OldOutcome all_kept{4 * kGiB, 4 * kGiB, kGiB, 3 * kGiB, 3 * kGiB};
  EXPECT_NEAR(as_real(headroom_for(all_kept)), 12.0 * kGiB, kKiB);
}

TEST(HeapSizing, TheCapacityShrinksOnlyWhenFarTooLarge) {
  const auto capacity_mib = [](std::uint64_t live_mib, std::uint64_t max_mib = 1000) {
    return capacity_for(live_mib * kMiB, live_mib * kMiB, 0, heap_of(100, live_mib, max_mib)) /
           kMiB;
  };
  EXPECT_EQ(capacity_mib(60), 120);
  EXPECT_EQ(capacity_mib(30), 100);
  EXPECT_EQ(capacity_mib(20), 60);
  EXPECT_EQ(capacity_mib(0), 4);
  EXPECT_EQ(capacity_mib(60, 110), 110);
}

TEST(HeapSizing, TheYoungGenerationAddsToTheCapacityButDelaysNoFullCollection) {
  const HeapOptions options;
  ThroughputPolicy policy{options, 4 * kMiB};
  policy.learn_live_size(20 * kMiB, heap_of(40, 20));
  policy.history.survival = {.average_work = 8 * kMiB, .rate = 0.25};
  const std::uint64_t capacity_bytes = policy.grow_for_young(heap_of(40, 24));
  EXPECT_GT(capacity_bytes, 60 * kMiB);
  EXPECT_FALSE(policy.wants_full(heap_of(capacity_bytes / kMiB, 24)));
  EXPECT_TRUE(policy.wants_full(heap_of(capacity_bytes / kMiB, 39)));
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

}  // namespace
}  // namespace weir::detail
