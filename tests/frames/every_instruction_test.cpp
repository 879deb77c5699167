// An unwinder reaches main, with the callers' registers, from every instruction that Weir emits.
#include <cstdlib>

#include "tests/frames/compiler_fixture.h"
#include "tests/frames/stepper.h"
#include "weir/detail/alignment.h"

extern "C" const std::uint8_t weir_enter_return[];

namespace weir::test {
namespace {

using testing::IsEmpty;

constexpr RegSet kCalleeSaved = detail::kHostTraits.callee_saved;

void do_nothing() {}

// The trampoline ends with two instructions after its call.
std::span<const std::uint8_t> entry_trampoline() {
  // An AArch64 assembler cannot start a row inside an instruction, which LLVM's libunwind needs.
  if (!kIsX64 && unwinder_is_llvm()) return {};
  return {Address::of(&detail::weir_enter).as<const std::uint8_t>(),
          weir_enter_return + (kIsX64 ? 3 : 8)};
}

Steps step_through(const Code& code, const std::function<void()>& run) {
  return unwind_at_each_step({code.start().as<const std::uint8_t>(), code.info().size_bytes}, run,
                             entry_trampoline());
}

// Ranges whose names start with `required` must have run.
void expect_exact(const Code& code, const Steps& steps, std::string_view required = "") {
  EXPECT_THAT(steps.offsets(Unwound::kWrongly), IsEmpty());
  EXPECT_THAT(steps.offsets(Unwound::kStopped), IsEmpty());
  EXPECT_TRUE(steps.visited(0, 1));
  for (const CodeRange& range : code.info().ranges) {
    if (!range.name.starts_with(required)) continue;
    EXPECT_TRUE(steps.visited(range.begin, range.end)) << range.name;
  }
}

// Nothing collects here, so the code needs no stack maps, and the queues need no runtime.
class Stepped : public testing::TestWithParam<Setting>, public CellHeap {
 public:
  Stepped()
      : CellHeap({.max_bytes = 64 << 20,
                  .barrier = GetParam().barrier,
                  .refs = GetParam().refs,
                  .workers = 1,
                  .huge_pages = false}) {}

  VmConfig config() const {
    VmSpec spec = *heap.config();
    spec.entries.satb_queue_full.address = Address::of(do_nothing);
    spec.entries.card_queue_full.address = Address::of(do_nothing);
    return VmConfig(spec);
  }
  std::shared_ptr<Emitter> emitter(bool force_slow_paths = false) const {
    return make_emitter(GetParam().tool, config(), {.force_slow_paths = force_slow_paths});
  }

  // Begins a function of (Thread, ...) that changes every callee-saved register.
  static void begin(Emitter& gc, std::string_view name, std::uint32_t local_bytes = 0) {
    gc.begin_function(name, FrameInfo::with(local_bytes, kCalleeSaved, kVectorMask));
    for (std::uint32_t id = 0; id < 32; id++) {
      if (kCalleeSaved.contains(Reg(id))) gc.builder().move(Reg(id), id);
    }
    copy_argument_2_to_vector(gc);
    gc.builder().move(kThread, kArgument[0]);
  }
  static void end(Emitter& gc) {
    gc.leave();
    gc.end_function();
  }

  Steps run(const Code& code, std::array<std::uint64_t, 3> words = {}) {
    return step_through(code, [&] {
      mutator.call<void>(code.start(), mutator.thread(), words[0], words[1], words[2]);
    });
  }

  // Runs every recipe by its fast path and by its slow one. `emit` gives the code for one.
  void check_recipes(const std::function<Code(const Stub&, bool force_slow_paths)>& emit) {
    for (const RecipeInfo& info : all_recipes()) {
      for (const bool is_slow : {false, true}) {
        SCOPED_TRACE(detail::concat(info.name, is_slow ? ", slow" : ", fast"));
        const Code code = emit(stub_for(info.recipe), is_slow);
        const std::array<std::uint64_t, 3> inputs = inputs_for(info.recipe);
        const bool logs = is_slow && has_satb(GetParam().barrier);
        std::uint8_t& is_marking =
            *(Address::of(&mutator.block()) + heap.config()->satb_active_offset).as<std::uint8_t>();
        if (logs) is_marking = 1;
        const Steps steps = run(code, inputs);
        if (logs) is_marking = 0;
        const bool is_store = info.recipe == Recipe::kStore;
        expect_exact(code, steps,
                     is_slow && info.recipe == Recipe::kPoll       ? "weir_thunk_safepoint"
                     : is_slow && info.recipe == Recipe::kAllocate ? "weir_thunk_allocate"
                     : logs && is_store                            ? "weir_thunk_satb"
                                                                   : "recipe.hot");
      }
    }
  }

