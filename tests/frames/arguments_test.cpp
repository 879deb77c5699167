// Floating-point arguments, and arguments on the stack, through an assembler's calls.
#include "tests/frames/arguments.h"

namespace weir::test {
namespace {

constexpr Reg kSpare = Reg(10);  // no argument on either ISA

using Longest = Shape<D, W, W, W, W, W, W, W, W, F, D, F, D, F, D, F, D, F, W, F, D, W, W, F>;

Mem word_at(const Location& location) { return {kSp, location.stack_offset}; }

FrameInfo begin_receiving(Emitter& gc, std::string_view name, std::uint32_t incoming_bytes,
                          std::uint32_t local_bytes = 0) {
  FrameInfo frame = FrameInfo::with(local_bytes, {kThread, kSaved[0]});
  frame.incoming_bytes = incoming_bytes;
  gc.begin_function(name, frame);
  gc.builder().move(kThread, kArgument[0]);
  return frame;
}

// A function that passes its arguments on by `call`, and returns the result.
void emit_forwarder(Emitter& gc, std::uint32_t bytes, const std::function<void()>& call) {
  const FrameInfo frame = begin_receiving(gc, "forwarder", bytes, bytes);
  for (std::uint32_t offset = 0; offset < bytes; offset += 8) {
    gc.builder().load(kSpare, word_at(frame.incoming(offset)));
    gc.builder().store({kSp, static_cast<std::int32_t>(offset)}, kSpare);
  }
  call();
  gc.leave();
  gc.end_function();
}

class Arguments : public AssemblerTest {
 public:
  // call, then leave_to, then call_runtime.
  Code chain_to(Address callee, std::uint32_t bytes, CodeSpace* space = nullptr) {
    const auto own = make_emitter(GetParam().tool, heap.config(), {.space = space});
    const Label second = own->new_label();
    const Label third = own->new_label();
    emit_forwarder(*own, bytes, [&] { own->call(second, {.outgoing_bytes = bytes}); });
    own->bind(second);
    begin_receiving(*own, "tail", bytes);
    own->leave_to(third, bytes);
    own->end_function();
    own->bind(third);
    emit_forwarder(*own, bytes, [&] { own->call_runtime(callee, {.outgoing_bytes = bytes}); });
    return load(*own);
  }

  static void for_each_shape(const auto& test) {
    test::for_each_shape(test);
    test(Longest());
  }

