// What a program may rely on between two remarks, just as if weak processing took one pause.
#include <gtest/gtest.h>

#include <algorithm>
#include <optional>
#include <thread>
#include <vector>

#include "src/runtime/inspector.h"
#include "tests/heap/scripted_cycle.h"
#include "tests/heap/world.h"

namespace weir::test {
namespace {

class BetweenRemarks : public testing::Test, protected World {
 protected:
  static constexpr std::uint64_t kCount = 6 * detail::ClearingOrder::kBatchSuspects;

  // With so short a target, a remark takes one step.
  BetweenRemarks()
      : World({.max_bytes = 32 * kMiB,
               .collector = Collector::kLowPause,
               .workers = 1,
               .pause_target = std::chrono::microseconds(1),
               .stress = {.poison = true}}) {}

  void keep(const Root& array, std::uint64_t index, Ref object) {
    mutator.store(mutator.element(array.ref(), index), object);
  }
  // The weak reference's payload is node `index` of `payloads`.
  void watch(std::uint64_t index) {
    put(payloads, index, index);
    const Value payload = mutator.box(get(payloads.ref(), index));
    keep(weaks, index,
         mutator.make_weak(mutator.box(get(doomed.ref(), index)), queue.ref(), payload));
  }
  void watch_nodes() {
    for (std::uint64_t i = 0; i < kCount; ++i) {
      put(doomed, i, i);
      watch(i);
    }
  }
  void start() {
    heap.collect();
    doomed.set(Ref());
    heap.start_marking();
  }
  // The index of the next that is reported dead.
  std::optional<std::uint64_t> poll() {
    const Ref weak = mutator.poll_queue(queue.ref());
    if (!weak) return std::nullopt;
    return number(mutator.unbox(mutator.weak_payload(weak)));
  }
  std::uint64_t run_until_one_is_reported() {
    for (;; cycle.run(1)) {
      if (const std::optional<std::uint64_t> index = poll()) return *index;
    }
  }

  ScriptedCycle cycle{mutator};
  Root queue{heap, mutator.make_queue()};
  Root doomed{heap, mutator.allocate_array(table, kCount)};
  Root payloads{heap, mutator.allocate_array(table, kCount)};
  Root weaks{heap, mutator.allocate_array(table, kCount)};
};

// ---- Weak constants

TEST_F(BetweenRemarks, AConstantThatMovesAheadOfTheScanKeepsItsNumber) {
  put(doomed, 0, 0);
  const Root other(heap, mutator.allocate_array(bytes, kMiB));
  heap.collect();
  const auto [low, high] = std::minmax({get(doomed.ref(), 0), other.ref()},
                                       [](Ref a, Ref b) { return a.address() < b.address(); });
  struct AllDie final : WeakSweep {
    Ref survivor(Ref) const override { return {}; }
    bool is_young_only() const override { return false; }
    bool is_young(Ref) const override { return false; }
  } const fates;
  detail::WeakCells cells(heap.runtime().space);
  cells.admit();
  detail::WeakCell cell;
  detail::WeakCell next;
  const auto list = [&](detail::WeakCell& listed, Ref object) {
    cells.make_ready_for(listed, object);
    listed.value = mutator.box(object);
  };
  std::vector<std::uint32_t> numbers;
  const auto gather = [&](std::uint64_t budget) {
    cells.gather_suspects(budget, fates, [&](Ref, std::optional<std::uint32_t> given) {
      numbers.push_back(given.value());
    });
  };
  list(cell, low);
  list(next, low);
  cells.begin_scan();
  gather(1);

  // As store_weak does, and then a young collection.
  struct AllStay final : WeakSweep {
    Ref survivor(Ref object) const override { return object; }
    bool is_young_only() const override { return true; }
    bool is_young(Ref) const override { return false; }
  } const young_fates;
  list(cell, high);
  cells.sweep(detail::Extent::kYoung, young_fates);
  gather(10);
  EXPECT_EQ(numbers, (std::vector<std::uint32_t>{0, 1, 0}));

  cells.forget(cell);
  for (const std::uint32_t given : numbers) cells.clear_if_dead(given, fates);
  EXPECT_EQ(cell.value, mutator.box(high));
  cells.forget(next);
}

// ---- Trace callbacks

// Object i has one native slot, which a cleaner frees. It lies next to payload i.
class Cleaners : public BetweenRemarks {
 protected:
  static std::uint64_t& index_of(Ref object) { return object.at<std::uint64_t>(kHeaderBytes); }
  Slot slot_of(Ref object) { return {Address::of(&slots[index_of(object)]), SlotKind::kValue}; }
  Ref make_traced(std::uint64_t index) {
    const Ref object = mutator.allocate(traced);
    index_of(object) = index;
    return object;
  }
  void watch_traced(std::uint64_t count) {
    for (std::uint64_t i = 0; i < count; ++i) {
      keep(doomed, i, make_traced(i));
      watch(i);
    }
  }
  void clean() {
    while (const std::optional<std::uint64_t> index = poll()) is_freed[*index] = true;
  }
  std::uint64_t freed_count() const {
    return static_cast<std::uint64_t>(std::ranges::count(is_freed, true));
  }
  void scan_all_cards() {
    const Root young = hold(1);
    for (std::uint64_t i = 0; i < kCount && get(payloads.ref(), i); ++i)
      mutator.store(get(payloads.ref(), i), left, young.ref());
    heap.collect_young();
    EXPECT_EQ(heap.verify(), std::nullopt);
  }
  // Gives the number of steps that have reported some.
  std::uint64_t clean_throughout() {
    std::uint64_t batches = 0;
    while (heap.is_marking()) {
      const std::uint64_t before = freed_count();
      cycle.run(1);
      clean();
      batches += freed_count() != before ? 1 : 0;
      if (freed_count() != 0) scan_all_cards();
    }
    return batches;
  }
  void TearDown() override { EXPECT_EQ(calls_after_free, 0U); }

