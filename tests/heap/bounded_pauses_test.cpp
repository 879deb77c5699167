// What a heap holds must not decide how much work one pause does. These count work, and not time.
#include <gtest/gtest.h>

#include <thread>

#include "tests/heap/scripted_cycle.h"
#include "tests/heap/world.h"

namespace weir::test {
namespace {

constexpr std::uint64_t kListLength = 100'000;

// With so short a target, a remark has time for one step of marking.
HeapOptions hurried() {
  return {.max_bytes = 64 * kMiB,
          .collector = Collector::kLowPause,
          .workers = 1,
          .pause_target = std::chrono::microseconds(1),
          .verify = true};
}

class Remarks : public testing::Test, public Listener, protected World {
 protected:
  Remarks() : World(hurried()) {}

  // The list has to be marked, but by no remark at one go.
  void expect_marked_in_steps(std::uint64_t list_bytes) {
    const Registration listening = heap.add_listener(*this);
    heap.start_marking();
    cycle.run();
    EXPECT_GE(cycle.marked_bytes(), list_bytes);
    EXPECT_LT(most_bytes_, list_bytes / 10);
  }

  ScriptedCycle cycle{mutator};
  const std::uint64_t list_bytes = kListLength * node.size_bytes();

 private:
  void on_phase_begin(Phase phase, Clock::time_point /*now*/) override {
    if (phase == Phase::kRemark) bytes_before_ = cycle.marked_bytes();
  }
  void on_phase_end(Phase phase, Clock::time_point /*now*/) override {
    if (phase == Phase::kRemark)
      most_bytes_ = std::max(most_bytes_, cycle.marked_bytes() - bytes_before_);
  }

  std::uint64_t bytes_before_ = 0;
  std::uint64_t most_bytes_ = 0;
};

TEST_F(Remarks, DoNotFollowAChainOfEphemerons) {
  Root held = make_list(kListLength);
  std::vector<Root> chain;
  for (int i = 0; i < 50; ++i) {
    const Root key = hold(0);
    chain.emplace_back(heap, mutator.make_ephemeron(key.value(), held.value()));
    held.set(key.value());
  }
  expect_marked_in_steps(list_bytes);
  EXPECT_EQ(sum(mutator.unbox(mutator.ephemeron_value(chain.front().ref()))),
            triangle(kListLength));
}

TEST_F(Remarks, DoNotFollowWhatAwaitsItsFinalizer) {
  Root list = make_list(kListLength);
  const Root weak(heap, mutator.make_weak(list.value()));
  std::uint64_t total = 0;
  mutator.add_finalizer(list.ref(), [&](Mutator&, Ref object) { total = sum(object); });
  heap.collect();
  list.set(Ref());

  expect_marked_in_steps(list_bytes);
  EXPECT_EQ(mutator.weak_get(weak.ref()), Value());
  EXPECT_EQ(mutator.run_finalizers(), 1U);
  EXPECT_EQ(total, triangle(kListLength));
}

TEST_F(Remarks, DoNotFollowWhatAwaitsItsFinalizerBesideUnrelatedDeadKeys) {
  Root list = make_list(kListLength);
  mutator.add_finalizer(list.ref(), [](Mutator&, Ref) {});
  Root key = hold(0);
  const Root entry(heap, mutator.make_ephemeron(key.value(), {}));
  ConstantPool pool(heap);
  const WeakConstant constant = pool.add_weak(key.ref());
  // The list leads to what the table holds, but not the other way round.
  put(list, right, 0);
  Ref interned = get(list.ref(), right);
  const Registration sweeping =
      heap.add_weak_table([&](const WeakSweep& sweep) { interned = sweep.survivor(interned); });
  heap.collect();
  list.set(Ref());
  key.set(Ref());

  expect_marked_in_steps(list_bytes);
  EXPECT_EQ(mutator.ephemeron_key(entry.ref()), Value());
  EXPECT_EQ(mutator.load_weak_constant(constant), Value());
  EXPECT_TRUE(interned);
  EXPECT_EQ(mutator.run_finalizers(), 1U);
}

TEST_F(Remarks, HoldAFinalizerUntilTheWeakSlotsBehindItAreCleared) {
  Root list = make_list(kListLength);
  Root doomed = hold(0);
  mutator.store(list, right, mutator.make_weak(doomed.value()));
  std::optional<Value> seen;
  mutator.add_finalizer(list.ref(),
                        [&](Mutator&, Ref object) { seen = mutator.weak_get(get(object, right)); });
  heap.collect();
  list.set(Ref());
  doomed.set(Ref());
  heap.start_marking();
  for (cycle.run(1); heap.is_marking(); cycle.run(1)) {
    // One that a young collection queues does not wait.
    mutator.add_finalizer(make(0), [](Mutator&, Ref) {});
    heap.collect_young();
    ASSERT_EQ(mutator.run_finalizers(), 1U);
  }
  EXPECT_EQ(mutator.run_finalizers(), 1U);
  EXPECT_EQ(seen, Value());
}

// A dead key refers to an object that has a finalizer. Once that is judged, the key must be gone.
class DeadKeys : public Remarks {
 protected:
  DeadKeys() {
    mutator.store(key, left, make_list(kListLength));
    witness.set(mutator.make_weak(key.value()));
    mutator.add_finalizer(get(key.ref(), left), [](Mutator&, Ref) {});
  }
  void expect_gone_once_judged(const std::function<bool()>& is_there) {
    heap.collect();
    key.set(Ref());
    heap.start_marking();
    // A weak load would keep it.
    const Slot referent = Mutator::field(witness.ref(), heap.weak_ref_type().field("referent"));
    while (mutator.load(referent) != Value()) cycle.run(1);
    EXPECT_FALSE(is_there());
    cycle.run();
    EXPECT_EQ(mutator.run_finalizers(), 1U);
  }

