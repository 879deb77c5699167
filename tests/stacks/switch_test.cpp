// Each stack keeps its own roots, by whatever means it is switched and on whatever thread.
#include "tests/stacks/fiber.h"

namespace weir::test {
namespace {

enum class Checking { kVerified, kFast, kConservative };
using SwitchKind = std::tuple<Means, Collector, Checking>;

HeapOptions options_of(const SwitchKind& kind) {
  const auto& [means, collector, checking] = kind;
  HeapOptions options = moving_heap_options({});
  options.collector = collector;
  options.barrier.reset();
  options.manual_marking = collector == Collector::kLowPause;
  options.verify = checking != Checking::kFast;
  options.conservative_stacks = checking == Checking::kConservative;
  return options;
}

std::string kind_name(const testing::TestParamInfo<SwitchKind>& info) {
  const auto& [means, collector, checking] = info.param;
  return name_of(means) + (collector == Collector::kLowPause ? "_low_pause_" : "_throughput_") +
         std::array{"verified", "fast", "conservative"}.at(static_cast<std::size_t>(checking));
}

class Switching : public testing::TestWithParam<SwitchKind>, public CellHeap {
 public:
  Switching() : CellHeap(options_of(GetParam())) {}

  Fiber make_fiber(Fiber::Body body, StackOptions options = {}) {
    return {mutator, std::move(body), std::get<Means>(GetParam()), std::move(options)};
  }
  Ref make_cell_on(Mutator& self, std::uint64_t content) const {
    const Ref object = self.allocate(cell);
    object.at<std::uint64_t>(number.offset) = content;
    return object;
  }
  void collect_every_way() {
    heap.collect_young();
    if (heap.options().collector == Collector::kLowPause) {
      heap.start_marking();
      heap.finish_marking();
      heap.collect_young();
    }
    heap.collect();
  }

  // (Thread, const Callback*, Ref) calls back, and then gives a new cell that refers to the Ref.
  Code load_keeper() {
    const auto gc = make_emitter(Tool::kAsmjit, heap.config());
    gc->begin_function("keeper", FrameInfo::with(0, {kThread, kSaved[0]}));
    gc->builder().move(kThread, kArgument[0]);
    gc->builder().move(kSaved[0], kArgument[2]);
    gc->call_runtime(Address::of(call_back), {.live_refs = {kSaved[0]}});
    gc->allocate(kResult, cell, {.live_refs = {kSaved[0]}});
    gc->store(kResult, next, kSaved[0]);
    gc->leave();
    gc->end_function();
    return load(*gc);
  }

