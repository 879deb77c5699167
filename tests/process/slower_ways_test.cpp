// What each of the collector's lists does instead when it gets no native memory.
#include <gtest/gtest.h>

#include "tests/heap/scripted_cycle.h"
#include "tests/heap/world.h"
#include "tests/support/failing_new.h"

namespace weir::test {
namespace {

using test_support::FailingNew;

class SlowerWay : public testing::Test, protected World {
 protected:
  explicit SlowerWay(const HeapOptions& options = stepped()) : World(options) {}
  void TearDown() override { EXPECT_EQ(heap.verify(), std::nullopt); }

  static void without_memory(const auto& action) {
    bool has_failed = false;
    {
      const FailingNew failing(0, FailingNew::Mode::kForGood);
      action();
      has_failed = failing.has_failed();
    }
    EXPECT_TRUE(has_failed);
  }
};

TEST_F(SlowerWay, AWeakReferenceIsStrongForOneCollection) {
  for (const auto collect : {&Heap::collect_young, &Heap::collect}) {
    const Root weak(heap, mutator.make_weak(mutator.box(make(7))));
    without_memory([&] { (heap.*collect)(); });
    const Ref referent = mutator.unbox(mutator.weak_get(weak.ref()));
    ASSERT_TRUE(referent);
    EXPECT_EQ(number(referent), 7);
    heap.collect();
    EXPECT_EQ(mutator.weak_get(weak.ref()), Value());
  }
}

// Some of these failures lose the log of what was reached, and no other list.
TEST_F(SlowerWay, EphemeronsAreSearchedForTheirKeys) {
  constexpr std::uint64_t kLinks = 20;
  const Root chain(heap, mutator.allocate_array(table, kLinks));
  const Root first = hold(0);
  Root key(heap, first.value());
  for (std::uint64_t i = 0; i < kLinks; ++i) {
    const Root value = hold(i + 1);
    const Ref link = mutator.make_ephemeron(key.value(), value.value());
    mutator.store(mutator.element(chain.ref(), i * 7 % kLinks), link);
    key.set(value.value());
  }
  key.set(Ref());

  std::uint64_t index = 0;
  for (bool has_failed = true; has_failed; ++index) {
    {
      const FailingNew failing(index, FailingNew::Mode::kOnce);
      heap.collect();
      has_failed = failing.has_failed();
    }
    ASSERT_EQ(count(node), kLinks + 1) << index;
  }
  EXPECT_GT(index, kLinks);
}

TEST_F(SlowerWay, IsNotNeededToQueueFinalizers) {
  constexpr std::uint64_t kCount = 200;
  std::uint64_t total = 0;
  for (std::uint64_t i = 1; i <= kCount; ++i)
    mutator.add_finalizer(make(i), [&](Mutator&, Ref dying) { total += number(dying); });
  {
    const FailingNew failing(0, FailingNew::Mode::kForGood);
    heap.collect_young();
  }
  EXPECT_EQ(mutator.run_finalizers(), kCount);
  EXPECT_EQ(total, triangle(kCount));
}

// More than one batch, so the cycle has to put them in order.
TEST_F(SlowerWay, ACycleThatCannotOrderItsWeakSlotsKeepsThemOrClearsThemAtOnce) {
  constexpr std::uint64_t kCount = detail::ClearingOrder::kBatchSuspects / 2 + 50;
  ScriptedCycle cycle(mutator);
  const Root holders(heap, mutator.allocate_array(table, 2 * kCount));
  std::uint64_t index = 0;
  for (bool has_failed = true; has_failed; ++index) {
    std::optional<Root> keys = make_table(kCount);
    for (std::uint64_t i = 0; i < kCount; ++i) {
      const Ref weak = mutator.make_weak(mutator.box(get(keys->ref(), i)));
      mutator.store(mutator.element(holders.ref(), 2 * i), weak);
      const Root value = hold(i);
      const Ref entry = mutator.make_ephemeron(mutator.box(get(keys->ref(), i)), value.value());
      mutator.store(mutator.element(holders.ref(), 2 * i + 1), entry);
      if (i % 2 == 0) mutator.add_finalizer(get(keys->ref(), i), [](Mutator&, Ref) {});
    }
    heap.collect();
    keys.reset();
    heap.start_marking();
    {
      const FailingNew failing(index, FailingNew::Mode::kOnce);
      cycle.run();
      has_failed = failing.has_failed();
    }
    ASSERT_EQ(heap.verify(), std::nullopt) << index;
    // No key that lives on as if nothing had happened has lost its entry.
    for (std::uint64_t i = 0; i < kCount; ++i) {
      if (mutator.weak_get(get(holders.ref(), 2 * i)) == Value()) continue;
      ASSERT_NE(mutator.ephemeron_value(get(holders.ref(), 2 * i + 1)), Value()) << index;
    }
    heap.collect();
    ASSERT_EQ(mutator.run_finalizers(), (kCount + 1) / 2) << index;
  }
  EXPECT_GT(index, 10U);
}

TEST_F(SlowerWay, OutsideMemoryFollowsItsOwners) {
  constexpr std::uint64_t kCount = 100;
  std::optional<Root> garbage = make_list(100);
  const Root owners = make_table(kCount);
  for (std::uint64_t i = 0; i < kCount; ++i) mutator.set_external_bytes(get(owners.ref(), i), 10);
  without_memory([&] { heap.collect_young(); });
  garbage.reset();
  thin_out(owners.ref(), 2);
  without_memory([&] { heap.collect(); });
  EXPECT_EQ(heap.statistics().external_bytes, kCount / 2 * 10);
  for (std::uint64_t i = 0; i < kCount; i += 2) mutator.set_external_bytes(get(owners.ref(), i), 0);
  EXPECT_EQ(heap.statistics().external_bytes, 0);
}

TEST_F(SlowerWay, AFullCollectionThatCannotListReportedRootsMovesNothing) {
  const Root nodes = make_table(500);
  heap.collect();
  Value reported = mutator.load(mutator.element(nodes.ref(), 499));
  const Registration roots = heap.add_roots("reported", {Address::of(&reported), SlotKind::kValue});
  thin_out(nodes.ref(), 500);
  const Value before = reported;
  without_memory([&] { heap.collect(); });
  EXPECT_EQ(reported, before);
  EXPECT_EQ(count(node), 2);
  heap.shrink();
  EXPECT_NE(reported, before);
  EXPECT_EQ(number(mutator.unbox(reported)), 500);
}

TEST_F(SlowerWay, AHoleThatCannotBeListedIsFoundByTheNextCollection) {
  Ref first;
  without_memory([&] { first = mutator.allocate_non_moving(node); });
  const Root kept(heap, first);
  const auto is_beside_first = [&] {
    const std::uint64_t differing =
        mutator.allocate_non_moving(node).address().bits() ^ first.address().bits();
    return differing < heap.options().region_bytes;
  };
  EXPECT_FALSE(is_beside_first());
  heap.collect();
  EXPECT_TRUE(is_beside_first());
}

TEST_F(SlowerWay, AMarkingThatLosesSatbEntriesEndsInAFullCollection) {
  const Root nodes = make_table(100);
  heap.start_marking();
  const Root moved(heap, mutator.exchange(mutator.element(nodes.ref(), 9), Value()));
  without_memory([&] { heap.finish_marking(); });
  EXPECT_EQ(heap.statistics().concurrent_cycles, 0);
  EXPECT_EQ(heap.statistics().full_collections, 1);
  EXPECT_EQ(number(moved.ref()), 10);
  heap.start_marking();
  heap.finish_marking();
  EXPECT_EQ(heap.statistics().concurrent_cycles, 1);
}

TEST_F(SlowerWay, ACycleAndItsMixedPauseNeedNoMemory) {
  const Root nodes = make_table(5000);
  heap.collect();
  thin_out(nodes.ref(), 10);
  const std::uint64_t total = sum(nodes.ref());
  const auto cycle = [&] {
    heap.start_marking();
    heap.finish_marking();
    heap.collect_young();
  };
  without_memory(cycle);
  EXPECT_EQ(heap.statistics().concurrent_cycles, 1);
  EXPECT_EQ(heap.statistics().mixed_collections, 1);
  EXPECT_EQ(sum(nodes.ref()), total);
}

class SlowerWayInBackground : public SlowerWay {
 protected:
  SlowerWayInBackground() : SlowerWay(options()) {}

