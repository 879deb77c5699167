// Inside a NoCollectScope no reference goes stale, rooted or not.
#include <gtest/gtest.h>

#include <thread>

#include "tests/heap/world.h"

namespace weir::test {
namespace {

// With no root at all.
Ref make_bare_list(World& world, std::uint64_t length) {
  Ref list;
  for (std::uint64_t number = 1; number <= length; ++number) {
    const Ref node = world.make(number);
    if (!node) break;
    world.mutator.store(node, world.left, list);
    list = node;
  }
  return list;
}

TEST(NoCollectScope, GrowsTheHeapInsteadEvenUnderStress) {
  for (HeapOptions options : all_setups(checked(8 * kMiB))) {
    SCOPED_TRACE(setup_name(options));
    options.min_bytes = kMiB;
    options.stress = StressOptions::all();
    World world(options);
    Root kept(world.heap);
    {
      const NoCollectScope outer(world.mutator);
      {
        const NoCollectScope inner(world.mutator);
      }
      const Ref list = make_bare_list(world, 40'000);
      EXPECT_TRUE(world.mutator.allocate_array(world.bytes, 3 * kMiB));
      EXPECT_TRUE(world.mutator.allocate_non_moving(world.node));
      kept.set(list);
      EXPECT_EQ(world.heap.statistics().pauses, 0);
    }
    world.make(1);
    EXPECT_EQ(world.heap.statistics().pauses, 1);
    EXPECT_EQ(world.sum(kept.ref()), triangle(40'000));
  }
}

TEST(NoCollectScope, GivesNullAtMaxBytesAndCallsNobody) {
  HeapOptions options = checked();
  options.on_exhaustion = [](const Exhaustion&) {
    ADD_FAILURE();
    return false;
  };
  World world(options);
  {
    const NoCollectScope scope(world.mutator);
    const Ref list = make_bare_list(world, ~std::uint64_t{0});
    EXPECT_GT(world.number(list) * world.node.size_bytes(), 4 * kMiB * 99 / 100);
    EXPECT_EQ(world.sum(list), triangle(world.number(list)));
    EXPECT_EQ(world.heap.statistics().failed_allocations, 1);
  }
  EXPECT_TRUE(world.make(1));
}

TEST(NoCollectScope, RefusesWhatWouldBeASafepoint) {
  World world;
  EXPECT_EQ(error_of([&] { world.mutator.allow_collection(); }),
            "allow_collection: collection is not forbidden");
  const NoCollectScope scope(world.mutator);
  EXPECT_EQ(error_of([&] { world.heap.collect(); }),
            "\"main\" cannot pause the heap inside a NoCollectScope");
  EXPECT_EQ(error_of([&] { world.mutator.park(); }),
            "\"main\" cannot park inside a NoCollectScope");
  EXPECT_TRUE(world.make(1));
}

TEST(NoCollectScope, MakesAnotherThreadsPauseWait) {
  World world;
  std::thread other;
  Root kept(world.heap);
  {
    const NoCollectScope scope(world.mutator);
    other = std::thread([&] { world.heap.collect(); });
    while (world.mutator.block().poll == 0) std::this_thread::yield();
    const Ref list = make_bare_list(world, 20'000);
    world.mutator.poll();
    EXPECT_EQ(world.heap.statistics().pauses, 0);
    kept.set(list);
  }
  world.mutator.poll();
  other.join();
  EXPECT_EQ(world.heap.statistics().full_collections, 1);
  EXPECT_EQ(world.sum(kept.ref()), triangle(20'000));
}

}  // namespace
}  // namespace weir::test
