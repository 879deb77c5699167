// Words that may be references, in named ranges, and the query from address to object.
#include <map>

#include "tests/heap/ambiguous_fixture.h"
#include "tests/heap/scripted_cycle.h"

namespace weir::test {
namespace {

INSTANTIATE_TEST_SUITE_P(, Ambiguous, ::testing::ValuesIn(ambiguous_setups()),
                         [](const auto& setup) { return setup_name(setup.param); });

// ---- Named ranges

TEST_P(Ambiguous, ABarePointerHoldsFromTheStartToOnePastTheEnd) {
  for (const std::uint64_t offset : {0U, 1U, 8U, 13U}) {
    expect_held_by([&](RangeWorld&, Ref node) { return node.address().bits() + offset; });
    expect_held_by([&](RangeWorld& world, Ref node) { return world.end_of(node).bits() - offset; });
  }
}

TEST_P(Ambiguous, AnEncodedPointerHoldsAtEachWord) {
  expect_held_by([](RangeWorld& world, Ref node) { return world.encoded(node.address()); });
  expect_held_by([](RangeWorld& world, Ref node) { return world.encoded(node.address() + 8); });
  expect_held_by([](RangeWorld& world, Ref node) { return world.encoded(world.end_of(node) - 8); });
}

TEST_P(Ambiguous, AnEncodedPointerHoldsOnePastTheEnd) {
  expect_held_by([](RangeWorld& world, Ref node) { return world.encoded(world.end_of(node)); });
}

TEST_P(Ambiguous, APointerJustOutsideHoldsNothing) {
  RangeWorld world(GetParam());
  world.make(0);
  const Watch missed(world.heap, world.make(1));
  world.words = {missed.ref().address().bits() - 1, world.end_of(missed.ref()).bits() + 8};
  world.heap.collect_young();
  EXPECT_TRUE(missed.is_dead());
}

TEST_P(Ambiguous, NeighboursMoveOrDie) {
  RangeWorld world(moving());
  const Watch dead_before(world.heap, world.make(1));
  const Watch held(world.heap, world.make(2));
  const Root root = world.hold(3);
  const Watch live_after(world.heap, root.ref());
  ASSERT_EQ(world.end_of(dead_before.ref()), held.ref().address());
  ASSERT_EQ(world.end_of(held.ref()), root.ref().address());
  world.words[0] = held.ref().address().bits() + 8;

  world.heap.collect_young();
  EXPECT_TRUE(dead_before.is_dead());
  EXPECT_TRUE(held.is_in_place());
  EXPECT_TRUE(live_after.has_moved());
  EXPECT_EQ(world.number(root.ref()), 3);
}

TEST_P(Ambiguous, AnObjectMovesAgainOnceTheWordIsGone) {
  RangeWorld world(moving());
  const Root root = world.hold(1);
  const Watch watch(world.heap, root.ref());
  world.words[0] = root.ref().address().bits();
  world.collect_all_ways();
  EXPECT_TRUE(watch.is_in_place());
  world.range = {};
  world.heap.collect();
  EXPECT_TRUE(watch.has_moved());
}

TEST_P(Ambiguous, LargeAndNonMovingObjectsAreHeldFromAnywhereInThem) {
  RangeWorld world(GetParam());
  const std::uint64_t region_bytes = world.heap.options().region_bytes;
  std::vector<Watch> held;
  const auto hold = [&](Ref object, std::uint64_t offset) {
    world.words[held.size()] = object.address().bits() + offset;
    held.emplace_back(world.heap, object);
  };
  hold(world.mutator.allocate_array(world.bytes, 3 * region_bytes), 2 * region_bytes + 5);
  // One past its end is the start of another region.
  hold(world.mutator.allocate_array(world.bytes, region_bytes - kArrayDataOffset), region_bytes);
  hold(world.mutator.allocate_non_moving(world.node), 12);
  const Ref child = world.make(7);
  world.mutator.store(held.back().ref(), world.left, child);

  world.collect_all_ways();
  for (const Watch& watch : held) ASSERT_TRUE(watch.is_in_place());
  EXPECT_EQ(world.sum(held.back().ref()), 7);
  world.words = {};
  world.heap.collect();
  for (const Watch& watch : held) EXPECT_TRUE(watch.is_dead());
}

TEST_P(Ambiguous, AWordKeepsWeakReferencesAndFinalizersWaiting) {
  RangeWorld world(GetParam());
  const Ref node = world.make(1);
  world.words[0] = node.address().bits();
  const Root weak(world.heap, world.mutator.make_weak(world.mutator.codec().box(node)));
  world.mutator.add_finalizer(node, [](Mutator&, Ref) {});
  world.collect_all_ways();
  EXPECT_EQ(world.mutator.weak_get(weak.ref()), world.mutator.codec().box(node));
  EXPECT_EQ(world.mutator.run_finalizers(), 0);
  world.words[0] = 0;
  world.heap.collect();
  EXPECT_EQ(world.mutator.weak_get(weak.ref()), Value());
  EXPECT_EQ(world.mutator.run_finalizers(), 1);
}

TEST_P(Ambiguous, AWordIntoAFreedObjectBringsNothingBack) {
  for (const bool is_old : {false, true}) {
    // The neighbour keeps the region, and without poison the dead node's bytes stay there.
    HeapOptions options = GetParam();
    options.stress.poison = false;
    RangeWorld world(options);
    const Ref child = world.make(2);
    const Ref dead = world.make(1);
    world.mutator.store(dead, world.left, child);
    world.make(0);
    world.words[0] = world.make(7).address().bits() + 8;
    if (is_old) {
      world.words[1] = dead.address().bits() + 8;
      world.heap.collect_young();
      world.words[1] = 0;
    }
    is_old ? world.heap.collect() : world.heap.collect_young();

    world.words[1] = dead.address().bits() + 8;
    EXPECT_FALSE(world.heap.find_object(dead.address()));
    world.collect_all_ways();
    EXPECT_EQ(world.count(world.node), 1);
  }
}

TEST_P(Ambiguous, StatisticsCountEachHeldObjectOnce) {
  RangeWorld world(GetParam());
  const auto counts = [&] {
    const Statistics statistics = world.heap.statistics();
    return std::pair(statistics.ambiguous_objects, statistics.ambiguous_bytes);
  };
  const Ref node = world.make(1);
  const Ref array = world.mutator.allocate_array(world.bytes, 1000);
  const Pin not_counted(world.mutator, world.make(2));
  world.words = {node.address().bits() + 8, node.address().bits() + 16,
                 array.address().bits() + 99};
  const Registration twice =
      world.heap.add_ambiguous_roots("again", Address::of(&world.words), sizeof world.words);
  const std::pair both(std::uint64_t{2}, world.heap.size_of(node) + world.heap.size_of(array));
  const std::pair<std::uint64_t, std::uint64_t> none;

  world.heap.collect_young();
  EXPECT_EQ(counts(), both);
  world.make(3);
  world.heap.collect_young();
  EXPECT_EQ(counts(), none) << "a young collection could not have freed them";
  world.heap.collect();
  EXPECT_EQ(counts(), both);
  world.words = {};
  world.heap.collect();
  EXPECT_EQ(counts(), none);
}

TEST(AmbiguousStatistics, AYoungCollectionOfNothingCountsNothing) {
  RangeWorld world;
  world.words[0] = world.make(1).address().bits();
  world.heap.collect();
  ASSERT_EQ(world.heap.statistics().ambiguous_objects, 1);
  world.heap.collect_young();
  EXPECT_EQ(world.heap.statistics().ambiguous_objects, 0);
}

TEST(AmbiguousRange, ACompressedReferenceCountsInEitherHalfOfAWord) {
  HeapOptions options = checked();
  options.refs = RefEncoding::kCompressed;
  RangeWorld world(options);
  const Watch low(world.heap, world.make(1));
  const Watch missed(world.heap, world.make(0));
  world.make(0);
  const Watch high(world.heap, world.make(2));
  world.words[0] = world.encoded(high.ref().address()) << 32 | world.encoded(low.ref().address());
  world.collect_all_ways();
  EXPECT_TRUE(low.is_in_place());
  EXPECT_TRUE(high.is_in_place());
  EXPECT_TRUE(missed.is_dead());
}

TEST(AmbiguousRange, OnlyTheAlignedWordsThatLieWhollyInItCount) {
  World world;
  std::array<Address, 3> words;
  std::vector<Watch> nodes;
  for (Address& word : words)
    word = nodes.emplace_back(world.heap, world.make(1)).ref().address() + 8;
  const Registration range =
      world.heap.add_ambiguous_roots("odd", Address::of(&words) + 1, sizeof words - 2);
  world.heap.collect_young();
  EXPECT_TRUE(nodes[0].is_dead());
  EXPECT_TRUE(nodes[1].is_in_place());
  EXPECT_TRUE(nodes[2].is_dead());
}

// Regions from before the first range have no anchors, and later ones do.
TEST(AmbiguousRange, FindsYoungObjectsFromBeforeAndAfterItWasAdded) {
  HeapOptions options = checked(32 * kMiB);
  options.region_bytes = 256 * kKiB;
  options.young_bytes = 4 * kMiB;
  options.tenure_age = 3;
  World world(options);
  std::vector<Address> words(600);
  std::vector<Watch> nodes;
  Registration range;
  for (std::uint64_t i = 0; i < words.size(); ++i) {
    if (i == 100) {
      range = world.heap.add_ambiguous_roots("late", Address::of(words.data()), 8 * words.size());
    }
    if (i >= 200 && i % 50 == 0) world.heap.collect_young();
    world.mutator.allocate_array(world.bytes, i * 7919 % 20'000);
    words[i] = nodes.emplace_back(world.heap, world.make(i)).ref().address() + i % 32;
  }
  world.heap.collect_young();
  for (std::uint64_t i = 0; i < nodes.size(); ++i) {
    ASSERT_TRUE(nodes[i].is_in_place()) << i;
    EXPECT_EQ(world.number(nodes[i].ref()), i);
  }
}

TEST(AmbiguousRange, BadOnesAreRefused) {
  World world;
  const auto error_for = [&](Address begin, std::uint64_t size_bytes) {
    return error_of([&] { std::ignore = world.heap.add_ambiguous_roots("r", begin, size_bytes); });
  };
  const Address local = Address::of(&world);
  const Address heap_begin = world.heap.runtime().space.range().begin;
  EXPECT_EQ(error_for({}, 8), "roots \"r\": the range is null, or wraps round");
  EXPECT_EQ(error_for(local, UINT64_MAX), "roots \"r\": the range is null, or wraps round");
  EXPECT_EQ(error_for(world.make(1).address(), 8), "roots \"r\": they lie inside the heap");
  EXPECT_EQ(error_for(heap_begin - 8, 9), "roots \"r\": they lie inside the heap");
  EXPECT_EQ(error_for(heap_begin - 8, 8), "no error");

  const Registration empty = world.heap.add_ambiguous_roots("empty", {}, 0);
  world.heap.collect();
  EXPECT_EQ(world.count(world.node), 0);
}

TEST(AmbiguousRange, MustNotOutliveItsHeap) {
  const auto misuse = [] {
    Registration range;
    World world;
    range = world.heap.add_ambiguous_roots("range", Address::of(&range), 8);
  };
  EXPECT_DEATH(misuse(), "destroyed before a Root, ConstantPool, Stack or Registration");
}

// ---- Marking

TEST(AmbiguousWord, TakesAnObjectFromASlotDuringMarking) {
  RangeWorld world(stepped());
  const Root holder = world.hold(1);
  world.put(holder, world.left, 7);
  world.heap.start_marking();
  const Watch taken(world.heap, world.get(holder.ref(), world.left));
  world.words[0] = taken.ref().address().bits();
  world.mutator.store(holder.ref(), world.left, Ref());
  world.heap.finish_marking();
  world.collect_all_ways();
  ASSERT_TRUE(taken.is_in_place());
  EXPECT_EQ(world.number(taken.ref()), 7);
}

// The words appear after the remark, and so many steps of the sweep.
void point_at_the_dead(std::uint64_t sweep_steps, const std::function<void(RangeWorld&)>& collect,
                       bool& has_swept) {
  HeapOptions options = checked();
  options.collector = Collector::kLowPause;
  options.stress.always_move = true;
  RangeWorld world(options);
  ScriptedCycle cycle(world.mutator);
  const Root survivor = world.hold(7);
  Root large(world.heap, world.mutator.allocate_array(world.table, options.max_bytes / 64));
  Root small = world.make_list(3);
  Root fixed(world.heap, world.mutator.allocate_non_moving(world.node));
  world.put(large, 0, 1);
  world.put(fixed, world.left, 1);
  world.heap.collect_young();

  std::vector<Address> graves;
  for (Root* root : {&large, &small, &fixed}) {
    graves.push_back(root->ref().address() + 8);
    root->set(Value());
  }
  world.heap.start_marking();
  while (world.heap.is_marking()) cycle.run(1);
  ASSERT_EQ(world.heap.statistics().concurrent_cycles, 1);
  cycle.run(sweep_steps);
  auto& collector = dynamic_cast<detail::LowPauseCollector&>(*world.heap.runtime().collector);
  has_swept = !collector.cycle().is_active();

  for (std::size_t i = 0; i < graves.size(); ++i) {
    world.words[i] = graves[i].bits();
    EXPECT_FALSE(world.heap.find_object(graves[i]));
  }
  collect(world);
  cycle.run();
  world.heap.collect();
  EXPECT_EQ(world.count(world.node), 1);
  EXPECT_EQ(world.count(world.table), 0);
  EXPECT_EQ(world.number(survivor.ref()), 7);
}

TEST(AmbiguousWord, IntoTheDeadBetweenRemarkAndSweepBringsNothingBack) {
  std::uint64_t steps = 0;
  for (bool has_swept = false; !has_swept && !HasFailure(); ++steps) {
    point_at_the_dead(steps, [](RangeWorld& world) { world.heap.collect_young(); }, has_swept);
    point_at_the_dead(steps, [](RangeWorld& world) { world.heap.start_marking(); }, has_swept);
    point_at_the_dead(steps, [](RangeWorld& world) { world.heap.collect(); }, has_swept);
  }
  EXPECT_GT(steps, 3);
}

// ---- From an address to its object

TEST_P(Ambiguous, FindObjectAgreesWithAWalkOfTheHeap) {
  HeapOptions options = GetParam();
  options.tenure_age = 1;
  RangeWorld world(options);
  const std::uint64_t region_bytes = world.heap.options().region_bytes;
  const Root table(world.heap, world.mutator.allocate_array(world.table, 90));
  // Old objects, survivors and new ones, with holes among them.
  for (std::uint64_t i = 0; i < 90; ++i) {
    if (i == 30 || i == 60) world.heap.collect_young();
    const std::uint64_t length = i % 30 == 7 ? 3 * region_bytes / 2 : i * 331 % 3000;
    const Ref array = i % 10 == 3 ? world.mutator.allocate_non_moving(world.bytes, length)
                                  : world.mutator.allocate_array(world.bytes, length);
    if (i % 4 != 0) world.mutator.store(world.mutator.element(table.ref(), i), array);
    if (i % 30 == 10) world.words[i / 30] = array.address().bits();
  }

  std::map<Address, Ref> by_end;
  world.heap.for_each_object([&](Ref object) { by_end[world.end_of(object)] = object; });
  const auto check = [&](Address address) {
    const auto next = by_end.upper_bound(address);
    const bool is_inside = next != by_end.end() && next->second.address() <= address;
    EXPECT_EQ(world.heap.find_object(address), is_inside ? next->second : Ref());
  };
  ASSERT_GT(by_end.size(), 70);
  for (const auto& [end, object] : by_end) {
    const Address begin = object.address();
    for (const Address address : {begin - 1, begin, begin + (end - begin) / 2, end - 1, end})
      check(address);
  }
  const detail::Span range = world.heap.runtime().space.range();
  for (Address at = range.begin; at <= range.end; at += region_bytes / 2) check(at);
  for (const Address address :
       {Address(), Address(1), Address(UINT64_MAX), range.begin - 1, Address::of(&world)}) {
    check(address);
  }

  // The rest of the buffer is still as allocation expects it.
  const Ref fresh = world.mutator.allocate(world.node);
  EXPECT_EQ(world.sum(fresh), 0);
  EXPECT_EQ(world.heap.find_object(fresh.address() + 9), fresh);
}

TEST(FindObject, ADeadObjectThatIsKeptAliveSurvivesTheMarking) {
  World world(stepped());
  Root list = world.make_list(5);
  world.heap.collect_young();
  const Address place = list.ref().address();
  list.set(Value());
  world.heap.start_marking();
  list.set(world.heap.find_object(place + 8));
  ASSERT_TRUE(list.ref());
  world.mutator.keep_alive(list.ref());
  world.heap.finish_marking();
  EXPECT_EQ(world.count(world.node), 5);
  EXPECT_EQ(world.sum(list.ref()), triangle(5));
}

}  // namespace
}  // namespace weir::test
