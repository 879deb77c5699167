// Exceptions and backtrace() cross emitted frames.
#include <execinfo.h>

#include "tests/frames/fixture.h"

namespace weir::test {
namespace {

using Unwinding = AssemblerTest;
INSTANTIATE_TEST_SUITE_P(, Unwinding, testing::ValuesIn(assembler_settings()), setting_name);

RegSet all_saved() {
  RegSet set;
  for (const Reg reg : kSaved) set.add(reg);
  return set;
}

[[noreturn]] void throw_while_parked(Thread thread, Ref object) {
  Mutator& mutator = Mutator::of(thread);
  HandleScope scope(mutator);
  scope.hold(object);
  const ShadowFrame<2> frame(mutator);
  const Parked parked(mutator);
  throw Thrown{};
}

TEST_P(Unwinding, RestoresRootsAndThreadState) {
  const Label callee = gc.new_label();
  begin("outer", {kSaved[0]});
  ops.move(kSaved[0], kArgument[1]);
  call(callee, {.live_refs = {kSaved[0]}});
  end();
  gc.bind(callee);
  begin("inner", all_saved(), 200);
  call_runtime(throw_while_parked);
  end();
  const Code code = load(gc);

  HandleScope scope(mutator);
  const Handle kept = scope.hold(make_cell(1));
  const Handle weak = scope.hold(mutator.make_weak(mutator.box(make_cell(2))));
  EXPECT_THROW(run(code, mutator.codec().unbox(mutator.weak_get(weak.ref()))), Thrown);
  EXPECT_EQ(mutator.block().frame_link, nullptr);

  // Only the unwound frames held the second cell.
  heap.collect();
  EXPECT_EQ(mutator.weak_get(weak.ref()), Value());
  EXPECT_EQ(number_of(kept.ref()), 1U);
  EXPECT_EQ(number_of(make_cell(3)), 3U);
}

void catch_and_collect(Thread thread, Address function) {
  EXPECT_THROW(Mutator::of(thread).call(function, thread), Thrown);
  collect_young(thread);
}

TEST_P(Unwinding, LeavesTheFramesAboveTheCatchWalkable) {
  const Label thrower = gc.new_label();
  begin("outer", {kSaved[0]});
  ops.move(kSaved[0], kArgument[2]);
  call_runtime(catch_and_collect, {.live_refs = {kSaved[0]}});
  end_with(kSaved[0]);
  gc.bind(thrower);
  begin("thrower", {kSaved[0]});
  ops.move(kSaved[0], 0);
  call_runtime(collect_and_throw);
  end();
  const Code code = load(gc);
  EXPECT_EQ(number_of(run(code, code.start() + gc.offset_of(thrower), make_cell(6))), 6U);
}

[[noreturn]] void just_throw() { throw Thrown{}; }

// Uses few registers, so it restores few: the others are right only if the unwinder restored them.
[[gnu::noinline]] void catch_only(Thread thread, void (*function)(Thread)) {
  try {
    function(thread);
  } catch (const Thrown&) {
    return;
  }
  std::abort();
}

TEST_P(Unwinding, RestoresCalleeSavedRegisters) {
  const Label thrower = gc.new_label();
  begin("checks", all_saved(), 0, kVectorMask);
  for (std::size_t i = 0; i < kSaved.size(); ++i) ops.move(kSaved[i], 1U << (4 * i));
  copy_argument_2_to_vector(gc);
  gc.call_leaf(Address::of(catch_only));
  kIsX64 ? ops.move(kResult, 0x900000) : copy_vector_to_result(gc);  // x86-64 preserves no vector
  for (const Reg reg : kSaved) ops.add(kResult, kResult, reg);
  end();
  gc.bind(thrower);
  begin("thrower", all_saved(), 24, kVectorMask);
  for (const Reg reg : kSaved) ops.move(reg, 0);
  ops.move(kArgument[2], 0);
  copy_argument_2_to_vector(gc);
  gc.call_leaf(Address::of(just_throw));
  end();
  const Code code = load(gc);
  EXPECT_EQ(run<std::uint64_t>(code, code.start() + gc.offset_of(thrower), 0x900000), 0x911111U);
}

TEST_P(Unwinding, CrossesTheSlowPathOfAnAllocation) {
  HeapOptions options = moving_heap_options(GetParam());
  options.on_exhaustion = [](const Exhaustion&) -> bool { throw Thrown{}; };
  const Parked elsewhere(mutator);
  CellHeap full(options);
  const Type& bytes = full.heap.define_data_array("bytes", 1);
  const std::shared_ptr<Emitter> other = make_emitter(GetParam().tool, full.heap.config());
  other->begin_function("allocates", FrameInfo::with(0, {kThread}));
  other->builder().move(kThread, kArgument[0]);
  other->allocate_array(kArgument[2], bytes, kArgument[1]);
  other->leave();
  other->end_function();
  const Label stub = other->emit_callable({.recipe = Recipe::kAllocateArray, .type = bytes});
  const Code code = full.load(*other);

  const Thread thread = full.mutator.thread();
  EXPECT_THROW(full.mutator.call(code.start(), thread, options.max_bytes), Thrown);
  EXPECT_EQ(full.mutator.block().frame_link, nullptr);
  // A stub is called with no entry record, so its thunk must unlink its own.
  const auto allocate = code.entry<Ref(Thread, std::uint64_t)>(other->offset_of(stub));
  EXPECT_THROW(allocate(thread, options.max_bytes), Thrown);
  EXPECT_EQ(full.mutator.block().frame_link, nullptr);
  full.heap.collect();
  EXPECT_TRUE(allocate(thread, 100));
}

void take_backtrace(Thread /*thread*/, std::vector<void*>* frames) {
  frames->resize(200);
  frames->resize(static_cast<std::size_t>(backtrace(frames->data(), 200)));
}

TEST_P(Unwinding, BacktraceListsEmittedFramesAndGoesOn) {
  const Label callee = gc.new_label();
  begin("outer", {kSaved[0]}, 40);
  call(callee);
  end();
  gc.bind(callee);
  begin("inner", all_saved());
  ops.move(kSaved[4], 0);  // the frame pointer
  call_runtime(take_backtrace);
  end();
  const Code code = load(gc);

  std::vector<void*> through_code;
  std::vector<void*> direct;
  run<void>(code, &through_code);
  take_backtrace({}, &direct);
  std::vector<std::string> names;
  for (void* frame : through_code) {
    for (const CodeRange& range : code.info().ranges) {
      const std::uint64_t offset = Address::of(frame) - code.start();
      if (offset > range.begin && offset <= range.end) names.push_back(range.name);
    }
  }
  EXPECT_THAT(names, testing::ElementsAre("weir_thunk_exit_trampoline", "inner", "outer"));
  EXPECT_EQ(through_code.back(), direct.back());
}

}  // namespace
}  // namespace weir::test