  // Holds a cell in each precise way across one yield, and gives their numbers.
  std::vector<std::uint64_t> hold_and_yield(Fiber& self, const Code& keeper, std::uint64_t first) {
    HandleScope scope(self.mutator());
    ShadowFrame<1> shadow(self.mutator());
    const Handle handle = scope.hold(make_cell_on(self.mutator(), first));
    shadow[0].set(make_cell_on(self.mutator(), first + 1));
    const Callback yield = [&self](Mutator&) { return self.yield(), 0; };
    const Ref holder = StackTest::enter<Ref>(self.mutator(), keeper.start(), yield,
                                             make_cell_on(self.mutator(), first + 2));
    return {number_of(handle.ref()), number_of(shadow[0].ref()),
            number_of(self.mutator().load_ref(holder, next))};
  }
};
INSTANTIATE_TEST_SUITE_P(, Switching,
                         testing::Combine(testing::ValuesIn(all_means()),
                                          testing::Values(Collector::kThroughput,
                                                          Collector::kLowPause),
                                          testing::Values(Checking::kVerified, Checking::kFast,
                                                          Checking::kConservative)),
                         kind_name);

TEST_P(Switching, TheOlderOfTwoFibersMayEndFirst) {
  const Code keeper = load_keeper();
  std::vector<std::uint64_t> first, second;
  Fiber older = make_fiber([&](Fiber& self) { first = hold_and_yield(self, keeper, 10); });
  Fiber newer = make_fiber([&](Fiber& self) { second = hold_and_yield(self, keeper, 20); });
  older.resume(mutator);
  newer.resume(mutator);
  collect_every_way();
  older.resume(mutator);
  collect_every_way();
  newer.resume(mutator);
  EXPECT_THAT(first, testing::ElementsAre(10, 11, 12));
  EXPECT_THAT(second, testing::ElementsAre(20, 21, 22));
}

TEST(Transfer, KeepsEachStacksExceptions) {
  CellHeap world({});
  const auto token = std::make_shared<int>();
  Fiber fiber(world.mutator, [&](Fiber& self) {
    EXPECT_FALSE(std::current_exception());
    try {
      std::rethrow_exception(std::make_exception_ptr(token));
    } catch (...) {
      self.yield();
      EXPECT_THROW(throw, std::shared_ptr<int>);
    }
  });
  try {
    throw Thrown{};
  } catch (const Thrown&) {
    fiber.resume(world.mutator);
    EXPECT_THROW(throw, Thrown);
  }
  EXPECT_EQ(token.use_count(), 2);
  on_other_thread(world.mutator, [&](Mutator& self) { fiber.resume(self); });
  EXPECT_EQ(token.use_count(), 1);
}

// A heap that is larger than its minimum marks now and then, to see whether it can shrink.
TEST(ConservativeStack, KeepsItsYoungObjectsAcrossAMarkingThatCollectsNothing) {
  for (const Collector collector : {Collector::kThroughput, Collector::kLowPause}) {
    CellHeap world({.max_bytes = 64 << 20,
                    .min_bytes = 4 << 20,
                    .collector = collector,
                    .workers = 1,
                    .verify = true,
                    .young_bytes = 1 << 20,
                    .conservative_stacks = true});
    const Type& bytes = world.heap.define_data_array("bytes", 1);
    const Root ballast(world.heap, world.mutator.allocate_array(bytes, 5 << 20));
    world.heap.collect();
    Fiber fiber(world.mutator, [&](Fiber& self) {
      for (std::uint64_t round = 0; round < 150; ++round) {
        const Ref local = world.make_cell(round);
        self.yield();
        EXPECT_EQ(world.number_of(local), round);
      }
    });
    for (fiber.resume(world.mutator); !fiber.has_ended(); fiber.resume(world.mutator)) {
      const std::uint64_t before = world.heap.statistics().young_collections;
      while (world.heap.statistics().young_collections == before)
        world.mutator.allocate_array(bytes, 1000);
    }
  }
}

TEST_P(Switching, TheThreadsOwnStackKeepsItsRootsWhileAFiberCollects) {
  const Code keeper = load_keeper();
  Fiber fiber = make_fiber([&](Fiber&) { collect_every_way(); });
  HandleScope scope(mutator);
  const Handle handle = scope.hold(make_cell(1));
  const Ref holder = StackTest::enter<Ref>(
      mutator, keeper.start(), [&](Mutator& self) { return fiber.resume(self), 0; }, make_cell(2));
  EXPECT_TRUE(fiber.has_ended());
  EXPECT_EQ(number_of(handle.ref()), 1U);
  EXPECT_EQ(number_of(mutator.load_ref(holder, next)), 2U);
}

TEST_P(Switching, AnOldStackGetsYoungObjectsEachTimeThatItRuns) {
  Value traced;
  Fiber fiber = make_fiber(
      [&](Fiber& self) {
        HandleScope scope(mutator);
        const Handle handle = scope.hold(Ref());
        for (std::uint64_t round = 0; round < 24; ++round) {
          handle.set(make_cell(round));
          traced = mutator.box(make_cell(round + 100));
          self.yield();
          EXPECT_EQ(number_of(handle.ref()), round);
          EXPECT_EQ(number_of(mutator.codec().unbox(traced)), round + 100);
        }
      },
      {.trace = [&](SlotVisitor& visitor) {
        visitor.visit({Address::of(&traced), SlotKind::kValue});
      }});
  heap.collect();
  // Some resumes follow one another with no pause between, and some find the stack long settled.
  for (int round = 0; !fiber.has_ended(); ++round) {
    fiber.resume(mutator);
    for (int i = 0; i < std::array{0, 1, 0, 18}.at(static_cast<std::size_t>(round % 4)); ++i)
      heap.collect_young();
  }
}

TEST_P(Switching, AStackGoesOnWithTheThreadThatResumesIt) {
  const Code keeper = load_keeper();
  std::vector<std::uint64_t> numbers;
  std::vector<std::string> threads;
  Fiber fiber = make_fiber([&](Fiber& self) {
    for (std::uint64_t round = 0; round < 3; ++round) {
      const Pin pin(self.mutator(), make_cell_on(self.mutator(), 0));
      std::ranges::copy(hold_and_yield(self, keeper, 3 * round), std::back_inserter(numbers));
      threads.push_back(self.mutator().name());
    }
  });
  // Each thread has detached by the time that the next resumes the stack.
  for (int i = 0; i < 3; ++i) {
    on_other_thread(mutator, [&](Mutator& other) { fiber.resume(other); });
    collect_every_way();
  }
  fiber.resume(mutator);
  EXPECT_THAT(numbers, testing::ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8));
  EXPECT_THAT(threads, testing::ElementsAre("thread 3", "thread 4", "thread 1"));
}

TEST_P(Switching, AnExceptionLeavesFramesThatBeganOnAnotherThread) {
  const Code keeper = load_keeper();
  Fiber fiber = make_fiber([&](Fiber& self) {
    const Callback fail = [&self](Mutator&) -> std::uint64_t {
      self.yield();
      throw Thrown{};
    };
    EXPECT_THROW(StackTest::enter(self.mutator(), keeper.start(), fail), Thrown);
    EXPECT_EQ(StackFrame::newest(self.mutator()), std::nullopt);
    heap.collect();
  });
  // The first thread's own frames must stay linked.
  StackTest::enter(mutator, keeper.start(), [&](Mutator&) {
    fiber.resume(mutator);
    on_other_thread(mutator, [&](Mutator& other) { fiber.resume(other); });
    EXPECT_THAT(frame_names(StackFrame::newest(mutator)), testing::ElementsAre("keeper"));
    return 0;
  });
  EXPECT_TRUE(fiber.has_ended());
}

TEST_P(Switching, FibersNest) {
  const Code keeper = load_keeper();
  std::vector<std::uint64_t> numbers;
  Fiber inner = make_fiber([&](Fiber& self) { numbers = hold_and_yield(self, keeper, 1); });
  Fiber outer = make_fiber([&](Fiber& self) {
    inner.resume(mutator);
    EXPECT_EQ(&Stack::current(mutator), &self.stack());
    EXPECT_FALSE(Stack::own(mutator).is_running());
    collect_every_way();
  });
  outer.resume(mutator);
  EXPECT_EQ(&Stack::current(mutator), &Stack::own(mutator));
  inner.resume(mutator);
  EXPECT_THAT(numbers, testing::ElementsAre(1, 2, 3));
}

using ConservativeSwitching = Switching;
INSTANTIATE_TEST_SUITE_P(, ConservativeSwitching,
                         testing::Combine(testing::ValuesIn(all_means()),
                                          testing::Values(Collector::kThroughput,
                                                          Collector::kLowPause),
                                          testing::Values(Checking::kConservative)),
                         kind_name);

TEST_P(ConservativeSwitching, AnUnrootedLocalKeepsItsObjectOnASuspendedStack) {
  Fiber fiber = make_fiber([&](Fiber& self) {
    for (std::uint64_t round = 0; round < 4; ++round) {
      const Ref local = make_cell_on(self.mutator(), round);
      self.yield();
      EXPECT_EQ(number_of(local), round);
    }
  });
  const Root object(heap, fiber.give_to_object(mutator));
  while (!fiber.has_ended()) {
    on_other_thread(mutator, [&](Mutator& other) { fiber.resume(other); });
    heap.collect_young();
    collect_every_way();
  }
}

TEST_P(ConservativeSwitching, AnUnrootedLocalKeepsItsObjectOnTheThreadsOwnStack) {
  Fiber fiber = make_fiber([&](Fiber&) { collect_every_way(); });
  const Ref local = make_cell(3);
  fiber.resume(mutator);
  EXPECT_EQ(number_of(local), 3U);
}

// ---- transfer

TEST(Transfer, CarriesAWordEachWayAndAnEntryMayBeGivenAgain) {
  CellHeap world(moving_heap_options({}));
  Mutator& mutator = world.mutator;
  std::vector<std::byte> memory(64 << 10);
  const std::unique_ptr<Stack> stack = make_stack(mutator, {.memory = memory});
  const Stack::Entry doubler = [](Mutator& self, std::uint64_t word) {
    const std::uint64_t second = transfer(self, Stack::own(self), 2 * word);
    return Stack::Exit{Stack::own(self), 2 * second};
  };
  for (const bool is_abandoned : {false, true, false}) {
    stack->restart(mutator, doubler);
    EXPECT_EQ(transfer(mutator, *stack, 21), 42U);
    if (is_abandoned) continue;
    EXPECT_EQ(transfer(mutator, *stack, 4), 8U);
    EXPECT_THAT([&] { transfer(mutator, *stack); }, Refuses("has ended"));
  }
}

}  // namespace
}  // namespace weir::test
