// What allocation does when the collector cannot keep up, or a young pause would be too long.
#include <gtest/gtest.h>

#include <algorithm>

#include "tests/heap/scripted_cycle.h"
#include "tests/heap/world.h"

namespace weir::test {
namespace {

HeapOptions hurried(std::uint64_t max_bytes) {
  return {.max_bytes = max_bytes,
          .collector = Collector::kLowPause,
          .workers = 2,
          .pause_target = std::chrono::microseconds(100)};
}

// The most that one pause has done.
class LargestPause final : public Listener {
 public:
  explicit LargestPause(Heap& heap) : heap_(heap), listening_(heap.add_listener(*this)) {}

  std::uint64_t cards_scanned = 0;
  std::uint64_t young_collections = 0;

  void on_pause(const PauseInfo& /*pause*/) override {
    const Statistics before = std::exchange(last_, heap_.statistics());
    cards_scanned = std::max(cards_scanned, last_.cards_scanned - before.cards_scanned);
    young_collections =
        std::max(young_collections, last_.young_collections - before.young_collections);
  }

 private:
  Heap& heap_;
  Statistics last_ = heap_.statistics();
  Registration listening_;
};

constexpr std::uint64_t kManySlots = 4'000'000;
constexpr std::uint64_t kTheirCards = kManySlots * 8 / 512;

TEST(LongTraces, ANewArrayIsPromotedUnscannedAndKeepsWhatWasStoredWithNoBarrier) {
  World world(hurried(512 * kMiB));
  const ScriptedCycle starved(world.mutator);
  world.heap.grow(512 * kMiB);
  const Root node = world.hold(7);
  const Root array(world.heap, world.mutator.allocate_array(world.table, kManySlots));
  world.mutator.store(world.mutator.element(array.ref(), kManySlots - 1), node.value(), kFresh);
  const LargestPause largest(world.heap);
  world.make_garbage(8 * kMiB);
  EXPECT_LT(largest.cards_scanned, kTheirCards / 10);
  EXPECT_EQ(world.get(array.ref(), kManySlots - 1), node.ref());
  EXPECT_EQ(world.heap.verify(), std::nullopt);
}

TEST(LongTraces, SoAreCardsThatWereDirtiedWithNoAllocation) {
  for (const Barrier barrier : {Barrier::kG1, Barrier::kG1Lean}) {
    HeapOptions options = hurried(512 * kMiB);
    options.barrier = barrier;
    options.min_bytes = options.max_bytes;
    World world(options);
    const ScriptedCycle starved(world.mutator);
    const Root array(world.heap, world.mutator.allocate_array(world.table, kManySlots));
    world.heap.collect();
    const Root node = world.hold(7);
    world.mutator.fill_slots(world.mutator.element(array.ref(), 0), kManySlots, node.value());
    const LargestPause largest(world.heap);
    world.make_garbage(8 * kMiB);
    EXPECT_LT(largest.cards_scanned, kTheirCards / 10);
    EXPECT_EQ(world.get(array.ref(), kManySlots / 2), node.ref());
  }
}

// The marking thread never runs, which is the worst that can happen to a cycle.
TEST(Pacing, AHeapOfTwoAndAHalfTimesTheLiveSizeNeedsNoFullCollection) {
  constexpr std::uint64_t kLists = 70'000;
  for (const std::uint32_t workers : {1U, 2U}) {
    HeapOptions options = hurried(kLists * (8 + 2 * 32) * 5 / 2);
    options.min_bytes = kMiB;
    options.workers = workers;
    options.pause_target = std::chrono::milliseconds(2);
    World world(options);
    const ScriptedCycle starved(world.mutator);
    const LargestPause largest(world.heap);
    const Root table = world.make_table(kLists);
    const std::uint64_t sum = world.churn(table, 8 * kLists);
    EXPECT_EQ(world.sum(table.ref()), sum);
    EXPECT_EQ(world.heap.statistics().full_collections, 0);
    EXPECT_GT(world.heap.statistics().concurrent_cycles, 2);
    EXPECT_EQ(largest.young_collections, 1);
  }
}

// Between any two pauses the whole array is dirtied again, so no mixed pause ever fits its target.
TEST(Pacing, CardsThatNeverSettleDelayNoAllocationForEver) {
  World world(hurried(1024 * kMiB));
  ScriptedCycle cycle(world.mutator);
  const Root array(world.heap, world.mutator.allocate_array(world.table, kManySlots / 4));
  const Root table = world.make_table(50'000);
  struct Dirtier final : Listener {
    std::function<void()> dirty;
    void on_pause(const PauseInfo&) override { dirty(); }
  } dirtier;
  dirtier.dirty = [&] {
    const detail::Span slots = world.heap.runtime().model.elements(array.ref());
    world.heap.runtime().space.cards().dirty(slots);
  };
  const Registration listening = world.heap.add_listener(dirtier);
  const std::uint64_t sum = world.churn(table, 4'000'000, [&] { cycle.run(); });
  EXPECT_EQ(world.sum(table.ref()), sum);
  EXPECT_EQ(world.heap.statistics().full_collections, 0);
  EXPECT_GT(world.heap.statistics().mixed_collections, 0);
  EXPECT_LT(world.heap.statistics().committed_bytes, 256 * kMiB);
}

TEST(Pacing, ALargeRequestWaitsForACycleRatherThanAFullCollection) {
  World world(hurried(64 * kMiB));
  const ScriptedCycle starved(world.mutator);
  Root kept(world.heap);
  for (int i = 0; i < 5; ++i) {
    kept.set(Ref());
    kept.set(world.mutator.allocate_array(world.bytes, 40 * kMiB));
    ASSERT_TRUE(kept.ref());
    world.heap.collect_young();
  }
  EXPECT_EQ(world.heap.statistics().full_collections, 0);
}

}  // namespace
}  // namespace weir::test
