// Functions in virtual registers, run against the heap.
#include "jit/asmjit/compiler_compat.h"
#include "tests/frames/compiler_fixture.h"

namespace weir::test {
namespace {

class Compiled : public testing::TestWithParam<Setting>, public CellHeap, public Compiling<> {
 public:
  Compiled() : CellHeap(moving_heap_options(GetParam())), Compiling(heap.config()) {}

  template <class Result = std::uint64_t>
  Result run(const Code& code, auto... arguments) {
    return mutator.call<Result>(code.start(), mutator.thread(), arguments...);
  }
  Reg number_in(Reg object) {
    const Reg result = word();
    ops.load(result, {object, number.offset});
    return result;
  }
  Reg new_cell(detail::Operand content) {
    const Reg object = ref();
    gc.allocate(object, cell);
    ops.store({object, number.offset}, content);
    return object;
  }
};
INSTANTIATE_TEST_SUITE_P(, Compiled, testing::ValuesIn(settings_for({Tool::kAsmjit})),
                         setting_name);

TEST_P(Compiled, BuildsAListAcrossCollectionsAtItsAllocation) {
  const Reg count = word();
  const Reg list = value();  // starts as 0
  const Label loop = gc.new_label();
  begin("iota", {count});
  gc.bind(loop);
  const Reg head = new_cell(count);
  gc.store(head, next, list, kFresh);
  gc.box(list, head);
  gc.poll();
  ops.sub(count, count, 1);
  ops.branch(count, Cond::kNotEqual, 0, loop);
  end(head);
  const Code code = load(gc);

  // Together the lists are more than the heap holds.
  for (int round = 0; round < 4; ++round) {
    std::uint64_t length = 0;
    for (Ref at = run<Ref>(code, 100'000); at; at = mutator.load_ref(at, next)) {
      if (number_of(at) != ++length) FAIL() << "at cell " << length;
    }
    EXPECT_EQ(length, 100'000U);
  }
  EXPECT_GT(heap.statistics().young_collections + heap.statistics().full_collections, 0U);
}

TEST_P(Compiled, UpdatesWhatASafepointLists) {
  const std::vector parameters = {word(), word(), word(), word()};
  const Reg out = parameters[3];
  begin("lists", parameters);
  collect({.live_refs = {parameters[0]},
           .live_values = {parameters[1]},
           .derived = {{parameters[2], parameters[1]}}});
  for (std::size_t i = 0; i < 3; ++i) ops.store({out, 8 * static_cast<int>(i)}, parameters[i]);
  end();

  const Ref first = make_cell(1);
  const Ref second = make_cell(2);
  std::array<Address, 3> words;
  run<void>(load(gc), first, mutator.box(second), second.address() + number.offset, words.data());
  const Ref moved = mutator.codec().unbox(Value(words[1].bits()));
  EXPECT_NE(Ref(words[0]), first);
  EXPECT_EQ(number_of(Ref(words[0])), 1U);
  EXPECT_NE(moved, second);
  EXPECT_EQ(words[2], moved.address() + number.offset);
}

TEST_P(Compiled, KeepsTheBaseOfADerivedPointerAlive) {
  const Reg object = ref();
  const Reg pointer = gc.holds_derived(word(), object);
  const Reg result = word();
  begin("derives", {object});
  ops.add(pointer, object, number.offset);
  collect();
  collect();
  ops.load(result, {pointer});
  end(result);
  EXPECT_EQ(run(load(gc), make_cell(21)), 21U);
}

TEST_P(Compiled, MapsOnlyWhatIsLive) {
  const Reg needed = ref();
  const Reg dead = ref();
  const Reg replaced = ref();
  begin("forgets", {needed, dead, replaced});
  collect();
  ops.move(replaced, 0);
  const Reg result = number_in(needed);
  ops.add(result, result, replaced);
  end(result);
  const Code code = load(gc);
  ASSERT_EQ(code.info().stack_maps.size(), 1U);
  EXPECT_EQ(code.info().stack_maps[0].refs.size(), 1U);
  EXPECT_EQ(run(code, make_cell(5), Address(0xbad0), Address(0xbad8)), 5U);
}

TEST_P(Compiled, CallsByLabelRegisterAndAddress) {
  // second(thread, a, b) collects, and returns b.
  Compiling<> other(heap.config());
  const Reg kept = other.ref();
  other.begin("second", {other.word(), kept});
  other.collect();
  other.end(kept);
  const Code second = load(other.gc);

  const Label forward = gc.new_label();
  const Reg target = word();
  begin("calls", {target});
  const Reg sum = word(0);
  const Reg held = new_cell(1000);
  for (const Callee& callee : {Callee(forward), Callee(target), Callee(second.start())}) {
    const Reg object = new_cell(7);
    gc.call(object, callee, {gc.thread(), target, object});
    ops.add(sum, sum, number_in(object));
    gc.call(object, callee, {gc.thread(), held, held});
    ops.add(sum, sum, number_in(object));
  }
  end(sum);

  // Tail calls of each kind, which need their frames' registers.
  Address jump_target;
  const Label by_register = gc.new_label();
  const Label by_address = gc.new_label();
  for (const Label entry : {forward, by_register, by_address}) {
    const Reg object = ref();
    const Reg ignored = word();
    gc.bind(entry);
    begin("jumps", {ignored, object});
    const Reg callee = word();
    if (entry == by_register) {
      gc.load_root(callee, {Address::of(&jump_target), SlotKind::kRaw});
    }
    collect();
    gc.leave_to(entry == forward       ? Callee(by_register)
                : entry == by_register ? Callee(callee)
                                       : Callee(second.start()),
                {gc.thread(), ignored, object});
    gc.end_function();
  }
  const Code code = load(gc);
  jump_target = code.start() + gc.offset_of(by_address);
  EXPECT_EQ(run(code, second.start()), 3U * 1007);
}

TEST_P(Compiled, LoopsByTailCallsInConstantSpace) {
  const Label self = gc.new_label();
  const Label done = gc.new_label();
  const Reg count = word();
  const Reg sum = word();
  gc.bind(self);
  begin("counts", {count, sum});
  ops.branch(count, Cond::kEqual, 0, done);
  ops.add(sum, sum, count);
  ops.sub(count, count, 1);
  gc.leave_to(self, {gc.thread(), count, sum});
  gc.bind(done);
  end(sum);
  EXPECT_EQ(run(load(gc), 2'000'000, 0), 2'000'001'000'000U);
}

TEST_P(Compiled, PassesReferencesOnTheStack) {
  const Label callee = gc.new_label();
  begin("caller");
  std::vector<Reg> arguments = {gc.thread()};
  for (std::uint64_t i = 0; i < 15; ++i) arguments.push_back(new_cell(1U << i));
  const Reg result = word();
  gc.call(result, callee, arguments);
  ops.add(result, result, number_in(arguments.back()));
  end(result);

  std::vector<Reg> parameters(15);
  for (Reg& parameter : parameters) parameter = ref();
  gc.bind(callee);
  begin("callee", parameters);
  collect();
  const Reg sum = word(0);
  for (const Reg parameter : parameters) ops.add(sum, sum, number_in(parameter));
  end(sum);
  EXPECT_EQ(run(load(gc)), 0x7fffU + 0x4000);
}

// Far more words than registers are live across the call, so the frame saves them all.
TEST_P(Compiled, IsWalkedFromAnAssemblersFrameAndUnwound) {
  for (const bool keeps_frame_pointer : {false, true}) {
    Compiling<> inner(heap.config());
    const Reg action = inner.word();
    asmjit::FuncNode& node = inner.begin("crowded", {action});
    if (keeps_frame_pointer) node.frame().WEIR_ASMJIT(setPreservedFP, set_preserved_fp)();
    std::vector<Reg> words(40);
    for (Reg& reg : words) reg = inner.word(&reg - words.data());
    inner.gc.call_runtime({}, action, {inner.gc.thread()});
    for (const Reg reg : std::span(words).subspan(1)) inner.ops.add(words[0], words[0], reg);
    inner.end(words[0]);
    const Code crowded = load(inner.gc);

    for (const Reg holder : kSaved) {
      const std::shared_ptr<Emitter> outer = make_emitter(Tool::kAsmjit, heap.config());
      outer->begin_function("holder", FrameInfo::with(0, {holder}));
      outer->builder().move(holder, kArgument[2]);
      outer->call(crowded.start(), {.live_refs = {holder}});
      outer->builder().add_mem(kResult, {holder, number.offset});
      outer->leave();
      outer->end_function();
      const Code code = load(*outer);
      EXPECT_EQ(run(code, collect_young, make_cell(1000)), 1000U + 780);
      EXPECT_THROW(run(code, collect_and_throw, make_cell(0)), Thrown);
      EXPECT_EQ(mutator.block().frame_link, nullptr);
    }
  }
}

TEST_P(Compiled, IsWalkedWhenItAlignsItsStack) {
  const Label callee = gc.new_label();
  const Reg object = ref();
  begin("outer", {object});
  gc.call({}, callee, {gc.thread()});
  end(number_in(object));

  gc.bind(callee);
  begin("aligned");
  const auto area = cc.WEIR_ASMJIT(newStack, new_stack)(64, kIsX64 ? 64 : 16);
  const auto held = detail::compat::gp(kHostIsa, gc.thread());
  kIsX64 ? cc.emit(asmjit::x86::Inst::kIdMov, area, held)
         : cc.emit(asmjit::a64::Inst::kIdStr, held, area);
  const Reg own = new_cell(2);
  collect();
  end(number_in(own));
  EXPECT_EQ(run(load(gc), make_cell(31)), 31U);
}

TEST_P(Compiled, AdoptsAFunctionWithAnySignature) {
  // double keeps(Thread, double), whose argument lives across an allocation's slow path.
  detail::compat::Signature signature(asmjit::CallConvId::kCDecl);
  signature.WEIR_ASMJIT(addArg, add_arg)(asmjit::TypeId::kUInt64);
  signature.WEIR_ASMJIT(addArg, add_arg)(asmjit::TypeId::kFloat64);
  signature.WEIR_ASMJIT(setRet, set_ret)(asmjit::TypeId::kFloat64);
  asmjit::FuncNode* node = cc.WEIR_ASMJIT(addFunc, add_func)(signature);
  const Reg thread = word();
  detail::compat::AnyReg real;
  (void)cc.WEIR_ASMJIT(_newReg, _new_reg)(detail::compat::out(real), asmjit::TypeId::kFloat64x1);
  node->WEIR_ASMJIT(setArg, set_arg)(0, detail::compat::gp(kHostIsa, thread));
  node->WEIR_ASMJIT(setArg, set_arg)(1, real);
  gc.adopt_function("keeps", thread);
  new_cell(1);
  cc.ret(real);
  gc.end_function();
  const Code code = load(gc);
  EXPECT_EQ(code.entry<double(Thread, double)>()(mutator.thread(), 2.5), 2.5);
  EXPECT_EQ(code.info().ranges[0].name, "keeps");
}

TEST_P(Compiled, BranchesWhenAnAllocationFails) {
  const Reg length = word();
  const Reg kept = ref();
  const Label failed = gc.new_label();
  begin("tries", {length, kept});
  gc.allocate_array(ref(), heap.define_data_array("bytes", 1), length, {.on_failure = failed});
  gc.leave(word(0));
  gc.bind(failed);
  end(number_in(kept));
  const Code code = load(gc);
  EXPECT_EQ(run(code, 10, make_cell(3)), 0U);
  EXPECT_EQ(run(code, 1 << 30, make_cell(3)), 3U);
}

TEST_P(Compiled, DropsTheMapsOfUnreachableCode) {
  const Reg object = ref();
  begin("returns_early", {object});
  collect();
  gc.leave(number_in(object));
  new_cell(1);
  collect();
  gc.leave_to(Address::of(collect_young), {gc.thread()});
  gc.end_function();
  const Code code = load(gc);
  EXPECT_EQ(code.info().stack_maps.size(), 1U);
  EXPECT_EQ(run(code, make_cell(8)), 8U);
}

TEST_P(Compiled, RefusesMisuseAndCarriesOn) {
  const auto refused = [](const char* why, const std::function<void()>& action) {
    EXPECT_THAT(action, ThrowsMessage<Error>(HasSubstr(why)));
  };
  const Reg object = ref();
  const Reg narrow = cc.WEIR_ASMJIT(newInt32, new_gp32)();
  const Address callee = Address::of(collect_young);
  refused("own temporaries", [&] { CompilerEmitter(cc, heap.config(), {.thread = kThread}); });
  refused("only between", [&] { gc.load(word(), object, next); });
  refused("only between", [&] { gc.end_function(); });
  refused("listed twice", [&] { gc.begin_function("f", {object, object}); });
  refused("takes the thread", [&] { gc.begin_function("f", {}); });
  refused("no function open", [&] { gc.adopt_function("f", object); });
  refused("already declared", [&] { gc.holds_value(object); });
  refused("is not declared", [&] { gc.holds_derived(word(), word()); });
  refused("64-bit virtual", [&] { gc.holds_ref(narrow); });

  begin("f", {object});
  refused("has not ended", [&] { begin("g"); });
  refused("has not ended", [&] { gc.finish(); });
  refused("must be a virtual", [&] { gc.allocate(kResult, cell); });
  refused("64-bit virtual", [&] { gc.allocate(narrow, cell); });
  refused("64-bit virtual", [&] { gc.call({}, callee, {kResult}); });
  refused("frame's locals", [&] { gc.poll({.live_refs = {Location::stack(0)}}); });
  refused("also listed", [&] { gc.call(object, callee, {}, {.live_refs = {object}}); });
  refused("at most 16", [&] { gc.call_runtime({}, callee, std::vector(17, object)); });
  refused("callee is null", [&] { gc.call_leaf({}, Address(), {}); });
  refused("own functions", [&] { static_cast<Emitter&>(gc).call_runtime(callee); });
  collect();
  end(number_in(object));
  EXPECT_EQ(run(load(gc), make_cell(9)), 9U);
  refused("is finished", [&] { begin("late"); });
}

TEST_P(Compiled, RefusesADerivedPointerThatOutlivesItsBase) {
  const Reg object = ref();
  const Reg pointer = gc.holds_derived(word(), object);
  begin("f", {object});
  ops.add(pointer, object, 8);
  gc.allocate(object, cell);
  gc.leave(pointer);
  EXPECT_THAT([&] { gc.end_function(); }, ThrowsMessage<Error>(HasSubstr("derived from it")));
  EXPECT_THROW(gc.finish(), Error);
}

}  // namespace
}  // namespace weir::test
