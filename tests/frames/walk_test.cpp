// The collector finds and updates what emitted frames hold.
#include <atomic>
#include <thread>

#include "tests/frames/fixture.h"

namespace weir::test {
namespace {

constexpr std::uint64_t kJunk = 0x1234'5678;

using StackWalk = AssemblerTest;
INSTANTIATE_TEST_SUITE_P(, StackWalk, testing::ValuesIn(assembler_settings()), setting_name);

TEST_P(StackWalk, MovesAnObjectInACalleeSavedRegisterThatADeeperFrameSpilled) {
  // Depth 0: no frame spills the register, so it is still in the exit record.
  std::vector<Label> entries;
  for (const Reg holder : kSaved) {
    for (int spilling_depth = 0; spilling_depth <= 3; ++spilling_depth) {
      Label callee = gc.new_label();
      gc.bind(entries.emplace_back(gc.new_label()));
      begin("holder", {holder});
      ops.move(holder, kArgument[1]);
      call(callee, {.live_refs = {holder}});
      end_with(holder);

      for (int depth = 1; depth <= 3; ++depth) {
        gc.bind(std::exchange(callee, gc.new_label()));
        RegSet spills;
        for (const Reg reg : kSaved)
          spills.add(reg != holder || depth == spilling_depth ? reg : Reg());
        begin("deeper", spills, 16U * static_cast<std::uint32_t>(depth));
        for (const Reg reg : kSaved) {
          if (spills.contains(reg)) ops.move(reg, kJunk);
        }
        depth < 3 ? call(callee) : call_runtime(collect_young);
        end();
      }
    }
  }
  const Code code = load(gc);

  for (const Label entry : entries) {
    const Ref before = make_cell(entry.id());
    const Ref after =
        mutator.call<Ref>(code.start() + gc.offset_of(entry), mutator.thread(), before);
    EXPECT_NE(after, before);
    EXPECT_EQ(number_of(after), entry.id());
  }
}

TEST_P(StackWalk, UpdatesStackWordsAndKeepsTagsAndNumbers) {
  // (thread, ref, value, out): out[0..3] = ref, value, null, the value's unlisted copy
  begin("words", {kSaved[0]}, 32);
  ops.store({kSp, 0}, kArgument[1]);
  ops.store({kSp, 8}, kArgument[2]);
  ops.store({kSp, 16}, 0);
  ops.store({kSp, 24}, kArgument[2]);
  ops.move(kSaved[0], kArgument[3]);
  call_runtime(collect_young, {.live_refs = {Location::stack(0), Location::stack(16)},
                               .live_values = {Location::stack(8)}});
  for (std::int32_t offset = 0; offset < 32; offset += 8) {
    ops.load(kResult, {kSp, offset});
    ops.store({kSaved[0], offset}, kResult);
  }
  end();
  const Code code = load(gc);

  const RefCodec& codec = mutator.codec();
  const std::uint64_t tag = codec.encoding == RefEncoding::kTagged   ? 6
                            : codec.encoding == RefEncoding::kNanBox ? std::uint64_t{1} << 48
                                                                     : 0;
  std::array<Value, 4> out;
  const Ref before = make_cell(7);
  run<void>(code, before, codec.box(before, tag), out.data());
  const Ref after(Address(out[0].bits()));
  EXPECT_NE(after, before);
  EXPECT_EQ(number_of(after), 7U);
  EXPECT_EQ(out[1], codec.box(after, tag));
  EXPECT_EQ(out[2], Value());
  EXPECT_EQ(out[3], codec.box(before, tag));

  if (!codec.has_tags()) return;
  const Value lookalike(make_cell(8).address().bits());
  run<void>(code, Ref(), lookalike, out.data());
  EXPECT_EQ(out[1], lookalike);
}

TEST_P(StackWalk, MovesDerivedPointersWithTheirBase) {
  // (thread, value, pointer, out): out[0..2] = value, pointer, pointer + 4096
  const Label callee = gc.new_label();
  const Reg base = kSaved[0];
  const Reg pointer = kSaved[1];
  const Reg out = kSaved[2];
  begin("derives", {base, pointer, out}, 8);
  ops.move(base, kArgument[1]);
  ops.move(pointer, kArgument[2]);
  ops.move(out, kArgument[3]);
  ops.add(kResult, pointer, 4096);
  ops.store({kSp}, kResult);
  call(callee, {.live_values = {base}, .derived = {{pointer, base}, {Location::stack(0), base}}});
  ops.store({out}, base);
  ops.store({out, 8}, pointer);
  ops.load(kResult, {kSp});
  ops.store({out, 16}, kResult);
  end();

  // The callee lists its caller's registers again. They must still move only once a collection.
  gc.bind(callee);
  begin("shares");
  for (const auto collect : {collect_young, collect_fully, collect_fully}) {
    call_runtime(collect, {.live_values = {base}, .derived = {{pointer, base}}});
  }
  end();
  const Code code = load(gc);

  std::array<std::uint64_t, 3> words{};
  const Ref before = make_cell(9);
  run<void>(code, mutator.box(before), before.address() + number.offset, words.data());
  const Ref after = mutator.codec().unbox(Value(words[0]));
  EXPECT_NE(after, before);
  EXPECT_EQ(Address(words[1]), after.address() + number.offset);
  EXPECT_EQ(*Address(words[1]).as<std::uint64_t>(), 9U);
  EXPECT_EQ(words[2], words[1] + 4096);

  run<void>(code, Value(), Address(24), words.data());
  EXPECT_THAT(words, testing::ElementsAre(0, 24, 24 + 4096));
}

// Neither a slot's address nor its card's may outlive a safepoint.
TEST_P(StackWalk, StoresAgainThroughASlotWhoseObjectHasMoved) {
  const Reg holder = kSaved[0];
  const Reg slot = kSaved[1];
  const Reg young = kSaved[2];
  const Safepoint at{.live_refs = {holder}, .derived = {{slot, holder}}};
  begin("store_move_store", {holder, slot, young});
  ops.move(holder, kArgument[1]);
  ops.add(slot, holder, next.offset);
  for (const std::uint64_t content : {1U, 2U}) {
    if (content == 2) call_runtime(collect_fully, at);
    gc.allocate(young, cell, at);
    ops.store({young, number.offset}, content);
    gc.box(young, young);
    gc.store(SlotAt{{slot}}, young);
  }
  end_with(holder);
  const Code code = load(gc);

  // The holder is old, and slides by many cards once the array before it is dead.
  Root ballast(heap, mutator.allocate_array(heap.define_data_array("bytes", 1), 3000));
  Root root(heap, make_cell(0));
  heap.collect();
  const Ref before = root.ref();
  ballast.set(Ref());
  root.set(Ref());
  root.set(run(code, before));
  ASSERT_NE(root.ref(), before);
  ASSERT_FALSE(heap.is_young(root.ref()));
  ASSERT_TRUE(heap.is_young(mutator.load_ref(root.ref(), next)));
  heap.collect_young();
  EXPECT_EQ(number_of(mutator.load_ref(root.ref(), next)), 2U);
}

// C++ and emitted code call each other `depth` times. Gives the sum of the cells that each level
// held meanwhile.
struct Nesting {
  CellHeap& cells;
  Address function;

