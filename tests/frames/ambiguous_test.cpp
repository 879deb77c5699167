// Conservative stacks that have emitted frames in them, or no memory to be recorded in.
#include <thread>

#include "tests/frames/fixture.h"
#include "tests/support/failing_new.h"

namespace weir::test {
namespace {

using test_support::FailingNew;

HeapOptions conservative_options(const Setting& setting) {
  HeapOptions options = moving_heap_options(setting);
  options.conservative_stacks = true;
  options.verify = true;
  return options;
}

// The cells are made by a thread that has ended, so no stack has a stale copy of their addresses.
class ConservativeWalk : public testing::TestWithParam<Setting>, public CellHeap {
 public:
  ConservativeWalk() : CellHeap(conservative_options(GetParam())) {}

  // Cell i holds the number i. No word can point to two of them.
  void make_cells(std::uint64_t count) {
    const Parked parked(mutator);
    std::thread([&] {
      Mutator maker(heap);
      const Type& padding = heap.define_data_array("Padding", 1);
      for (std::uint64_t i = 0; i < count; ++i) {
        maker.allocate_array(padding, 1000);
        before.push_back(maker.allocate(cell));
        before.back().at<std::uint64_t>(number.offset) = i;
      }
      maker.allocate_array(padding, 1000);
      now = before;
    }).join();
  }

  // Begins a function of (Thread, the array `before`).
  void begin(RegSet spills, std::uint32_t local_bytes = 0) {
    gc.begin_function("test", FrameInfo::with(local_bytes, spills | RegSet{kThread}));
    ops.move(kThread, kArgument[0]);
  }
  void call_runtime(auto* function, const Safepoint& at = {}) {
    ops.move(kArgument[0], kThread);
    gc.call_runtime(Address::of(function), at);
  }
  Ref end_and_run() {
    gc.leave();
    gc.end_function();
    const Code code = load(gc);
    return mutator.call<Ref>(code.start(), mutator.thread(), before.data());
  }

  std::vector<Ref> before;
  std::vector<Ref> now;
  const Registration table = heap.add_weak_table([this](const WeakSweep& sweep) {
    for (Ref& object : now) object = object ? sweep.survivor(object) : Ref();
  });
  const std::shared_ptr<Emitter> emitter = make_emitter(GetParam().tool, heap.config());
  Emitter& gc = *emitter;
  detail::Builder& ops = gc.builder();
};
INSTANTIATE_TEST_SUITE_P(, ConservativeWalk, testing::ValuesIn(assembler_settings()), setting_name);

void collect_holding(Thread thread, const Ref* object) {
  const volatile std::uint64_t local = object->address().bits();
  collect_young(thread);
  EXPECT_EQ(Ref(Address(local)), *object);
}

// A stale word in a native frame may hold any one cell, but not half of them.
TEST_P(ConservativeWalk, EmittedLocalsStayPreciseBetweenNativeFrames) {
  // Cell 0 is held by the callee, and the last by the caller. Of the others the even are listed.
  constexpr std::int32_t kLast = 65;
  make_cells(kLast + 1);
  begin({}, 8 * kLast + 8);
  Safepoint at;
  for (std::int32_t i = 1; i < kLast; ++i) {
    ops.load(kResult, {kArgument[1], 8 * i});
    ops.store({kSp, 8 * i}, kResult);
    if (i % 2 == 0) at.live_refs.push_back(Location::stack(8 * i));
  }
  call_runtime(collect_holding, at);
  ops.load(kResult, {kSp, 16});

  const volatile std::uint64_t outer = before[kLast].address().bits();
  const Ref listed = end_and_run();
  EXPECT_EQ(listed, now[2]);
  EXPECT_EQ(now[0], before[0]);
  EXPECT_EQ(now[kLast], Ref(Address(outer)));
  int dead = 0;
  int moved = 0;
  for (std::size_t i = 2; i < kLast; i += 2) {
    ASSERT_TRUE(now[i]);
    EXPECT_EQ(number_of(now[i]), i);
    moved += now[i] != before[i] ? 1 : 0;
    dead += now[i - 1] ? 0 : 1;
  }
  EXPECT_GT(moved, kLast / 4);
  EXPECT_GT(dead, kLast / 4);
}

void collect_while_parked(Thread thread) {
  Mutator& mutator = Mutator::of(thread);
  const Parked parked(mutator);
  std::thread([&] { mutator.heap().collect(); }).join();
}

// The registers are in no stack map, like those of a native caller.
TEST_P(ConservativeWalk, AParkedThreadsRegistersHoldTheirObjects) {
  make_cells(kSaved.size());
  RegSet saved;
  for (const Reg reg : kSaved) saved.add(reg);
  begin(saved);
  for (std::size_t i = 0; i < kSaved.size(); ++i) {
    ops.load(kSaved[i], {kArgument[1], static_cast<std::int32_t>(8 * i)});
  }
  call_runtime(collect_while_parked);
  end_and_run();
  EXPECT_EQ(heap.statistics().full_collections, 1U);
  EXPECT_EQ(now, before);
}

// The inner frame saves the registers, beside locals that are left out of the scan.
TEST_P(ConservativeWalk, RegistersThatAnEmittedFrameSavedHoldTheirObjects) {
  make_cells(kSaved.size());
  RegSet saved;
  for (const Reg reg : kSaved) saved.add(reg);
  const Label inner = gc.new_label();
  begin(saved);
  for (std::size_t i = 0; i < kSaved.size(); ++i) {
    ops.load(kSaved[i], {kArgument[1], static_cast<std::int32_t>(8 * i)});
  }
  gc.call(inner, {});
  gc.leave();
  gc.end_function();

  gc.bind(inner);
  begin(saved, 48);
  for (const Reg reg : kSaved) ops.move(reg, 0);
  call_runtime(collect_fully);
  end_and_run();
  EXPECT_EQ(heap.statistics().full_collections, 1U);
  EXPECT_EQ(now, before);
}

// ---- Arguments on the stack

class ConservativeArguments : public ConservativeWalk {
 public:
  static constexpr std::uint32_t kCount = 65;  // odd, so that a copy is padded
  static constexpr std::uint32_t kBytes = 8 * kCount;