  std::vector<Value> slots{kCount};
  std::vector<bool> is_freed = std::vector<bool>(kCount);
  std::uint64_t calls_after_free = 0;
  const Type& traced = heap.define_type({.name = "Traced",
                                         .fields = {data("index"), ref("part")},
                                         .trace = [this](Ref object, SlotVisitor& visitor) {
                                           calls_after_free += is_freed[index_of(object)] ? 1 : 0;
                                           visitor.visit(slot_of(object));
                                         }});
};

TEST_F(Cleaners, MayFreeTheSlotsOfEachBatch) {
  watch_traced(kCount);
  start();
  EXPECT_EQ(clean_throughout(), 6U);
  EXPECT_EQ(freed_count(), kCount);
}

TEST_F(Cleaners, MayFreeTheSlotsOfAnOwnedObjectAndOfADeadReferrer) {
  const Field part = traced.field("part");
  Root referrers(heap, mutator.allocate_array(table, kCount));
  for (std::uint64_t i = 0; i < kCount; ++i) {
    keep(referrers, i, make_traced(i));
    put(doomed, i, i);
    const Ref owned = make_traced(i);
    mutator.store(get(doomed.ref(), i), left, owned);
    mutator.store(get(referrers.ref(), i), part, get(doomed.ref(), i));
    watch(i);
  }
  heap.collect();
  referrers.set(Ref());
  doomed.set(Ref());
  heap.start_marking();
  EXPECT_EQ(clean_throughout(), 6U);
}

TEST_F(Cleaners, MayFreeWhatAFinalizersObjectHoldsOnlyWeakly) {
  watch_traced(10);
  Root holder(heap, mutator.allocate_array(table, kCount));
  for (std::uint64_t i = 0; i < kCount; ++i)
    keep(holder, i, mutator.make_weak(mutator.box(get(doomed.ref(), i % 10))));
  mutator.add_finalizer(holder.ref(), [](Mutator&, Ref) {});
  heap.collect();
  holder.set(Ref());
  doomed.set(Ref());
  heap.start_marking();
  clean_throughout();
  EXPECT_EQ(freed_count(), 10U);
  EXPECT_EQ(mutator.run_finalizers(), 1U);
}

TEST_F(Cleaners, LeaveTheSlotsOfWhatIsRevivedToYoungCollections) {
  const Field part = traced.field("part");
  watch_traced(kCount);
  for (std::uint64_t i = 0; i < kCount; i += 2)
    mutator.store(get(doomed.ref(), i), part, get(doomed.ref(), i + 1));
  start();
  is_freed[run_until_one_is_reported()] = true;
  clean();
  std::uint64_t index = 0;
  while (is_freed[index]) index += 2;
  const Root inner(heap, get(mutator.unbox(mutator.weak_get(get(weaks.ref(), index))), part));
  const Value young = mutator.box(make(77));
  mutator.store_owned(inner.ref(), slot_of(inner.ref()), young);
  scan_all_cards();
  EXPECT_NE(slots[index + 1], young);
  clean_throughout();
  EXPECT_EQ(number(mutator.unbox(slots[index + 1])), 77U);
}

TEST_F(Cleaners, AreSafeFromAStaleAmbiguousRoot) {
  watch_traced(kCount);
  heap.collect();
  std::vector<Address> places;
  places.reserve(kCount);
  for (std::uint64_t i = 0; i < kCount; ++i) places.push_back(get(doomed.ref(), i).address());
  doomed.set(Ref());
  heap.start_marking();
  const std::uint64_t index = run_until_one_is_reported();
  is_freed[index] = true;
  const Registration stale = heap.add_ambiguous_roots("stale", Address::of(&places[index]), 8);
  heap.collect();
}

// As for lack of native memory.
TEST_F(Cleaners, AreSafeIfTheCycleIsGivenUp) {
  watch_traced(kCount);
  start();
  is_freed[run_until_one_is_reported()] = true;
  clean();
  heap.runtime().collect([&](detail::TimedPause& pause) { cycle.cycle().abandon(pause); });
  scan_all_cards();
  clean();
  EXPECT_EQ(freed_count(), kCount);
}

// ---- Heap walks

TEST_F(BetweenRemarks, AWalkShowsNothingThatHasLostItsWeakReferences) {
  watch_nodes();
  start();
  run_until_one_is_reported();
  EXPECT_EQ(count(node), kCount);
  EXPECT_FALSE(heap.is_marking());
}

TEST_F(BetweenRemarks, NorDoesADump) {
  watch_nodes();
  start();
  run_until_one_is_reported();
  const detail::Inspector inspector(heap);
  EXPECT_FALSE(heap.is_marking());
}

// Whatever is found at any step may be kept, and then nothing that it holds is finalized.
TEST_F(BetweenRemarks, AFoundObjectMayLeadToAFinalizer) {
  bool was_found = true;
  for (std::uint64_t steps = 0; was_found; ++steps) {
    Root outer = hold(1);
    put(outer, left, 2);
    mutator.add_finalizer(get(outer.ref(), left), [](Mutator&, Ref) {});
    heap.collect();
    const Address place = outer.ref().address();
    outer.set(Ref());
    heap.start_marking();
    for (std::uint64_t i = 0; i < steps && heap.is_marking(); ++i) cycle.run(1);
    outer.set(heap.find_object(place));
    was_found = static_cast<bool>(outer.ref());
    mutator.keep_alive(outer.ref());
    cycle.run();
    ASSERT_EQ(mutator.run_finalizers(), was_found ? 0U : 1U) << "after " << steps << " steps";
    ASSERT_EQ(heap.verify(), std::nullopt);
    outer.set(Ref());
    heap.collect();
    mutator.run_finalizers();
  }
}

// ---- Finalizers

TEST_F(BetweenRemarks, FinalizersOfObjectsThatDieTogetherComeTogether) {
  for (std::uint64_t i = 0; i < kCount; ++i) {
    put(doomed, i, i);
    mutator.add_finalizer(get(doomed.ref(), i), [](Mutator&, Ref) {});
  }
  start();
  std::uint64_t run_count = 0;
  for (; run_count == 0; run_count = mutator.run_finalizers()) cycle.run(1);
  EXPECT_EQ(run_count, kCount);
}

// ---- Pauses

TEST_F(BetweenRemarks, APauseDoesNotStandBackForTheLock) {
  watch_nodes();
  start();
  while (heap.is_marking()) cycle.run(1);
  detail::HeapLock& lock = heap.runtime().lock;
  std::thread waiter;
  heap.runtime().collect([&](detail::TimedPause& pause) {
    lock.take_contention();
    waiter = std::thread([&] { heap.statistics(); });
    while (!lock.was_contended()) std::this_thread::yield();
    cycle.cycle().finish(pause);
    EXPECT_TRUE(lock.was_contended());
  });
  waiter.join();
}

TEST(Assists, WakeNoWorkerWhileThereIsNothingToMark) {
  World world({.max_bytes = 32 * kMiB, .collector = Collector::kLowPause, .workers = 2});
  Mutator& mutator = world.mutator;
  ScriptedCycle scripted(mutator);
  constexpr std::uint64_t kCount = 20'000;
  Root nodes = world.make_table(kCount);
  const Root weaks(world.heap, mutator.allocate_array(world.table, kCount));
  for (std::uint64_t i = 0; i < kCount; ++i) {
    const Ref weak = mutator.make_weak(mutator.box(world.get(nodes.ref(), i)));
    mutator.store(mutator.element(weaks.ref(), i), weak);
  }
  world.heap.collect();
  nodes.set(Ref());
  world.heap.start_marking();
  while (!world.heap.step_marking(kCount)) continue;

  detail::ConcurrentCycle& cycle = scripted.cycle();
  const std::uint64_t before = cycle.marker().parallel_run_count();
  while (world.heap.is_marking())
    world.heap.runtime().collect([&](detail::TimedPause& pause) { cycle.assist(pause); });
  EXPECT_EQ(cycle.marker().parallel_run_count(), before);
}

}  // namespace
}  // namespace weir::test