  static std::uint64_t descend(Thread thread, Nesting* self, std::uint64_t depth) {
    if (depth == 0) return collect_young(thread), collect_fully(thread), 0;
    CellHeap& cells = self->cells;
    HandleScope scope(cells.mutator);
    const Handle mine = scope.hold(cells.make_cell(depth));
    const std::uint64_t below =
        cells.mutator.call(self->function, thread, self, depth - 1, cells.make_cell(1000 * depth));
    return below + cells.number_of(mine.ref());
  }
};

TEST_P(StackWalk, CrossesNestedEntriesAndExits) {
  begin("nested", {kSaved[0]});
  ops.move(kSaved[0], kArgument[3]);
  call_runtime(Nesting::descend, {.live_refs = {kSaved[0]}});
  ops.add_mem(kResult, {kSaved[0], number.offset});
  end();
  const Code code = load(gc);

  Nesting nesting{*this, code.start()};
  EXPECT_EQ(Nesting::descend(mutator.thread(), &nesting, 20), 1001U * 210);
  EXPECT_EQ(mutator.block().frame_link, nullptr);
}

TEST_P(StackWalk, CrossesDeepRecursion) {
  // sum(thread, n) = n == 0 ? collect, 0 : let c = cell(n) in sum(n - 1) + c.number
  const Label self = gc.new_label();
  const Label bottom = gc.new_label();
  gc.bind(self);
  begin("sum", {kSaved[0]});
  ops.branch(kArgument[1], Cond::kEqual, 0, bottom);
  gc.allocate(kSaved[0], cell);
  ops.store({kSaved[0], number.offset}, kArgument[1]);
  ops.sub(kArgument[1], kArgument[1], 1);
  call(self, {.live_refs = {kSaved[0]}});
  ops.add_mem(kResult, {kSaved[0], number.offset});
  gc.leave();
  gc.bind(bottom);
  call_runtime(collect_young);
  ops.move(kResult, 0);
  end();
  EXPECT_EQ(run<std::uint64_t>(load(gc), 5000), 5000U * 5001 / 2);
}

TEST_P(StackWalk, CrossesTailCallsAndOtherBlocksOfCode) {
  const std::shared_ptr<Emitter> other = make_emitter(GetParam().tool, heap.config());
  other->begin_function("elsewhere", FrameInfo::with(80, {kThread, kSaved[0]}));
  other->builder().move(kThread, kArgument[0]);
  other->builder().move(kSaved[0], kJunk);
  other->call_runtime(Address::of(collect_young));
  other->leave();
  other->end_function();
  const Code elsewhere = load(*other);

  const Label first = gc.new_label();
  const Label second = gc.new_label();
  begin("holder", {kSaved[0]});
  ops.move(kSaved[0], kArgument[1]);
  call(first, {.live_refs = {kSaved[0]}});
  end_with(kSaved[0]);
  gc.bind(first);
  begin("jumps_to_label", {kSaved[0], kSaved[1]}, 48);
  ops.move(kSaved[0], kJunk);
  gc.leave_to(second);
  gc.end_function();
  gc.bind(second);
  begin("jumps_to_address");
  gc.leave_to(elsewhere.start());
  gc.end_function();

  const Ref before = make_cell(3);
  const Ref after = run(load(gc), before);
  EXPECT_NE(after, before);
  EXPECT_EQ(number_of(after), 3U);
}

TEST_P(StackWalk, CrossesFramesThatSpillVectorRegisters) {
  const Label callee = gc.new_label();
  begin("holder", {kSaved[0]}, 0, kVectorMask);
  ops.move(kSaved[0], kArgument[1]);
  copy_argument_2_to_vector(gc);
  call(callee, {.live_refs = {kSaved[0]}});
  copy_vector_to_result(gc);
  ops.add_mem(kResult, {kSaved[0], number.offset});
  end();
  gc.bind(callee);
  begin("spills", {kSaved[0]}, 8, kVectorMask | 0x600);
  ops.move(kSaved[0], kJunk);
  ops.move(kArgument[2], kJunk);
  copy_argument_2_to_vector(gc);
  call_runtime(collect_young);
  end();
  EXPECT_EQ(run<std::uint64_t>(load(gc), make_cell(5), 0x7000'0000'0000), 0x7000'0000'0005U);
}

TEST_P(StackWalk, StopsAtACallableStubAndGoesOnFromItsExitRecord) {
  const Label stub = gc.new_label();
  begin("holder", {kSaved[0]});
  ops.move(kSaved[0], kArgument[1]);
  gc.call_runtime(stub, {.live_refs = {kSaved[0]}});
  end_with(kSaved[0]);
  gc.bind(stub);
  gc.emit_callable({.recipe = Recipe::kPoll});
  const Code code = load(gc);

  // Another thread collects as soon as this one polls.
  const Ref before = make_cell(4);
  std::jthread collector([&] { heap.collect_young(); });
  const auto* poll_word =
      (mutator.thread().address() + heap.config()->poll_offset).as<std::uint8_t>();
  while ((__atomic_load_n(poll_word, __ATOMIC_ACQUIRE) & 1) == 0) std::this_thread::yield();
  const Ref after = run(code, before);
  EXPECT_NE(after, before);
  EXPECT_EQ(number_of(after), 4U);
}

TEST_P(StackWalk, UpdatesTheFramesOfThreadsThatPoll) {
  // Polls until the cell has moved, with the cell in a caller-saved register.
  const Label loop = gc.new_label();
  begin("spins");
  ops.move(kArgument[2], kArgument[1]);
  gc.bind(loop);
  gc.poll({.live_refs = {kArgument[1]}});
  ops.branch(kArgument[1], Cond::kEqual, kArgument[2], loop);
  ops.load(kResult, {kArgument[1], number.offset});
  end();
  const Code code = load(gc);

  std::atomic<int> finished = 0;
  std::vector<std::jthread> threads;
  threads.reserve(3);
  const Parked parked(mutator);
  for (std::uint64_t i = 0; i < 3; ++i) {
    threads.emplace_back([&, i] {
      Mutator self(heap);
      const Ref object = self.allocate(cell);
      object.at<std::uint64_t>(number.offset) = i;
      EXPECT_EQ(self.call(code.start(), self.thread(), object), i);
      ++finished;
    });
  }
  while (finished < 3) heap.collect_young();
  threads.clear();
}

TEST_P(StackWalk, SeesConstantsMoveAndDieWithTheirCode) {
  ConstantPool constants(heap);
  const Ref before = make_cell(11);
  gc.load_root(kResult, constants.add(before));
  ops.emit({.code = detail::OpCode::kReturn});
  Code code = gc.finish();
  code.attach(heap, std::move(constants));
  const Root weak(heap, mutator.make_weak(mutator.box(before)));

  heap.collect_young();
  heap.collect();
  const Ref after = mutator.codec().unbox(code.entry<Value()>()());
  EXPECT_NE(after, before);
  EXPECT_EQ(number_of(after), 11U);
  EXPECT_EQ(mutator.weak_get(weak.ref()), mutator.box(after));

  code = {};
  heap.collect();
  EXPECT_EQ(mutator.weak_get(weak.ref()), Value());
}

// New code takes the addresses of old code, whose maps had other frames.
TEST_P(StackWalk, ForgetsTheMapsOfUnloadedCode) {
  for (std::int32_t round = 0; round < 12; ++round) {
    const std::shared_ptr<Emitter> fresh = make_emitter(GetParam().tool, heap.config());
    fresh->begin_function("short_lived",
                          FrameInfo::with(8 + 8 * static_cast<std::uint32_t>(round), {kThread}));
    fresh->builder().move(kThread, kArgument[0]);
    fresh->builder().store({kSp, 8 * round}, kArgument[1]);
    fresh->call_runtime(Address::of(collect_young), {.live_refs = {Location::stack(8 * round)}});
    fresh->builder().load(kResult, {kSp, 8 * round});
    fresh->leave();
    fresh->end_function();
    EXPECT_EQ(number_of(run(load(*fresh), make_cell(77))), 77U);
  }
}

}  // namespace
}  // namespace weir::test
