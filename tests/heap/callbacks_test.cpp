// Callbacks that re-enter the heap, throw or remove themselves, and a system that refuses memory.

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <memory>
#include <optional>
#include <stdexcept>
#include <thread>

#include "tests/heap/world.h"
#include "weir/dump.h"

namespace weir::test {
namespace {

// Calls `action` once, in the middle of a heap walk.
void inside_walk(Heap& heap, const std::function<void()>& action) {
  bool is_first = true;
  heap.for_each_object([&](Ref) {
    if (std::exchange(is_first, false)) action();
  });
}

TEST(CallbacksDeathTest, AWalkMayNotAllocateOrCollect) {
  World world(stepped());
  const Root kept = world.hold(1);
  Heap& heap = world.heap;
  // The thread's buffer has room, so this would need no slow path.
  EXPECT_DEATH(inside_walk(heap, [&] { world.make(2); }), "\"main\" allocated inside a callback");
  for (const auto collect : {&Heap::collect, &Heap::collect_young, &Heap::shrink,
                             &Heap::start_marking, &Heap::finish_marking}) {
    EXPECT_DEATH(inside_walk(heap, [&] { (heap.*collect)(); }), "collected inside a callback");
  }
}

TEST(CallbacksDeathTest, AWalkMayNotUnparkOrDetach) {
  Heap heap(checked());
  std::optional<Mutator> mutator(std::in_place, heap, "main");
  mutator->allocate(heap.object_type());
  EXPECT_DEATH(inside_walk(heap, [&] { mutator.reset(); }), "\"main\" detached inside a callback");
  const Parked parked(*mutator);
  EXPECT_DEATH(inside_walk(heap, [&] { mutator->unpark(); }),
               "\"main\" unparked inside a callback");
}

TEST(Callbacks, AWalkMayNestAndThrowAndLeavesTheBufferInUse) {
  World world;
  const Ref first = world.make(1);
  inside_walk(world.heap, [&] { EXPECT_EQ(world.heap.verify(), std::nullopt); });
  EXPECT_THROW(inside_walk(world.heap, [] { throw std::range_error("enough"); }), std::range_error);
  EXPECT_NE(world.mutator.block().tlab_end, Address());
  EXPECT_EQ(world.make(2).address() - first.address(), world.node.size_bytes());
}

TEST(CallbacksDeathTest, ACollectionMayNotBeReentered) {
  std::function<void()> on_log;
  HeapOptions options = checked();
  options.log = [&](std::string_view) { on_log(); };
  World world(options);
  on_log = [&] { world.heap.verify(); };
  EXPECT_DEATH(world.make_garbage(8 * kMiB), "paused again inside a callback of a collection");

  const Registration table =
      world.heap.add_weak_table([&](const WeakSweep&) { world.heap.collect_young(); });
  EXPECT_DEATH(world.heap.collect(), "paused again inside a callback of a collection");
}

TEST(CallbacksDeathTest, AnExceptionDoesNotLeaveHalfACollection) {
  World world(stepped());
  bool throws = false;
  const auto trace = [&](Ref, SlotVisitor&) {
    if (throws) throw std::range_error("from a callback");
  };
  const Type& traced = world.heap.define_type({.name = "Traced", .trace = trace});
  const Root kept(world.heap, world.mutator.allocate(traced));
  const auto catching = [&](const std::function<void()>& action) {
    throws = true;
    EXPECT_THROW(action(), std::range_error);
  };
  EXPECT_DEATH(catching([&] { world.heap.collect(); }), "an exception left the collector");
  EXPECT_DEATH(catching([&] { world.heap.collect_young(); }), "an exception left the collector");
  world.heap.start_marking();
  EXPECT_DEATH(catching([&] { world.heap.step_marking(99); }), "an exception left the collector");
}

TEST(Callbacks, AListenerMayRemoveItselfAndOthers) {
  struct Counter final : Listener {
    void on_pause(const PauseInfo&) override {
      ++pauses;
      for (Registration* registration : removes) registration->reset();
    }
    int pauses = 0;
    std::vector<Registration*> removes;
  };
  World world;
  Counter first;
  Counter second;
  Counter third;
  Registration of_first = world.heap.add_listener(first);
  Registration of_second = world.heap.add_listener(second);
  const Registration of_third = world.heap.add_listener(third);
  first.removes = {&of_first, &of_second};
  world.heap.collect();
  world.heap.collect();
  EXPECT_EQ(first.pauses, 1);
  EXPECT_EQ(second.pauses, 0);
  EXPECT_EQ(third.pauses, 2);
}

TEST(Callbacks, ADumpOnExhaustionMayBeDestroyedWhileItRuns) {
  World world;
  const std::filesystem::path file =
      testing::TempDir() + "weir-exhausted-" + std::to_string(getpid());
  auto captured = std::make_shared<int>();
  const std::weak_ptr<int> watch = captured;
  std::optional<DumpOnExhaustion> hook;
  bool outlived_hook = false;
  hook.emplace(world.heap, file, DumpOptions(),
               [&, captured = std::move(captured)](const DumpRequest&) {
                 hook.reset();
                 outlived_hook = !watch.expired();
               });
  EXPECT_FALSE(world.mutator.allocate_array(world.bytes, 8 * kMiB));
  EXPECT_TRUE(outlived_hook);
  EXPECT_TRUE(watch.expired());
  EXPECT_TRUE(std::filesystem::remove(file));
}

TEST(AddressSpaceDeathTest, MarkingRunsWithLittleOfItLeft) {
#if defined(WEIR_ADDRESS_SANITIZER) || defined(WEIR_THREAD_SANITIZER)
  GTEST_SKIP() << "sanitizers need address space of their own";
#endif
  const auto run = [] {
    HeapOptions options = checked();
    options.collector = Collector::kLowPause;
    World world(options);
    std::uint64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const rlim_t limit = pages * static_cast<std::uint64_t>(getpagesize()) + 96 * kMiB;
    const rlimit limits{limit, limit};
    if (setrlimit(RLIMIT_AS, &limits) != 0) _exit(1);

    alarm(120);
    world.run_background_marking();
    _exit(0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace weir::test
