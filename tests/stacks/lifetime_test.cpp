// When a stack and what it holds die, and what it costs until then.
#include <sys/wait.h>
#include <unistd.h>

#include <deque>

#include "tests/dump/support.h"
#include "tests/stacks/fiber.h"
#include "tests/support/failing_new.h"
#include "weir/dump.h"

namespace weir::test {
namespace {

HeapOptions options_under(Collector collector) {
  HeapOptions options = moving_heap_options({});
  options.collector = collector;
  options.barrier.reset();
  options.manual_marking = collector == Collector::kLowPause;
  return options;
}

// The fibers lend their memory to objects, so they end after the heap.
struct Lenders {
  std::deque<Fiber> fibers;
  int released = 0;
};

class Stacks : public Lenders, public CellHeap {
 public:
  using CellHeap::CellHeap;

  // The object of a stack that is suspended with a handle to `held`.
  Ref suspend_with(Ref held, const std::function<void(Handle)>& on_resume = {}) {
    const Root root(heap, held);
    Fiber& fiber = fibers.emplace_back(
        mutator,
        [&root, on_resume](Fiber& self) {
          HandleScope scope(self.mutator());
          const Handle handle = scope.hold(root.ref());
          for (;;) {
            self.yield();
            on_resume(handle);
          }
        },
        Means::kTransfer, StackOptions{.name = "worker", .on_release = [this] { ++released; }});
    fiber.resume(mutator);
    return fiber.give_to_object(mutator);
  }
  Root watch(const Root& object) { return {heap, mutator.make_weak(object.value())}; }
  bool is_alive(const Root& weak) { return mutator.weak_get(weak.ref()) != Value(); }
};

class StackLifetime : public testing::TestWithParam<Collector>, public Stacks {
 public:
  StackLifetime() : Stacks(options_under(GetParam())) {}
};
INSTANTIATE_TEST_SUITE_P(, StackLifetime,
                         testing::Values(Collector::kThroughput, Collector::kLowPause));

TEST_P(StackLifetime, AStackThatTheEmbedderOwnsKeepsWhatItHoldsUntilItIsDestroyed) {
  Root object(heap, make_cell(1));
  const Root weak = watch(object);
  const Fiber::Body hold = [&](Fiber& self) {
    ShadowFrame<1> frame(mutator);
    frame[0].set(object.ref());
    self.yield();
  };
  fibers.emplace_back(mutator, hold, Means::kTransfer,
                      StackOptions{.on_release = [this] { ++released; }});
  fibers.back().resume(mutator);
  object.set(Value());
  heap.collect();
  EXPECT_TRUE(is_alive(weak));
  fibers.clear();
  EXPECT_EQ(released, 1);
  heap.collect();
  EXPECT_FALSE(is_alive(weak));
}

TEST_P(StackLifetime, OneThatOnlyItselfReachesDiesYoungOrOld) {
  for (const bool is_old : {false, true}) {
    Root held(heap, make_cell(1));
    const Root weak = watch(held);
    if (is_old) heap.collect();
    const Ref object = suspend_with(held.ref());
    mutator.store(held.ref(), next, object);
    is_old ? heap.collect() : heap.collect_young();
    EXPECT_TRUE(is_alive(weak));
    EXPECT_EQ(&stack_of(mutator, mutator.load_ref(held.ref(), next)), &fibers.back().stack());
    EXPECT_EQ(released, 0);

    held.set(Value());
    is_old || !heap.is_young(mutator.codec().unbox(mutator.weak_get(weak.ref())))
        ? heap.collect()
        : heap.collect_young();
    EXPECT_FALSE(is_alive(weak));
    EXPECT_EQ(std::exchange(released, 0), 1);
  }
}

TEST_P(StackLifetime, ARunningOneIsARootThoughNothingRefersToItsObject) {
  suspend_with(make_cell(5), [&](Handle handle) {
    heap.collect_young();
    heap.collect();
    EXPECT_EQ(released, 0);
    EXPECT_EQ(number_of(handle.ref()), 5U);
  });
  fibers.back().resume(mutator);
  heap.collect();
  EXPECT_EQ(released, 1);
}

TEST_P(StackLifetime, RestartDropsWhatItHeld) {
  Root held(heap, make_cell(1));
  const Root weak = watch(held);
  const Root object(heap, suspend_with(held.ref()));
  held.set(Value());
  stack_of(mutator, object.ref()).restart(mutator);
  heap.collect();
  EXPECT_FALSE(is_alive(weak));
  EXPECT_EQ(released, 0);
}

TEST_P(StackLifetime, TheEndOfTheHeapReleasesTheRest) {
  int count = 0;
  {
    CellHeap world(options_under(GetParam()));
    const Root object(
        world.heap, make_stack_object(world.mutator,
                                      make_stack(world.mutator, {.on_release = [&] { ++count; }})));
    world.heap.collect();
    EXPECT_EQ(count, 0);
  }
  EXPECT_EQ(count, 1);
}

TEST_P(StackLifetime, TheMemoryOfAbandonedOnesBringsCollectionsForward) {
  CellHeap world({.collector = GetParam()});
  std::vector<std::byte> shared(1 << 20);  // nothing runs on it
  int live = 0;
  int most = 0;
  for (int i = 0; i < 3000; ++i) {
    make_stack_object(world.mutator,
                      make_stack(world.mutator, {.memory = shared, .on_release = [&] { --live; }}));
    most = std::max(most, ++live);
  }
  EXPECT_LT(most, 300);
  world.heap.collect();
  EXPECT_EQ(live, 0);
}

TEST_P(StackLifetime, AYoungCollectionSkipsOneThatHoldsOnlyOldObjects) {
  CellHeap world({.collector = GetParam()});
  Value slot;
  int scans = 0;
  const std::unique_ptr<Stack> stack =
      make_stack(world.mutator, {.trace = [&](SlotVisitor& visitor) {
                   ++scans;
                   visitor.visit({Address::of(&slot), SlotKind::kValue});
                 }});
  const auto scans_of_young_collections = [&] {
    scans = 0;
    for (int i = 0; i < 20; ++i) world.heap.collect_young();
    return scans;
  };
  for (std::uint64_t round = 0; round < 2; ++round) {
    const Ref young = world.make_cell(round);
    stack->touch(world.mutator);
    slot = world.mutator.box(young);
    EXPECT_GT(scans_of_young_collections(), 0);
    EXPECT_EQ(scans_of_young_collections(), 0);
    EXPECT_EQ(world.number_of(world.mutator.codec().unbox(slot)), round);
  }
}

TEST_P(StackLifetime, LackOfNativeMemoryLosesNothing) {
  using test_support::FailingNew;
  int made = 0;
  for (std::uint64_t index = 0; made == 0; ++index) {
    std::unique_ptr<Stack> stack;
    StackOptions options{.on_release = [this] { ++released; }};
    try {
      const FailingNew failing(index, FailingNew::Mode::kForGood);
      stack = make_stack(mutator, std::move(options));
      make_stack_object(mutator, std::move(stack));
      made = 1;
    } catch (const std::bad_alloc&) {
      EXPECT_EQ(released, 0);
    }
    const int expected = made != 0 || stack ? 1 : 0;
    stack.reset();
    heap.collect();
    EXPECT_EQ(std::exchange(released, 0), expected);
  }
}

TEST_P(StackLifetime, AForkedChildResumesItsOwnCopy) {
  std::uint64_t seen = 0;
  const Root object(
      heap, suspend_with(make_cell(7), [&](Handle handle) { seen = number_of(handle.ref()); }));
  const pid_t child = fork();
  heap.collect();
  fibers.back().resume(mutator);
  if (child == 0) _exit(seen == 7 ? 0 : 1);
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(seen, 7U);
}

TEST(StackDump, HasWhatASuspendedStackHoldsAsEdgesOfItsObject) {
  using testing::ContainsRegex;
  for (const DumpFormat format : dump::test::kAllFormats) {
    SCOPED_TRACE(name_of(format));
    Stacks world(options_under(Collector::kThroughput));
    const Root object(world.heap, world.suspend_with(world.make_cell(1)));
    const dump::test::ScratchFolder folder;
    dump_heap(world.mutator, folder / "dump", {.format = format});
    EXPECT_THAT(
        dump::test::heap_lines(dump::load_dump(folder / "dump")),
        testing::UnorderedElementsAre(ContainsRegex("^. Stack 'Stack' 32\\+26[0-9]{4}$"),
                                      ContainsRegex("^. Cell 'Cell' 24\\+0$"),
                                      ContainsRegex("^. \\[0\\] .$"), ContainsRegex(": .$")));
  }
}

// ---- Concurrent marking

class MarkedStack : public testing::TestWithParam<bool>, public Stacks {
 public:
  // `verify` sends every switch down the slow path.
  MarkedStack() : Stacks(options(GetParam())) {}