 private:
  Stub stub_for(Recipe recipe) const {
    const bool on_array = recipe == Recipe::kAllocateArray ||
                          recipe == Recipe::kAllocateFixedArray || recipe == Recipe::kLoadElement ||
                          recipe == Recipe::kStoreElement;
    return {.recipe = recipe,
            .offset = on_array ? first_element() : next.offset,
            .type = on_array ? cells_ : cell,
            .length = 3,
            .constant = WeakConstant(Address::of(&weak_cell_)),
            .root = Address::of(&weak_cell_)};
  }
  std::int32_t first_element() const { return TypeInfo(cells_).layout.header_bytes(); }

  std::array<std::uint64_t, 3> inputs_for(Recipe recipe) {
    const Ref holder = make_cell(1);
    const Ref item = make_cell(2);
    mutator.store(holder, next, item);
    const std::uint64_t object = detail::to_word(holder);
    const std::uint64_t value = detail::to_word(mutator.box(item));
    const std::uint64_t array = detail::to_word(mutator.allocate_array(cells_, 4));
    const std::uint64_t elements = array + static_cast<std::uint64_t>(first_element());
    const std::uint64_t type = TypeInfo(cell).descriptor.bits();
    weak_cell_ = Value(value);
    // clang-format off
    switch (recipe) {
      case Recipe::kLoadElement:
      case Recipe::kStoreElement: return {array, 1, value};
      case Recipe::kLoadTail:
      case Recipe::kStoreTail: return {object, 0, value};
      case Recipe::kStoreOwned: return {object, object + static_cast<std::uint64_t>(next.offset), value};
      case Recipe::kCopySlots: return {elements, elements, 2};
      case Recipe::kFillSlots: return {elements, 2, value};
      case Recipe::kAllocateArray: return {5};
      case Recipe::kIsSubtype: return {type, type};
      case Recipe::kCanStore: return {array, value};
      case Recipe::kUnbox:
      case Recipe::kIsCached:
      case Recipe::kIsRef: return {value};
      default: return {object, value, value};
    }
    // clang-format on
  }