  static HeapOptions options() {
    HeapOptions options = stepped();
    options.manual_marking = false;
    return options;
  }

  Value owned;  // by an object that outlasts the test's body
};

TEST_F(SlowerWayInBackground, AMarkingThatLosesATraceCallbackIsAbandoned) {
  ScriptedCycle cycle(mutator);
  owned = mutator.box(make(7));
  const Slot slot{Address::of(&owned), SlotKind::kValue};
  const Type& traced = heap.define_type(
      {.name = "Traced", .trace = [slot](Ref, SlotVisitor& visitor) { visitor.visit(slot); }});
  const Root owner(heap, mutator.allocate(traced));
  // More than the list has room for at first.
  const Type& idle = heap.define_type({.name = "Idle", .trace = [](Ref, SlotVisitor&) {}});
  std::vector<Root> others;
  while (others.size() < 1000) others.emplace_back(heap, mutator.allocate(idle));
  heap.start_marking();
  without_memory([&] { cycle.run(); });
  EXPECT_FALSE(heap.is_marking());
  EXPECT_EQ(heap.statistics().concurrent_cycles, 0);
  heap.start_marking();
  cycle.run();
  EXPECT_EQ(heap.statistics().concurrent_cycles, 1);
  EXPECT_EQ(number(mutator.unbox(owned)), 7);
}

}  // namespace
}  // namespace weir::test
