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
  Root key = hold(0);
  const Root dead_key(heap, mutator.make_ephemeron(key.value(), weak.value()));
  const Root finalized_key(heap, mutator.make_ephemeron(list.value(), weak.value()));
  std::uint64_t total = 0;
  mutator.add_finalizer(list.ref(), [&](Mutator&, Ref object) { total = sum(object); });
  heap.collect();
  list.set(Ref());
  key.set(Ref());

  expect_marked_in_steps(list_bytes);
  EXPECT_EQ(mutator.weak_get(weak.ref()), Value());
  EXPECT_EQ(mutator.ephemeron_value(dead_key.ref()), Value());
  EXPECT_EQ(mutator.ephemeron_value(finalized_key.ref()), weak.value());
  EXPECT_EQ(mutator.run_finalizers(), 1U);
  EXPECT_EQ(total, triangle(kListLength));
}

// The finalizer cuts the list in two while most of it is still unmarked.
TEST_F(Remarks, MayBeOvertakenByAFinalizer) {
  Root list = make_list(kListLength);
  mutator.add_finalizer(list.ref(), [&](Mutator&, Ref object) {
    for (std::uint64_t i = 0; i < kListLength / 2; ++i) object = get(object, left);
    list.set(get(object, left));
    mutator.store(object, left, Ref());
  });
  heap.collect();
  list.set(Ref());
  heap.start_marking();
  while (mutator.run_finalizers() == 0) cycle.run(1);
  EXPECT_TRUE(heap.is_marking());
  const std::uint64_t total = sum(list.ref());
  cycle.run();
  heap.collect_young();
  EXPECT_EQ(sum(list.ref()), total);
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

TEST(Roots, ThatAreGoneAreNotScanned) {
  World world;
  const detail::CellPool& pool = world.heap.runtime().roots.globals;
  std::vector<Root> roots;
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
