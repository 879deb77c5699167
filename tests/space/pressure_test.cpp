// Large objects, medium ones and pins cost about what they hold, and a full heap makes progress.
#include <gtest/gtest.h>

#include <cstring>

#include "src/gc/parts/card_finder.h"
#include "src/runtime/runtime.h"
#include "tests/heap/world.h"
#include "tests/space/resident.h"

namespace weir::test {
namespace {

class Pressure : public testing::TestWithParam<Collector> {
 protected:
  static HeapOptions options(std::uint64_t max_bytes = 32 * kMiB) {
    return {.max_bytes = max_bytes, .collector = GetParam()};
  }
};

bool is_by_page(const World& world) { return world.heap.runtime().space.is_by_page(); }

std::vector<Root> fill_with(World& world, std::uint64_t length,
                            std::size_t most = ~std::size_t{0}) {
  std::vector<Root> kept;
  while (kept.size() < most) {
    const Ref array = world.mutator.allocate_array(world.bytes, length);
    if (!array) break;
    std::memset(&array.at<char>(kArrayDataOffset), 1, length);
    kept.emplace_back(world.heap, array);
  }
  return kept;
}

Root make_scattered_pins(World& world) {
  Root table = world.make_table(600'000);
  world.heap.collect();
  for (std::uint64_t i = 0; i < 600'000; i += 2000) world.mutator.pin(world.get(table.ref(), i));
  // Each page round a pin has some neighbours that live on, and these have to move away.
  world.thin_out(table.ref(), 100);
  return table;
}

TEST_P(Pressure, ObjectsOfAnyOneSizeFillTheHeap) {
  constexpr std::uint64_t kRegionBytes = 128 * kKiB;
  for (const std::uint64_t length :
       {kRegionBytes / 3 + 8, kRegionBytes / 2, kRegionBytes, kRegionBytes * 5 / 2}) {
    World world(options());
    ASSERT_EQ(world.heap.options().region_bytes, kRegionBytes);
    const std::vector<Root> kept = fill_with(world, length);
    EXPECT_GT(kept.size() * length, 32 * kMiB * 92 / 100) << length;
    EXPECT_LE(resident_bytes(world.heap), 32 * kMiB);
    EXPECT_EQ(world.heap.verify(), std::nullopt);
  }
}

TEST_P(Pressure, TheyCostWhatTheyHoldLongBeforeTheHeapIsFull) {
  for (const std::uint64_t length : {350'000U, 600'000U}) {
    World world(options(1024 * kMiB));
    const std::vector<Root> kept = fill_with(world, length, 300);
    EXPECT_LT(resident_bytes(world.heap), 300 * length * 11 / 10) << length;
  }
}

TEST_P(Pressure, LargeObjectsStayWhereTheyAreAndLeaveRoomForALargerOne) {
  World world(options());
  std::vector<Root> kept = fill_with(world, 75'000, 250);
  for (std::size_t i = 0; i < kept.size(); ++i) {
    if (i % 16 != 0) kept[i].set(Ref());
  }
  const Ref before = kept[16].ref();
  EXPECT_TRUE(world.mutator.allocate_array(world.bytes, 30 * kMiB));
  EXPECT_EQ(kept[16].ref(), before);
}

TEST_P(Pressure, APinCostsAPage) {
  World world(options());
  const Root table = make_scattered_pins(world);
  const std::uint64_t sum = world.sum(table.ref());
  EXPECT_TRUE(world.mutator.allocate_array(world.bytes, 25 * kMiB));
  EXPECT_EQ(world.sum(table.ref()), sum);
  EXPECT_EQ(world.heap.verify(), std::nullopt);
}

TEST_P(Pressure, SievingDirtyCardsBringsBackNoDroppedPage) {
  World world(options());
  const Root table = make_scattered_pins(world);
  ASSERT_TRUE(world.mutator.allocate_array(world.bytes, 25 * kMiB));
  ASSERT_TRUE(is_by_page(world));

  detail::Runtime& runtime = world.heap.runtime();
  detail::Space& space = runtime.space;
  const std::scoped_lock guard(runtime.lock);
  space.uncommit(0);
  detail::CardSearch search{.is_sieved = true};
  space.for_each(detail::Generation::kOld, [&](detail::Region& region) {
    if (region.is_large() || region.used().is_empty()) return;
    space.cards().fill(region.used(), detail::CardTable::kDirty);
    search.parts.push_back({&region, region.used()});
  });
  const std::uint64_t before = resident_bytes(world.heap);
  detail::RememberedCards remembered(space, runtime.model);
  detail::CardFinder finder(search, space, runtime.model, remembered);
  while (finder.next()) continue;
  EXPECT_GT(finder.searched_cards() * detail::kCardBytes, 8 * kMiB);
  EXPECT_EQ(resident_bytes(world.heap), before);
}

TEST_P(Pressure, TheRestOfAPinsPageIsUsedInTheEnd) {
  HeapOptions small = options(4 * kMiB);
  small.stress.poison = true;
  World world(small);
  {
    const Root table = world.make_table(100'000);
    world.heap.collect();
    for (std::uint64_t i = 0; i < 100'000; i += 200) world.mutator.pin(world.get(table.ref(), i));
  }
  const Root list = world.make_list(125'000);
  EXPECT_EQ(world.sum(list.ref()), triangle(125'000));
  EXPECT_EQ(world.heap.verify(), std::nullopt);
}

TEST_P(Pressure, AYoungPinsNeighboursMoveAndNewObjectsGoRoundIt) {
  World world(options());
  const Root old = world.hold(0);
  world.heap.collect();
  const Root neighbour = world.hold(1);
  const Ref before = neighbour.ref();
  const Pin pin(world.mutator, world.make(2));
  world.mutator.store(old.ref(), world.left, pin.ref());
  world.heap.collect_young();
  EXPECT_NE(neighbour.ref(), before);
  EXPECT_TRUE(world.heap.is_young(pin.ref()));
  EXPECT_EQ(world.make(3).address(), pin.ref().address() + world.node.size_bytes());
  EXPECT_EQ(world.heap.verify(), std::nullopt);
  for (int i = 0; i < 15; ++i) world.heap.collect_young();
  EXPECT_FALSE(world.heap.is_young(pin.ref()));
  EXPECT_EQ(world.sum(old.ref()), 2);
}

TEST_P(Pressure, TheHeapGoesBackToWholeRegionsOnceTheWasteIsGone) {
  World world(options());
  std::vector<Root> kept = fill_with(world, 70'000);
  EXPECT_TRUE(is_by_page(world));
  kept.clear();
  world.heap.collect();
  EXPECT_FALSE(is_by_page(world));
  const Root list = world.make_list(~std::uint64_t{0});
  EXPECT_LE(resident_bytes(world.heap), 32 * kMiB);
}

TEST_P(Pressure, GarbageInTheLastHalfPercentIsCollectedYoung) {
  World world(options());
  const Root list = world.make_list(32 * kMiB * 997 / 1000 / world.node.size_bytes());
  world.make_garbage(kMiB);
  const Statistics before = world.heap.statistics();
  world.make_garbage(16 * kMiB);
  const Statistics after = world.heap.statistics();
  EXPECT_EQ(after.failed_allocations, 0);
  EXPECT_LE(after.full_collections, before.full_collections + 1);
}

// Each object lives long enough to be promoted. Gives the allocations up to the first that fails.
std::uint64_t thrash(World& world, std::uint64_t live_per_mille, std::uint64_t steps) {
  const std::uint64_t count = 4 * kMiB * live_per_mille / 1000 / (world.node.size_bytes() + 8);
  const Root table = world.make_table(count);
  for (std::uint64_t step = 0; step < steps; ++step) {
    const Ref node = world.make(step);
    if (!node) return step;
    world.mutator.store(world.mutator.element(table.ref(), step * 7919 % count), node);
  }
  return steps;
}

TEST_P(Pressure, AnOverheadLimitTurnsThrashingIntoExhaustion) {
  HeapOptions limited = options(4 * kMiB);
  World unlimited(limited);
  EXPECT_EQ(thrash(unlimited, 985, 20'000), 20'000);

  int calls = 0;
  limited.overhead_limit = 50;
  limited.on_exhaustion = [&](const Exhaustion&) { return ++calls < 0; };
  World world(limited);
  EXPECT_EQ(thrash(world, 800, 200'000), 200'000);
  world.heap.collect();
  EXPECT_LT(thrash(world, 985, 20'000), 10'000);
  EXPECT_EQ(calls, 1);
  EXPECT_TRUE(world.make(1));
}

TEST_P(Pressure, ButNotCollectionsThatOutsideMemoryCauses) {
  HeapOptions limited = options(64 * kMiB);
  limited.min_bytes = limited.max_bytes;
  limited.overhead_limit = 50;
  World world(limited);
  const Root list = world.make_list(100'000);
  const Root ring = world.make_table(100);
  for (std::uint64_t i = 0; i < 2000; ++i) {
    const Ref owner = world.make(i);
    ASSERT_TRUE(owner);
    world.mutator.store(world.mutator.element(ring.ref(), i % 100), owner);
    world.mutator.set_external_bytes(owner, 8 * kMiB);
  }
}

TEST_P(Pressure, WhatWasPretouchedStaysResident) {
  HeapOptions touched = options();
  touched.pretouch = true;
  World world(touched);
  std::vector<Root> kept = fill_with(world, 70'000, 40);
  for (const bool by_page : {true, false}) {
    world.heap.collect();
    EXPECT_EQ(is_by_page(world), by_page);
    EXPECT_EQ(resident_bytes(world.heap), 32 * kMiB);
    kept.clear();
  }
}

TEST(Surplus, LeavesTheHostItsLowAddresses) {
#if defined(WEIR_ADDRESS_SANITIZER) || defined(WEIR_THREAD_SANITIZER)
  GTEST_SKIP() << "a sanitizer has the addresses that the heap would take instead";
#endif
  const Heap heap({.refs = RefEncoding::kCompressed});
  EXPECT_GE(heap.config()->heap_base, Address(2048 * kMiB));
  EXPECT_GE(heap.config()->heap_bytes, 2 * heap.options().max_bytes);
}

TEST_P(Pressure, WithNoSurplusTheCoreIsStillUsedWhole) {
  // Compressed references reach no further.
  HeapOptions most = options(32 * (1024 * kMiB - kMiB));
  most.refs = RefEncoding::kCompressed;
  World world(most);
  ASSERT_EQ(world.heap.config()->heap_bytes, most.max_bytes);
  const std::vector<Root> kept = fill_with(world, 600'000, 100);
  EXPECT_EQ(kept.size(), 100);
  EXPECT_LT(resident_bytes(world.heap), 66'000'000);
}

INSTANTIATE_TEST_SUITE_P(Each, Pressure,
                         testing::Values(Collector::kThroughput, Collector::kLowPause));

}  // namespace
}  // namespace weir::test
