// The policies that keep pauses short, each by itself.
#include "src/gc/low_pause/low_pause_policy.h"

#include <gtest/gtest.h>

#include "tests/policy/made_up.h"

namespace weir::detail {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

TEST(PauseModel, FollowsARiseFasterThanAFallAndDistrustsAWildSample) {
  const auto change_after = [](double factor) {
    const PauseCosts before;
    const PauseWork work{.young_copy = kGiB};
    return after_pause(before, work, factor * before.time_for(work)).young_copy_ns /
           before.young_copy_ns;
  };
  EXPECT_GT(change_after(2), 1 / change_after(0.5));
  EXPECT_LT(change_after(0.5), 1);
  EXPECT_NEAR(change_after(1000), change_after(2), 0.001);
}

TEST(PauseModel, TellsKindsOfWorkApartThoughTheyAreNotTimedApart) {
  const PauseCosts truth{.young_copy_ns = 0.2, .old_copy_ns = 2, .card_ns = 90};
  PauseCosts costs;
  for (std::uint64_t i = 0; i < 3000; ++i) {
    const PauseWork work{
        .young_copy = i % 3 * kMiB, .old_copy = i % 4 * 50'000, .cards = i % 5 * 900};
    costs = after_pause(costs, work, microseconds(40) + truth.time_for(work));
  }
  EXPECT_NEAR(costs.young_copy_ns, 0.2, 0.02);
  EXPECT_NEAR(costs.old_copy_ns, 2, 0.2);
  EXPECT_NEAR(costs.card_ns, 90, 9);
}

TEST(PauseModel, NoBudgetPlansForMoreThanTheTarget) {
  const PauseBudget budget(milliseconds(1), microseconds(100));
  EXPECT_LE(budget.young_copies + budget.young_cards, budget.trace);
  for (const std::uint32_t refusals : {0U, 1U, 1000U}) {
    const Nanoseconds overhead = budget.mixed_overhead(refusals);
    EXPECT_LE((overhead + budget.old_regions(overhead)).count(), 900'001);
  }
}

TEST(MutatorShare, PausesThatWaitTheirTurnTakeAThirdOfTheTime) {
  MutatorShare share;
  Clock::time_point now;
  Clock::duration paused{};
  for (int i = 0; i < 1000; ++i) {
    const microseconds length(100 + i % 7 * 500);
    now = std::max(now, share.paid_at) + length;
    paused += length;
    share = after_pause(share, now, length);
  }
  EXPECT_NEAR(Nanoseconds(paused) / Nanoseconds(now.time_since_epoch()), 0.35, 0.01);
}

TEST(MutatorShare, OneLongPauseDoesNotShutOutTheNextForLong) {
  const Clock::time_point end(milliseconds(500));
  const MutatorShare share = after_pause({}, end, milliseconds(500));
  EXPECT_TRUE(share.is_overdrawn(end));
  EXPECT_TRUE(share.is_paid(end + milliseconds(24)));
}

TEST(Pacing, HoldsBackOnlyAHeapNearItsLimitThatIsBehindItsCycle) {
  const auto lag = [](const CycleProgress& now, const Occupancy& heap) {
    const Occupancy at_start = heap_of(200, 100, heap.max_bytes / kMiB);
    const History history{.live_bytes = 100 * kMiB};
    return lag_of(now, after_cycle_start({}, history, at_start), history, heap);
  };
  EXPECT_EQ(lag({}, heap_of(200, 105, 200)), Lag::kNone);
  EXPECT_EQ(lag({}, heap_of(200, 130, 200)), Lag::kSlight);
  EXPECT_EQ(lag({.marked_bytes = 100 * kMiB}, heap_of(200, 130, 200)), Lag::kNone);
  EXPECT_EQ(lag({}, heap_of(200, 180, 200)), Lag::kSevere);
  EXPECT_EQ(lag({.ranked = 0.1}, heap_of(200, 175, 200)), Lag::kSlight);
  EXPECT_EQ(lag({.ranked = 0.1}, heap_of(200, 180, 200)), Lag::kSevere);
  EXPECT_EQ(lag({.ranked = 1}, heap_of(200, 180, 200)), Lag::kNone);
  // With room to spare, the limit is three times the live size here.
  EXPECT_EQ(lag({.ranked = 0.1}, heap_of(200, 180, 4000)), Lag::kNone);
  EXPECT_EQ(lag({.ranked = 1}, heap_of(400, 300, 4000)), Lag::kSevere);
}

TEST(Pacing, ACycleBeginsEarlierAfterOneThatLagged) {
  CycleHistory cycles = after_cycle_start({}, {}, heap_of(1000, 600));
  cycles = after_filling(cycles, heap_of(1000, 750));
  EXPECT_EQ(cycles.runway_bytes, 150 * kMiB);
  EXPECT_FALSE(is_cycle_due(cycles, kGiB, kMiB, heap_of(1000, 600)));
  EXPECT_TRUE(is_cycle_due(cycles, kGiB, kMiB, heap_of(1000, 700)));
  EXPECT_FALSE(is_cycle_due(cycles, kMiB, kMiB, heap_of(1000, 900)));
  cycles.has_lagged = true;
  EXPECT_TRUE(is_cycle_due(cycles, kGiB, kMiB, heap_of(1000, 600)));
}

TEST(Pacing, TheLimitIsReachedByGarbageToo) {
  const CycleHistory cycles{.limit_bytes = 1000 * kMiB};
  EXPECT_FALSE(is_at_limit(cycles, 400 * kMiB, heap_of(1000, 900)));
  EXPECT_TRUE(is_at_limit(cycles, 400 * kMiB, heap_of(1000, 950)));
  EXPECT_FALSE(is_at_limit(cycles, 100 * kMiB, heap_of(1000, 499)));
  EXPECT_TRUE(is_at_limit(cycles, 100 * kMiB, heap_of(1000, 500)));
}

TEST(CollectionSet, TakesFullerRegionsWhileSpaceIsShort) {
  EXPECT_TRUE(is_worth_evacuating(40, 100, false));
  EXPECT_FALSE(is_worth_evacuating(41, 100, false));
  EXPECT_TRUE(is_worth_evacuating(80, 100, true));
  EXPECT_FALSE(is_worth_evacuating(81, 100, true));
  EXPECT_FALSE(is_space_short(40 * kMiB, heap_of(100, 60, 100)));
  EXPECT_TRUE(is_space_short(40 * kMiB, heap_of(100, 61, 100)));
  EXPECT_FALSE(is_space_short(40 * kMiB, heap_of(100, 99, 1000)));
}

TEST(CollectionSet, TwoMixedPausesThatPromoteMoreThanTheyFreeLoseGround) {
  MixedHistory mixed = after_mixed({}, traced(4, 3), kMiB, 2 * kMiB);
  EXPECT_FALSE(mixed.is_losing_ground());
  mixed = after_mixed(mixed, traced(4, 3), kMiB, 2 * kMiB);
  EXPECT_TRUE(mixed.is_losing_ground());
  EXPECT_FALSE(after_mixed(mixed, traced(4, 1), kMiB, 2 * kMiB).is_losing_ground());
}

class YoungPlans : public testing::Test {
 protected:
  bool promotes_in_bulk(const PauseSurvey& survey, Tracing tracing = Tracing::kOptional,
                        const Occupancy& heap = heap_of(1000, 500)) const {
    return LowPausePolicy(policy).plan_young(tracing, survey, heap).promotes_in_bulk;
  }

  HeapOptions options{.workers = 2, .pause_target = milliseconds(1)};
  LowPausePolicy policy{options, 4 * kMiB};
  const PauseSurvey many_cards{.allocated_bytes = kMiB, .dirty_cards = 1'000'000};
};

TEST_F(YoungPlans, ATraceThatMightNotFitGivesWayToBulkPromotion) {
  EXPECT_FALSE(promotes_in_bulk({.allocated_bytes = kMiB, .small_young_bytes = kMiB}));
  EXPECT_TRUE(promotes_in_bulk({.allocated_bytes = 9 * kMiB, .small_young_bytes = 9 * kMiB}));
  EXPECT_TRUE(promotes_in_bulk({.allocated_bytes = kGiB, .large_young_cards = 1'000'000}));
  EXPECT_TRUE(promotes_in_bulk(many_cards));
  EXPECT_TRUE(promotes_in_bulk(many_cards, Tracing::kWanted));
}

TEST_F(YoungPlans, ABurstOfCardsIsPricedHigherUntilItIsUsual) {
  const auto plan_for = [&](std::uint64_t cards) {
    return policy.plan_young(Tracing::kOptional, {.allocated_bytes = kMiB, .dirty_cards = cards},
                             heap_of(1000, 500));
  };
  EXPECT_FALSE(plan_for(1000).promotes_in_bulk);
  EXPECT_TRUE(plan_for(15'000).promotes_in_bulk);
  EXPECT_FALSE(plan_for(15'000).promotes_in_bulk);
}

TEST_F(YoungPlans, ButNotIfItIsRequiredOrTheHeapIsFull) {
  EXPECT_FALSE(promotes_in_bulk(many_cards, Tracing::kRequired));
  EXPECT_FALSE(promotes_in_bulk(many_cards, Tracing::kOptional, heap_of(1000, 995)));
  options.tenure_age = 2;
  EXPECT_FALSE(promotes_in_bulk(many_cards));
}

TEST_F(YoungPlans, LargeObjectsTakeNothingFromTheTimeForCopies) {
  const Occupancy heap = heap_of(1000, 500);
  const std::uint64_t usual_bytes = policy.young_budget_bytes(0, false, heap);
  for (int i = 0; i < 4; ++i)
    policy.plan_young(Tracing::kRequired, {.allocated_bytes = kMiB}, heap);
  EXPECT_GT(policy.young_budget_bytes(0, false, heap), 3 * usual_bytes);
  policy.plan_young(Tracing::kRequired, {.allocated_bytes = kMiB, .small_young_bytes = kMiB}, heap);
  EXPECT_EQ(policy.young_budget_bytes(0, false, heap), usual_bytes);
}

TEST_F(YoungPlans, WhatIsAllocatedBetweenMixedPausesLeavesThemTimeForRegions) {
  for (const double card_ns : {30.0, 300.0}) {
    policy.costs.card_ns = card_ns;
    const std::uint64_t bytes = policy.bytes_between_mixed();
    EXPECT_GT(bytes, kKiB);
    const PauseWork worst{.young_copy = bytes, .cards = scattered_card_work(bytes / 16)};
    EXPECT_LT(policy.costs.time_for(worst), policy.budget().mixed_overhead(0));
  }
}

TEST_F(YoungPlans, ThreeMissesInARowMeanThatRankingIsOutrun) {
  const auto try_to_free = [&](std::uint64_t bytes, bool has_left_cards = true) {
    policy.learn_mixed({.duration = milliseconds(1)}, Clock::time_point(), 0, bytes,
                       has_left_cards);
    return policy.mixed.is_outrun();
  };
  EXPECT_FALSE(try_to_free(0));
  EXPECT_FALSE(try_to_free(0));
  EXPECT_TRUE(try_to_free(0));
  const Clock::time_point paid_at = policy.share_beside_mixed.paid_at;
  EXPECT_TRUE(try_to_free(0));
  EXPECT_EQ(policy.share_beside_mixed.paid_at, paid_at);
  // As when it has scanned opaque cards, which no ranking would have spared it.
  try_to_free(0, false);
  EXPECT_GT(policy.share_beside_mixed.paid_at, paid_at);
  EXPECT_FALSE(try_to_free(kMiB));
}

TEST_F(YoungPlans, ManyCardsShrinkTheYoungGenerationAndManyRootsAtMostHalveIt) {
  const Occupancy heap = heap_of(1000, 500);
  options.pause_target = milliseconds(4);
  const std::uint64_t usual_bytes = policy.young_budget_bytes(0, false, heap);
  policy.fixed_time = milliseconds(100);
  EXPECT_GE(policy.young_budget_bytes(0, false, heap), usual_bytes / 2);
  policy.fixed_time = {};
  policy.plan_young(Tracing::kRequired, {.allocated_bytes = usual_bytes, .dirty_cards = 100'000},
                    heap);
  EXPECT_LT(policy.young_budget_bytes(0, false, heap), usual_bytes / 2);
}

}  // namespace
}  // namespace weir::detail