 private:
  static HeapOptions options(bool verify) {
    HeapOptions options = options_under(Collector::kLowPause);
    options.verify = verify;
    return options;
  }
};
INSTANTIATE_TEST_SUITE_P(, MarkedStack, testing::Bool());

TEST_P(MarkedStack, OneThatResumesBeforeItIsScannedMayHandOverWhatOnlyItHeld) {
  Root held(heap, make_cell(7));
  const Root weak = watch(held);
  bool hands_over = false;
  const Root object(heap, suspend_with(held.ref(), [&](Handle handle) {
                      if (!hands_over) return;
                      held.set(handle.ref());
                      handle.set(Value());
                    }));
  held.set(Value());
  heap.collect();
  fibers.back().resume(mutator);  // so that the next switch would be a quick one

  heap.start_marking();
  hands_over = true;
  fibers.back().resume(mutator);
  heap.finish_marking();
  EXPECT_TRUE(is_alive(weak));
  heap.collect_young();
  EXPECT_EQ(number_of(held.ref()), 7U);
}

TEST_P(MarkedStack, AnOldOneDiesInACycle) {
  Root object(heap, suspend_with(make_cell(7)));
  heap.collect();
  heap.start_marking();
  heap.finish_marking();
  EXPECT_EQ(released, 0);
  object.set(Value());
  heap.start_marking();
  heap.finish_marking();
  heap.collect_young();
  EXPECT_EQ(released, 1);
}

TEST_P(MarkedStack, OneMayBeDestroyedOrRestartedBeforeItIsScanned) {
  std::vector<std::unique_ptr<Stack>> stacks(2);
  for (auto& stack : stacks) stack = make_stack(mutator, {.on_release = [this] { ++released; }});
  heap.collect();
  heap.start_marking();
  stacks[0].reset();
  stacks[1]->restart(mutator);
  heap.finish_marking();
  EXPECT_EQ(heap.verify(), std::nullopt);
  EXPECT_EQ(released, 1);
}

}  // namespace
}  // namespace weir::test
