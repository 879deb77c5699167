// Floating-point arguments, and arguments on the stack, through a Compiler's calls.
#include <algorithm>

#include "tests/frames/arguments.h"
#include "tests/frames/compiler_fixture.h"

namespace weir::test {
namespace {

// A register for one of a Shape's kinds.
Reg new_register(Compiling<>& c, char kind) {
  if (kind == 'w') return c.word();
  if (kind == 'f')
    return CompilerEmitter::floating(
        c.cc.WEIR_FOR_HOST(WEIR_ASMJIT(newXmmSs, new_xmm_ss), WEIR_ASMJIT(newVecS, new_vec_s))());
  return CompilerEmitter::floating(
      c.cc.WEIR_FOR_HOST(WEIR_ASMJIT(newXmmSd, new_xmm_sd), WEIR_ASMJIT(newVecD, new_vec_d))());
}

// Gives the parameters, with the thread.
std::vector<Reg> begin_with(Compiling<>& c, const std::string& kinds) {
  std::vector<Reg> parameters = {c.word()};
  for (const char kind : kinds) parameters.push_back(new_register(c, kind));
  c.gc.begin_function("f", parameters);
  return parameters;
}

class CompiledArguments : public testing::TestWithParam<Setting>, public CellHeap {
 public:
  CompiledArguments() : CellHeap(moving_heap_options(GetParam())) {}