  // Fills the argument registers after the thread, so that `on_stack` go on the stack.
  template <class Result = Ref>
  Result run_with_stack(const Code& code, auto... on_stack) {
    if constexpr (kIsX64) return run<Result>(code, 1, 2, 3, 4, 5, on_stack...);
    return run<Result>(code, 1, 2, 3, 4, 5, 6, 7, on_stack...);
  }
};
INSTANTIATE_TEST_SUITE_P(, Arguments, testing::ValuesIn(assembler_settings()), setting_name);

TEST_P(Arguments, MutatorCallFollowsTheCConvention) {
  for_each_shape([&](auto shape) {
    EXPECT_EQ(shape.enter(mutator, Address::of(shape.leaf)), shape.result());
  });
  const auto scale = +[](float x, std::int8_t n) { return x * static_cast<float>(n); };
  EXPECT_EQ(mutator.call(scale, 1.5, -2), -3.0F);
}

TEST_P(Arguments, PassThroughEachKindOfCall) {
  CodeSpace space;
  for_each_shape([&](auto shape) {
    for (CodeSpace* const where : {static_cast<CodeSpace*>(nullptr), &space}) {
      const Code code = chain_to(Address::of(shape.collecting), shape.kStackBytes, where);
      EXPECT_EQ(shape.enter(mutator, code.start()), shape.result());
    }
  });
}

TEST_P(Arguments, PassThroughALeafCall) {
  emit_forwarder(gc, Longest::kStackBytes, [&] { gc.call_leaf(Address::of(Longest::leaf)); });
  EXPECT_EQ(Longest::enter(mutator, load(gc).start()), Longest::result());
}

TEST_P(Arguments, ExceptionsUnwindTheirCalls) {
  for_each_shape([&](auto shape) {
    const Code code = chain_to(Address::of(shape.throwing), shape.kStackBytes);
    EXPECT_THROW(shape.enter(mutator, code.start()), Thrown);
    EXPECT_EQ(mutator.block().frame_link, nullptr);
  });
}

TEST_P(Arguments, UnwindFromEveryInstruction) {
  for_each_shape([&](auto shape) {
    const Code code = chain_to(Address::of(shape.leaf), shape.kStackBytes);
    expect_exact_unwinding(code, [&] { shape.enter(mutator, code.start()); });
  });
}

TEST_P(Arguments, TheCalleeListsThoseFromMutatorCall) {
  const FrameInfo frame = begin_receiving(gc, "callee", 24);
  const Location object = frame.incoming(0);
  const Location value = frame.incoming(8);
  const Location pointer = frame.incoming(16);
  const Safepoint at{.live_refs = {object}, .live_values = {value}, .derived = {{pointer, object}}};
  call_runtime(collect_young, at);
  call_runtime(collect_fully, at);
  ops.load(kSaved[0], word_at(value));
  gc.unbox(kSaved[0], kSaved[0]);
  ops.load(kResult, {kSaved[0], number.offset});
  ops.load(kSaved[0], word_at(object));
  ops.add_mem(kResult, {kSaved[0], number.offset});
  ops.load(kSaved[0], word_at(pointer));
  ops.add_mem(kResult, {kSaved[0]});
  end();
  const Code code = load(gc);
  const Ref first = make_cell(100);
  const Value second = mutator.box(make_cell(7));
  EXPECT_EQ(run_with_stack<W>(code, first, second, first.address() + number.offset), 207U);
}

// Each frame keeps the object in a higher local too, and a pointer that is derived from its
// argument.
TEST_P(Arguments, EachFrameOfARecursionListsItsOwn) {
  const Label self = gc.new_label();
  const Label deepest = gc.new_label();
  gc.bind(self);
  const FrameInfo frame = begin_receiving(gc, "recursive", 8, 16);
  const Location item = frame.incoming(0);
  Safepoint at{.live_refs = {item, Location::stack(8)}, .derived = {{kSaved[0], item}}};
  ops.load(kSpare, word_at(item));
  ops.store({kSp, 0}, kSpare);
  ops.store({kSp, 8}, kSpare);
  ops.add(kSaved[0], kSpare, number.offset);
  ops.branch(kArgument[1], Cond::kEqual, 0, deepest);
  ops.sub(kArgument[1], kArgument[1], 1);
  at.outgoing_bytes = 8;
  call(self, at);
  ops.add_mem(kResult, {kSaved[0]});
  ops.load(kSpare, {kSp, 8});
  ops.add_mem(kResult, {kSpare, number.offset});
  gc.leave();

  gc.bind(deepest);
  at.outgoing_bytes = 0;
  for (const auto collect : {collect_young, collect_fully, collect_fully})
    call_runtime(collect, at);
  ops.load(kResult, {kSaved[0]});
  end();
  const Code code = load(gc);
  EXPECT_EQ(run_with_stack<W>(code, make_cell(5)), 15U);
}

// With more than a page of arguments.
TEST_P(Arguments, TheCallerOfCallRuntimeKeepsItsOwn) {
  constexpr std::uint32_t kBytes = 8200;
  begin("caller", {}, kBytes);
  ops.store({kSp, 0}, kArgument[1]);
  call_runtime(collect_fully, {.live_refs = {Location::stack(0)}, .outgoing_bytes = kBytes});
  ops.load(kResult, {kSp, 0});
  end();
  const Code code = load(gc);
  EXPECT_EQ(number_of(run(code, make_cell(3))), 3U);
}

TEST_P(Arguments, ThatCannotWorkAreRefused) {
  const Address callee = Address::of(collect_young);
  expect_refusal("multiple of 8", [&] { gc.begin_function("f", {.incoming_bytes = 4}); });
  const FrameInfo frame = begin_receiving(gc, "f", 8, 24);
  const Location local = Location::stack(8);
  expect_refusal("incoming arguments", [&] { gc.poll({.live_refs = {frame.incoming(8)}}); });
  expect_refusal("aligned word", [&] { gc.poll({.live_refs = {frame.incoming(4)}}); });
  expect_refusal("only for", [&] { gc.poll({.outgoing_bytes = 8}); });
  expect_refusal("multiple of 8", [&] { gc.call(callee, {.outgoing_bytes = 12}); });
  expect_refusal("24 bytes of locals", [&] { gc.call_runtime(callee, {.outgoing_bytes = 32}); });
  expect_refusal("only the callee",
                 [&] { gc.call(callee, {.live_refs = {local}, .outgoing_bytes = 16}); });
  expect_refusal("only the callee", [&] {
    gc.call(callee,
            {.live_refs = {kSaved[0]}, .derived = {{local, kSaved[0]}}, .outgoing_bytes = 16});
  });
  expect_refusal("received only 8", [&] { gc.leave_to(callee, 16); });
  gc.poll({.live_refs = {frame.incoming(0)}});
  end();

  const Code code = gc.finish();
  CodeInfo info = code.info();
  for (CodeRange& range : info.ranges) {
    if (range.frame) range.frame.value().incoming_bytes = 0;
  }
  expect_refusal("incoming arguments", [&] { (void)heap.register_code(code.start(), info); });
}

class ArgumentsDeathTest : public Arguments {
 public:
  void emit_callee(std::uint32_t listed_offset) {
    const FrameInfo frame = begin_receiving(gc, "callee", listed_offset + 8);
    call_runtime(collect_young, {.live_refs = {frame.incoming(listed_offset)}});
    end();
  }
  void emit_caller(const Safepoint& at) {
    const Label callee = gc.new_label();
    begin("caller", {}, 16);
    ops.store({kSp, 0}, 0);
    call(callee, at);
    end();
    gc.bind(callee);
  }
};
INSTANTIATE_TEST_SUITE_P(, ArgumentsDeathTest, testing::Values(Setting{}), setting_name);

TEST_P(ArgumentsDeathTest, AWordThatBothFramesList) {
  emit_caller({.live_refs = {Location::stack(0)}});
  emit_callee(0);
  EXPECT_DEATH(run<void>(load(gc)), "'callee' lists .* offset 0 .* so does its caller 'caller'");
}

TEST_P(ArgumentsDeathTest, AWordBeyondTheCallersLocals) {
  emit_caller({});
  emit_callee(16);
  EXPECT_DEATH(run<void>(load(gc)), "offset 16 .* passed no such argument");
}

TEST_P(ArgumentsDeathTest, AWordThatMutatorCallDidNotPass) {
  emit_callee(8);
  const Code code = load(gc);
  EXPECT_DEATH(run<void>(code), "offset 8 .* passed no such argument");
  EXPECT_DEATH(run_with_stack<void>(code, Ref()), "offset 8 .* passed no such argument");
}

}  // namespace
}  // namespace weir::test