  Root key = hold(0);
  Root witness{heap};
};

TEST_F(DeadKeys, LeaveAnEphemeron) {
  const Root entry(heap, mutator.make_ephemeron(key.value(), {}));
  expect_gone_once_judged([&] { return mutator.ephemeron_key(entry.ref()) != Value(); });
}

TEST_F(DeadKeys, LeaveAWeakTable) {
  Ref entry = key.ref();
  const Registration sweeping = heap.add_weak_table([&](const WeakSweep& sweep) {
    if (entry) entry = sweep.survivor(entry);
  });
  expect_gone_once_judged([&] { return static_cast<bool>(entry); });
}

TEST_F(DeadKeys, LeaveAWeakConstant) {
  ConstantPool pool(heap);
  const WeakConstant entry = pool.add_weak(key.ref());
  expect_gone_once_judged([&] { return mutator.load_weak_constant(entry) != Value(); });
}

TEST_F(Remarks, ShareOutTraceCallbacksHoweverManyItTakes) {
  const auto slot_of = [](Ref object) {
    return Slot{object.address() + kHeaderBytes, SlotKind::kValue};
  };
  const Type& traced = heap.define_type(
      {.name = "Traced", .fields = {data("next")}, .trace = [=](Ref object, SlotVisitor& visitor) {
         visitor.visit(slot_of(object));
       }});
  Root list(heap);
  for (std::uint64_t i = 0; i < kListLength; ++i) {
    const Ref link = mutator.allocate(traced);
    mutator.store_owned(link, slot_of(link), list.value());
    list.set(link);
  }
  expect_marked_in_steps(kListLength * traced.size_bytes());
}

TEST_F(Remarks, NeedNotWaitForAStepThatScansManyWeakTables) {
  constexpr std::uint64_t kTables = 64;
  constexpr std::uint64_t kEntries = 8192;
  const Type& cache = heap.define_type({.name = "Cache", .tail = {weak_ref("item")}});
  const Root all(heap, mutator.allocate_array(table, kTables));
  for (std::uint64_t i = 0; i < kTables; ++i) {
    const Ref one = mutator.allocate_array(cache, kEntries);
    mutator.store(mutator.element(all.ref(), i), one);
  }
  const std::uint64_t table_bytes = heap.size_of(get(all.ref(), 0));
  heap.start_marking();
  for (std::uint64_t before = 0; heap.is_marking(); before = cycle.marked_bytes()) {
    cycle.run(1);
    ASSERT_LT(cycle.marked_bytes() - before, 4 * table_bytes);
  }
  EXPECT_GT(cycle.marked_bytes(), kTables * table_bytes);
}

TEST(Roots, ThatAreGoneAreNotScanned) {
  World world;
  const detail::CellPool& pool = world.heap.runtime().roots.globals;
  std::vector<Root> roots;
  roots.reserve(20'000);
  for (std::uint64_t i = 0; i < 20'000; ++i) roots.push_back(world.hold(i));
  const Root middle = std::move(roots[10'000]);
  roots.clear();
  world.heap.collect_young();
  EXPECT_EQ(pool.chunk_count(), 1U);

  for (std::uint64_t i = 0; i < 1000; ++i) roots.push_back(world.hold(i));
  world.heap.collect();
  EXPECT_EQ(pool.chunk_count(), 3U);
  EXPECT_EQ(world.number(middle.ref()), 10'000U);
  for (std::uint64_t i = 0; i < 1000; ++i) ASSERT_EQ(world.number(roots[i].ref()), i);
}

// The listener hears of the array before it is zeroed, and waits until a pause has been asked for.
TEST(LargeData, LetsAPauseInWhileItIsZeroed) {
  struct Watcher : Listener {
    bool watches_objects() const override { return true; }
    void on_allocate(Ref /*object*/, const Type& /*type*/, std::uint64_t /*size_bytes*/) override {
      if (allocated) allocated();
    }
    std::function<void()> allocated;
  } watcher;
  constexpr std::uint64_t kSizeBytes = 4 * kMiB;
  HeapOptions options = checked(32 * kMiB);
  options.young_bytes = 16 * kMiB;
  World world(options);
  const Registration listening = world.heap.add_listener(watcher);
  world.mutator.allocate_array(world.bytes, kSizeBytes);
  world.heap.collect_young();  // which poisons it

  std::jthread other;
  watcher.allocated = [&] {
    other = std::jthread([&] { world.heap.collect_young(); });
    while (world.mutator.block().poll == 0) std::this_thread::yield();
  };
  const std::uint64_t before = world.heap.statistics().young_collections;
  const Ref array = world.mutator.allocate_array(world.bytes, kSizeBytes);
  EXPECT_EQ(world.heap.statistics().young_collections, before + 1);
  const std::span content(&array.at<char>(kArrayDataOffset), kSizeBytes);
  EXPECT_TRUE(std::ranges::all_of(content, [](char byte) { return byte == 0; }));
  const Parked parked(world.mutator);
  other.join();
}

}  // namespace
}  // namespace weir::test