  // Begins a function that has each cell as an outgoing argument.
  void begin_passing() {
    make_cells(kCount);
    begin({}, kBytes);
    for (std::int32_t offset = 0; offset < std::int32_t{kBytes}; offset += 8) {
      ops.load(kResult, {kArgument[1], offset});
      ops.store({kSp, offset}, kResult);
    }
  }
  // Begins one that lists every other argument across a collection, and then loads the last.
  void begin_receiving(std::uint32_t count) {
    FrameInfo frame = FrameInfo::with(0, {kThread});
    frame.incoming_bytes = 8 * count;
    gc.begin_function("callee", frame);
    ops.move(kThread, kArgument[0]);
    Safepoint at;
    for (std::uint32_t i = 0; i < count; i += 2) at.live_refs.push_back(frame.incoming(8 * i));
    call_runtime(collect_young, at);
    ops.load(kResult, {kSp, at.live_refs.back().stack_offset});
  }
};
INSTANTIATE_TEST_SUITE_P(, ConservativeArguments, testing::ValuesIn(assembler_settings()),
                         setting_name);

TEST_P(ConservativeArguments, StayPreciseBetweenTwoFunctions) {
  const Label callee = gc.new_label();
  begin_passing();
  ops.move(kArgument[0], kThread);
  gc.call(callee, {.outgoing_bytes = kBytes});
  gc.leave();
  gc.end_function();
  gc.bind(callee);
  begin_receiving(kCount);

  const Ref last = end_and_run();
  EXPECT_EQ(last, now.back());
  std::uint32_t dead = 0;
  std::uint32_t moved = 0;
  for (std::size_t i = 2; i < kCount; i += 2) {
    ASSERT_TRUE(now[i]);
    EXPECT_EQ(number_of(now[i]), i);
    moved += now[i] != before[i] ? 1U : 0U;
    dead += now[i - 1] ? 0U : 1U;
  }
  EXPECT_GT(moved, kCount / 4);
  EXPECT_GT(dead, kCount / 4);
}

// The caller lists one of its own words too, which must then agree with the copy.
TEST_P(ConservativeArguments, TheCopyThatCallRuntimeMakesHoldsItsObjects) {
  begin_passing();
  call_runtime(collect_fully, {.live_refs = {Location::stack(8)}, .outgoing_bytes = kBytes});
  ops.load(kResult, {kSp, 8});
  const Ref listed = end_and_run();
  EXPECT_EQ(listed, before[1]);
  EXPECT_EQ(now, before);
}

// They lie in a native frame, so a listed one is both a precise and an ambiguous root.
TEST_P(ConservativeArguments, ThoseFromMutatorCallHoldTheirObjects) {
  make_cells(3);
  begin_receiving(3);
  gc.leave();
  gc.end_function();
  const Code code = load(gc);
  const auto run = [&](auto... in_registers) {
    return mutator.call<Ref>(code.start(), mutator.thread(), in_registers..., before[0], before[1],
                             before[2]);
  };
  const Ref last = kIsX64 ? run(1, 2, 3, 4, 5) : run(1, 2, 3, 4, 5, 6, 7);
  EXPECT_EQ(last, before[2]);
  EXPECT_EQ(now, before);
}

// ---- Without memory

using ConservativeWithoutMemory = testing::TestWithParam<FailingNew::Mode>;
INSTANTIATE_TEST_SUITE_P(, ConservativeWithoutMemory,
                         testing::Values(FailingNew::Mode::kOnce, FailingNew::Mode::kForGood));

// More words than a stack's record has room for at first.
bool collect_failing(Collector collector, bool is_full, std::uint64_t index,
                     FailingNew::Mode mode) {
  constexpr std::uint64_t kCount = 1500;
  CellHeap world({.max_bytes = 8 << 20,
                  .collector = collector,
                  .workers = 1,
                  .stress = {.poison = true},
                  .huge_pages = false,
                  .conservative_stacks = true});
  std::array<Ref, kCount> locals;
  std::vector<Ref> named(kCount);
  const Registration range =
      world.heap.add_ambiguous_roots("named", Address::of(named.data()), 8 * kCount);
  const auto cell_at = [&](std::uint64_t i) -> Ref& {
    return i % 2 == 0 ? locals[i / 2] : named[i / 2];
  };
  for (std::uint64_t i = 0; i < 2 * kCount; ++i) {
    const Ref child = world.make_cell(i);
    world.make_cell(0);
    cell_at(i) = world.make_cell(i);
    world.mutator.store(cell_at(i), world.next, child);
  }

  bool has_failed = false;
  {
    const FailingNew failing(index, mode);
    is_full ? world.heap.collect() : world.heap.collect_young();
    has_failed = failing.has_failed();
  }
  EXPECT_EQ(world.heap.verify(), std::nullopt);
  std::uint64_t whole = 0;
  for (std::uint64_t i = 0; i < 2 * kCount; ++i) {
    whole += world.number_of(cell_at(i)) == i &&
             world.number_of(world.mutator.load_ref(cell_at(i), world.next)) == i;
  }
  EXPECT_EQ(whole, 2 * kCount) << "at allocation " << index;
  return has_failed;
}

TEST_P(ConservativeWithoutMemory, NothingIsLost) {
  for (const Collector collector : {Collector::kThroughput, Collector::kLowPause}) {
    for (const bool is_full : {false, true}) {
      std::uint64_t index = 0;
      while (collect_failing(collector, is_full, index, GetParam()) && !HasFailure()) ++index;
      EXPECT_GT(index, 2U);
    }
  }
}

// ---- NoCollectScope

void forbid_collection(Thread thread) { Mutator::of(thread).forbid_collection(); }
void allow_collection(Thread thread) { Mutator::of(thread).allow_collection(); }

using EmittedNoCollect = testing::TestWithParam<Setting>;
INSTANTIATE_TEST_SUITE_P(, EmittedNoCollect, testing::ValuesIn(assembler_settings()), setting_name);

TEST_P(EmittedNoCollect, AListThatIsInNoStackMapOutlastsAllocationsAndPolls) {
  HeapOptions options = moving_heap_options(GetParam());
  options.min_bytes = 256 << 10;
  CellHeap world(options);
  const std::shared_ptr<Emitter> gc = make_emitter(GetParam().tool, world.heap.config());
  detail::Builder& ops = gc->builder();
  const Reg count = kSaved[0];
  const Reg list = kSaved[1];
  const Reg fresh = kSaved[2];
  const Label loop = gc->new_label();

  // (thread, count): cells with the numbers 1 to count
  gc->begin_function("list", FrameInfo::with(0, {count, list, fresh, kThread}));
  ops.move(kThread, kArgument[0]);
  ops.move(count, kArgument[1]);
  ops.move(list, 0);
  gc->call_runtime(Address::of(forbid_collection));
  gc->bind(loop);
  gc->allocate(fresh, world.cell);
  ops.store({fresh, world.number.offset}, count);
  gc->store(fresh, world.next, list);
  gc->box(list, fresh);
  gc->poll();
  ops.sub(count, count, 1);
  ops.branch(count, Cond::kNotEqual, 0, loop);
  ops.move(kArgument[0], kThread);
  gc->call_runtime(Address::of(allow_collection));
  ops.move(kResult, fresh);
  gc->leave();
  gc->end_function();
  const Code code = world.load(*gc);

  // Another thread wants a pause all the while, so every poll takes its slow path.
  constexpr std::uint64_t kCount = 40'000;
  Root kept(world.heap);
  std::thread other;
  {
    const NoCollectScope outer(world.mutator);
    other = std::thread([&] { world.heap.collect(); });
    while (world.mutator.block().poll == 0) std::this_thread::yield();
    kept.set(world.mutator.call<Ref>(code.start(), world.mutator.thread(), kCount));
    EXPECT_EQ(world.heap.statistics().pauses, 0U);
    EXPECT_GT(world.heap.statistics().capacity_bytes, options.min_bytes);
  }
  world.mutator.poll();
  other.join();

  std::uint64_t length = 0;
  for (Ref at = kept.ref(); at; at = world.mutator.load_ref(at, world.next)) {
    ASSERT_EQ(world.number_of(at), ++length);
  }
  EXPECT_EQ(length, kCount);
}

}  // namespace
}  // namespace weir::test