  const Type& cells_ = heap.define_ref_array("cells", &cell);
  Value weak_cell_;
};

using EveryInstruction = Stepped;
INSTANTIATE_TEST_SUITE_P(, EveryInstruction, testing::ValuesIn(assembler_settings()), setting_name);

TEST_P(EveryInstruction, OfEachRecipeInAFunction) {
  check_recipes([&](const Stub& stub, bool is_slow) {
    const std::shared_ptr<Emitter> gc = emitter(is_slow);
    begin(*gc, "recipe");
    gc->emit(stub, kSaved[0], std::span(kArgument).subspan(1, info_of(stub.recipe).input_count));
    end(*gc);
    return gc->finish();
  });
}

TEST_P(EveryInstruction, OfEachCallableStub) {
  check_recipes([&](const Stub& stub, bool is_slow) {
    const std::shared_ptr<Emitter> gc = emitter(is_slow);
    gc->emit_callable(stub);
    return gc->finish();
  });
}

TEST_P(EveryInstruction, OfCallsAndSeveralExits) {
  const std::shared_ptr<Emitter> gc = emitter(true);
  detail::Builder& ops = gc->builder();
  const Label exits = gc->new_label();
  const Label leaf = gc->new_label();
  begin(*gc, "outer", 40);
  for (int exit = 0; exit < 4; exit++) {
    ops.move(kArgument[0], kThread);
    ops.move(kArgument[1], exit);
    gc->call(exits);
  }
  gc->call_runtime(Address::of(do_nothing));
  gc->call_leaf(Address::of(do_nothing));
  end(*gc);

  gc->bind(exits);
  begin(*gc, "exits", 600);
  const auto exit_if = [&](int number, const auto& leave) {
    const Label other = gc->new_label();
    ops.branch(kArgument[1], Cond::kNotEqual, number, other);
    gc->poll();
    leave();
    if (number == 1) gc->flush_cold_paths();
    gc->bind(other);
  };
  exit_if(0, [&] { gc->leave(); });
  exit_if(1, [&] { gc->leave_to(leaf); });
  exit_if(2, [&] { gc->leave_to(Address::of(do_nothing)); });
  end(*gc);

  gc->bind(leaf);
  gc->begin_function("leaf", {});
  end(*gc);
  const Code code = gc->finish();
  expect_exact(code, run(code));
}

TEST_P(EveryInstruction, OfASwitch) {
  const detail::StackBlock returns_at_once{
      .transfer = [](Thread, detail::StackBlock*, std::uint64_t word) { return word; }};
  const std::shared_ptr<Emitter> gc = emitter();
  begin(*gc, "switching");
  gc->switch_stack(kResult, kArgument[1], kArgument[2]);
  end(*gc);
  const Code code = gc->finish();
  expect_exact(code, run(code, {Address::of(&returns_at_once).bits()}));
}

// The thunks come first in the space, so the steps from its start take them in.
TEST_P(EveryInstruction, OfSharedThunksAndPatchSites) {
  CodeSpace space;
  const auto gc =
      make_emitter(GetParam().tool, config(), {.force_slow_paths = true, .space = &space});
  const CallSite site = gc->new_call_site(Address::of(do_nothing));
  begin(*gc, "sharing");
  gc->poll();
  gc->call_runtime(site);  // always through the site's stub
  gc->call_leaf(site);
  gc->leave_to(site);
  gc->end_function();
  const Code code = gc->finish();
  const Address first(detail::align_down(code.start().bits(), 4096));
  const std::uint64_t offset = code.start() - first;
  const CodeRange& stubs = code.info().ranges.back();
  // Not the site's word, which must not become a breakpoint.
  const Steps steps =
      unwind_at_each_step({first.as<const std::uint8_t>(), offset + stubs.end - 8},
                          [&] { mutator.call<void>(code.start(), mutator.thread()); });
  EXPECT_THAT(steps.offsets(Unwound::kWrongly), IsEmpty());
  EXPECT_THAT(steps.offsets(Unwound::kStopped), IsEmpty());
  EXPECT_TRUE(steps.visited(0, offset));
  EXPECT_TRUE(steps.visited(offset + stubs.begin, offset + stubs.end));
}

TEST_P(EveryInstruction, OfFramesOfEachSize) {
  for (const std::uint32_t local_bytes : {0U, 400U, 520U, 3800U, 4096U, 9000U, 20480U, 70000U}) {
    SCOPED_TRACE(local_bytes);
    const std::shared_ptr<Emitter> gc = emitter();
    begin(*gc, "sized", local_bytes);
    end(*gc);
    const Code code = gc->finish();
    expect_exact(code, run(code));
  }
}

TEST_P(EveryInstruction, OfFramelessCodeStopsTheUnwinder) {
  const std::shared_ptr<Emitter> gc = emitter(true);
  detail::Builder& ops = gc->builder();
  gc->use_registers(kArgument[0], {Reg(10), Reg(11)});
  ops.sub(kSp, kSp, 48);
  gc->poll();
  ops.add(kSp, kSp, 48);
  ops.emit({.code = detail::OpCode::kReturn});
  const Code code = gc->finish();
  const Steps steps =
      unwind_at_each_step({code.start().as<const std::uint8_t>(), code.info().size_bytes},
                          [&] { code.entry<void(Thread)>()(mutator.thread()); });
  EXPECT_GT(steps.at.size(), 30U);
  EXPECT_EQ(steps.offsets(Unwound::kStopped).size(), steps.at.size());
}

[[noreturn]] void throw_at_once() { throw Thrown{}; }

TEST_P(EveryInstruction, LeavesAFinalCallToItsOwnFunction) {
  const std::shared_ptr<Emitter> gc = emitter();
  begin(*gc, "never_returns", 40);
  gc->call_leaf(Address::of(throw_at_once));
  gc->end_function();
  begin(*gc, "next");
  end(*gc);
  const Code code = gc->finish();
  EXPECT_THROW(mutator.call<void>(code.start(), mutator.thread()), Thrown);
}

// The caller builds a frame in frameless code, and describes it afterwards.
TEST_P(EveryInstruction, GivesWayToAFrameThatIsDescribedByHand) {
  const std::shared_ptr<Emitter> gc = emitter();
  const FrameInfo frame = FrameInfo::with(24, {kThread});
  gc->builder().emit({.code = detail::OpCode::kPrologue,
                      .b = frame.core_spills.mask(),
                      .mem = {{}, static_cast<std::int32_t>(frame.size_bytes)}});
  gc->builder().move(kThread, kArgument[0]);
  gc->call_runtime(Address::of(throw_at_once));
  gc->flush_cold_paths();
  CodeInfo info = gc->info();
  info.ranges.front().frame = detail::layout_of(frame, gc->builder().target());
  const Code code(gc->bytes(), info);
  EXPECT_THROW(mutator.call<void>(code.start(), mutator.thread()), Thrown);
}

using EveryCompiledInstruction = Stepped;
INSTANTIATE_TEST_SUITE_P(, EveryCompiledInstruction,
                         testing::ValuesIn(settings_for({Tool::kAsmjit})), setting_name);

// Keeps enough values live across `body` that the function saves every register and spills.
void under_pressure(Compiling<>& c, const std::function<void()>& body) {
  std::vector<Reg> words;
  words.reserve(32);
  for (int i = 0; i < 32; i++) words.push_back(c.word(i));
  body();
  for (const Reg word : words) c.ops.add(words[0], words[0], word);
}

TEST_P(EveryCompiledInstruction, OfEachRecipe) {
  check_recipes([&](const Stub& stub, bool is_slow) {
    Compiling<> c(config(), {.force_slow_paths = is_slow});
    const std::vector<Reg> inputs = {c.word(), c.word(), c.word()};
    c.begin("recipe", inputs);
    under_pressure(c, [&] {
      c.gc.emit(stub, c.word(), std::span(inputs).first(info_of(stub.recipe).input_count));
    });
    c.end();
    return c.gc.finish();
  });
}

TEST_P(EveryCompiledInstruction, OfCallsAndSeveralExits) {
  // On AArch64, asmjit reaches no spill beyond 32 KiB.
  for (const std::uint32_t area_bytes : {8U, 3000U, 5000U, 24000U}) {
    for (const std::uint32_t alignment : {8U, kIsX64 ? 64U : 16U}) {
      SCOPED_TRACE(detail::concat(area_bytes, " bytes aligned to ", alignment));
      Compiling<> c(config(), {.force_slow_paths = true});
      const Label exits = c.gc.new_label();
      const Label leaf = c.gc.new_label();
      c.begin("outer");
      for (int exit = 0; exit < 4; exit++) c.gc.call({}, exits, {c.gc.thread(), c.word(exit)});
      c.gc.call_runtime({}, Address::of(do_nothing), {});
      c.end();

      c.gc.bind(exits);
      const Reg chosen = c.word();
      c.begin("exits", {chosen});
      c.use_stack(area_bytes, alignment);
      const auto vector =
          c.cc.WEIR_FOR_HOST(WEIR_ASMJIT(newXmm, new_xmm), WEIR_ASMJIT(newVecD, new_vec_d))();
      c.cc.WEIR_FOR_HOST(movq, fmov)(vector, detail::compat::gp(kHostIsa, chosen).as<HostGp>());
      under_pressure(c, [&] { c.gc.call_leaf({}, Address::of(do_nothing), {}); });
      c.cc.WEIR_FOR_HOST(movq, fmov)(detail::compat::gp(kHostIsa, c.word()).as<HostGp>(), vector);
      const auto exit_if = [&](int number, const auto& leave) {
        const Label other = c.gc.new_label();
        c.ops.branch(chosen, Cond::kNotEqual, number, other);
        c.gc.poll();
        leave();
        c.gc.bind(other);
      };
      exit_if(0, [&] { c.gc.leave(); });
      exit_if(1, [&] { c.gc.leave_to(leaf, {c.gc.thread()}); });
      exit_if(2, [&] { c.gc.leave_to(Address::of(do_nothing), {}); });
      c.end();

      c.gc.bind(leaf);
      c.begin("leaf");
      c.end();
      const Code code = c.gc.finish();
      expect_exact(code, run(code));
    }
  }
}

// The run under LLVM's libunwind would pass without it, too.
TEST(Unwinder, IsTheOneThatWasAskedFor) {
  EXPECT_EQ(unwinder_is_llvm(), std::getenv("WEIR_TEST_LLVM_LIBUNWIND") != nullptr);
}

}  // namespace
}  // namespace weir::test