  // call, then leave_to, then call_runtime. The first two functions keep all their arguments across
  // another call. The tail call exchanges two of them, and its caller has done the same.
  Code chain_to(Address callee, const std::string& kinds, char result_kind,
                std::uint32_t alignment = 8, CodeSpace* space = nullptr) {
    const auto exchanged = [&](std::vector<Reg> regs) {
      if (!kinds.empty()) std::swap(regs[1 + kinds.find(kinds.back())], regs.back());
      return regs;
    };
    Compiling<> c(heap.config(), {.space = space});
    const Label second = c.gc.new_label();
    const Label third = c.gc.new_label();
    std::vector<Reg> arguments = begin_with(c, kinds);
    Reg result = new_register(c, result_kind);
    c.gc.call_leaf({}, Address::of(+[] {}), {});
    c.gc.call(result, second, exchanged(arguments));
    c.gc.call_leaf({}, Address::of(+[] {}), {});
    c.end(result);

    c.gc.bind(second);
    arguments = begin_with(c, kinds);
    c.use_stack(64, alignment);
    c.gc.call_leaf({}, Address::of(+[] {}), {});
    c.gc.leave_to(third, exchanged(arguments));
    c.gc.end_function();

    c.gc.bind(third);
    arguments = begin_with(c, kinds);
    result = new_register(c, result_kind);
    c.gc.call_runtime(result, callee, arguments);
    c.end(result);
    return load(c.gc);
  }
};
INSTANTIATE_TEST_SUITE_P(, CompiledArguments, testing::ValuesIn(settings_for({Tool::kAsmjit})),
                         setting_name);

TEST_P(CompiledArguments, PassThroughEachKindOfCall) {
  for_each_shape([&](auto shape) {
    for (const std::uint32_t alignment : {8U, kIsX64 ? 64U : 16U}) {
      const Code code =
          chain_to(Address::of(shape.collecting), shape.kinds(), shape.kResultKind, alignment);
      EXPECT_EQ(shape.enter(mutator, code.start()), shape.result());
    }
  });
}

TEST_P(CompiledArguments, PassThroughTheThunksOfACodeSpace) {
  CodeSpace space;
  for_each_shape([&](auto shape) {
    const Code code =
        chain_to(Address::of(shape.collecting), shape.kinds(), shape.kResultKind, 8, &space);
    EXPECT_EQ(shape.enter(mutator, code.start()), shape.result());
  });
}

TEST_P(CompiledArguments, PassThroughALeafCallAndATailCallOfCxx) {
  for_each_shape([&](auto shape) {
    Compiling<> c(heap.config());
    const std::vector<Reg> arguments = begin_with(c, shape.kinds());
    c.gc.call_leaf({}, Address::of(shape.leaf), arguments);
    c.collect();
    c.gc.leave_to(Address::of(shape.leaf), arguments);
    c.gc.end_function();
    EXPECT_EQ(shape.enter(mutator, load(c.gc).start()), shape.result());
  });
}

TEST_P(CompiledArguments, ExceptionsUnwindTheirCalls) {
  for_each_shape([&](auto shape) {
    const Code code = chain_to(Address::of(shape.throwing), shape.kinds(), shape.kResultKind);
    EXPECT_THROW(shape.enter(mutator, code.start()), Thrown);
    EXPECT_EQ(mutator.block().frame_link, nullptr);
  });
}

TEST_P(CompiledArguments, UnwindFromEveryInstruction) {
  for_each_shape([&](auto shape) {
    const Code code = chain_to(Address::of(shape.leaf), shape.kinds(), shape.kResultKind);
    expect_exact_unwinding(code, [&] { shape.enter(mutator, code.start()); });
  });
}

double weigh(double a, float b, double c, float d) {
  return a + 10 * double{b} + 100 * c + 1000 * double{d};
}

TEST_P(CompiledArguments, MayRepeatAndTakeTheResult) {
  Compiling<> c(heap.config());
  const Reg x = new_register(c, 'd');
  const Reg y = new_register(c, 'f');
  c.begin("f", {x, y});
  c.gc.call_runtime(x, Address::of(weigh), {x, y, x, y});
  c.end(x);
  EXPECT_EQ(mutator.call<double>(load(c.gc).start(), mutator.thread(), 1.0, 2.0F), 2121.0);
}

W number_of_last(Thread thread, W /*a*/, W /*b*/, W /*c*/, W /*d*/, W /*e*/, W /*f*/, W /*g*/,
                 const W* number) {
  const W content = *number;
  collect_fully(thread);
  return content;
}

TEST_P(CompiledArguments, ReferencesOnTheStackAreUpdatedInBothFrames) {
  Compiling<> c(heap.config());
  const Label callee = c.gc.new_label();
  const Reg object = c.ref();
  const Reg sum = c.word();
  c.begin("caller", {object});
  std::vector<Reg> arguments(11, object);
  arguments.front() = c.gc.thread();
  c.gc.call(sum, callee, arguments);
  c.ops.add_mem(sum, {object, number.offset});
  c.end(sum);

  c.gc.bind(callee);
  std::vector<Reg> objects(10);
  std::ranges::generate(objects, [&] { return c.ref(); });
  c.begin("callee", objects);
  c.collect();
  const Reg pointer = c.word();
  const Reg total = c.word();
  c.ops.add(pointer, objects.back(), number.offset);
  arguments.assign(9, pointer);
  arguments.front() = c.gc.thread();
  c.gc.call_runtime(total, Address::of(number_of_last), arguments);
  for (const Reg each : objects) c.ops.add_mem(total, {each, number.offset});
  c.end(total);
  const Code code = load(c.gc);
  EXPECT_EQ(mutator.call(code.start(), mutator.thread(), make_cell(3)), 36U);
}

TEST_P(CompiledArguments, ThatCannotWorkAreRefused) {
  Compiling<> c(heap.config());
  const Address callee = Address::of(collect_young);
  const Reg x = new_register(c, 'd');
  const Reg whole = CompilerEmitter::floating(
      c.cc.WEIR_FOR_HOST(WEIR_ASMJIT(newXmm, new_xmm), WEIR_ASMJIT(newVecQ, new_vec_q))());
  expect_refusal("64-bit virtual", [&] { c.gc.begin_function("f", {x}); });
  expect_refusal("64-bit virtual", [&] { c.gc.holds_ref(x); });
  c.begin("f", {x});
  expect_refusal("one float or one double", [&] { c.gc.call({}, callee, {whole}); });
  expect_refusal("one float or one double", [&] { c.gc.leave(whole); });
  expect_refusal("64-bit virtual", [&] { c.gc.call({}, x, {}); });
  expect_refusal("only for an assembler",
                 [&] { c.gc.call({}, callee, {}, {.outgoing_bytes = 8}); });
  expect_refusal("received only 0", [&] { c.gc.leave_to(callee, std::vector(9, x)); });
  expect_refusal("received only 0",
                 [&] { c.gc.leave_to(callee, std::vector(kWordRegisters + 1, c.gc.thread())); });
  c.end(x);
  EXPECT_EQ(mutator.call<double>(load(c.gc).start(), mutator.thread(), 0.25), 0.25);
}

}  // namespace
}  // namespace weir::test
