// Functions in virtual registers that are walked, landed in, suspended and deoptimised.
#include <atomic>
#include <bit>
#include <functional>
#include <thread>

#include "tests/frames/compiler_fixture.h"
#include "weir/code_space.h"
#include "weir/stack_frame.h"

namespace weir::test {
namespace {

using testing::ElementsAre;

// Of each kind of value, more than either ISA has registers for.
constexpr std::uint64_t kMany = 36;
// The same, and so few that they stay in callee-saved registers.
constexpr std::array<std::uint64_t, 2> kPressures = {2, kMany};

using Hook = std::function<std::uint64_t(Mutator&)>;
std::uint64_t run_hook(Thread thread, const Hook* hook) { return (*hook)(Mutator::of(thread)); }

std::uint64_t bits(double number) { return std::bit_cast<std::uint64_t>(number); }
double to_double(std::uint64_t word) { return static_cast<double>(word); }
float to_float(std::uint64_t word) { return static_cast<float>(word); }
std::uint64_t from_double(double number) { return static_cast<std::uint64_t>(number); }
std::uint64_t from_float(float number) { return static_cast<std::uint64_t>(number); }

HeapOptions stressed(const Setting& setting) {
  HeapOptions options = moving_heap_options(setting);
  options.stress.collect_every = 7;
  return options;
}

// One block of code, and the values that its functions keep.
class Program : public Compiling<> {
 public:
  explicit Program(CellHeap& cells, const EmitterOptions& options = {})
      : Compiling(cells.heap.config(), options), cells_(cells) {}

  Reg new_cell(detail::Operand content) {
    const Reg object = ref();
    gc.allocate(object, cells_.cell);
    ops.store({object, cells_.number.offset}, content);
    return object;
  }
  Reg number_in(Reg object) {
    const Reg result = word();
    ops.load(result, {object, cells_.number.offset});
    return result;
  }
  Reg double_register() {
    return CompilerEmitter::floating(
        cc.WEIR_FOR_HOST(WEIR_ASMJIT(newXmmSd, new_xmm_sd), WEIR_ASMJIT(newVecD, new_vec_d))());
  }
  Reg new_double(std::uint64_t content) {
    return converted(double_register(), to_double, word(content));
  }
  Reg new_float(std::uint64_t content) {
    const Reg number = CompilerEmitter::floating(
        cc.WEIR_FOR_HOST(WEIR_ASMJIT(newXmmSs, new_xmm_ss), WEIR_ASMJIT(newVecS, new_vec_s))());
    return converted(number, to_float, word(content));
  }
  Reg converted(Reg result, auto* function, Reg argument) {
    gc.call_leaf(result, Address::of(function), {argument});
    return result;
  }

  // Cells, words and doubles, each of which holds one of the numbers from 1 to `count`.
  struct Kept {
    std::vector<Reg> cells, words, doubles;
  };
  Kept keep(std::uint64_t count) {
    Kept kept;
    for (std::uint64_t i = 1; i <= count; ++i) {
      kept.cells.push_back(new_cell(i));
      kept.words.push_back(word(i));
      kept.doubles.push_back(new_double(i));
    }
    return kept;
  }
  static std::uint64_t sum_of(std::uint64_t count) { return 3 * count * (count + 1) / 2; }
  Reg sum(const Kept& kept, detail::Operand start) {
    const Reg total = word(start);
    for (const Reg object : kept.cells) ops.add(total, total, number_in(object));
    for (const Reg content : kept.words) ops.add(total, total, content);
    for (const Reg number : kept.doubles)
      ops.add(total, total, converted(word(), from_double, number));
    return total;
  }

  Reg call_hook(const Hook& hook, const Safepoint& at = {}) {
    const Reg result = word();
    gc.call_runtime(result, Address::of(run_hook), {gc.thread(), word(Address::of(&hook))}, at);
    return result;
  }
  Reg call(const Callee& callee, const Safepoint& at = {}) {
    const Reg result = word();
    gc.call(result, callee, {gc.thread()}, at);
    return result;
  }
  // A whole function, which fills every register and gives sum_of(kMany) more than `hook` does.
  void add_busy_function(Label entry, const Hook& hook) {
    gc.bind(entry);
    begin("busy");
    const Kept kept = keep(kMany);
    end(sum(kept, call_hook(hook)));
  }

  Code load() { return cells_.load(gc); }

 private:
  CellHeap& cells_;
};

class CompiledStacks : public testing::TestWithParam<Setting>, public CellHeap {
 public:
  CompiledStacks() : CellHeap(stressed(GetParam())) {}

  template <class Result = std::uint64_t>
  Result run(const Code& code, auto... arguments) {
    return mutator.call<Result>(code.start(), mutator.thread(), arguments...);
  }
  StackFrame newest() { return StackFrame::newest(mutator).value(); }

  // A stack that runs `code(thread)`, and then gives its result to `resumer`.
  std::unique_ptr<Stack> fiber_for(const Code& code) {
    std::unique_ptr<Stack> fiber = make_stack(mutator, {.memory = memory_});
    fiber->restart(mutator, [&](Mutator& first, std::uint64_t) {
      const std::uint64_t result = first.call(code.start(), first.thread());
      return Stack::Exit{*resumer, result};
    });
    return fiber;
  }
  std::uint64_t resume(Mutator& by, Stack& fiber, std::uint64_t word = 0) {
    resumer = &Stack::current(by);
    return transfer(by, fiber, word);
  }
  Reg yield(Program& p, Reg word, const Safepoint& at = {}) {
    const Reg stack = p.word(Address::of(&resumer));
    const Reg result = p.word();
    p.ops.load(stack, {stack});
    p.gc.switch_stack(result, stack, word, at);
    return result;
  }
  void on_another_thread(const std::function<void(Mutator&)>& body) {
    const Parked parked(mutator);
    std::thread([&] {
      Mutator other(heap);
      body(other);
    }).join();
  }

  Stack* resumer = nullptr;

 private:
  std::vector<std::byte> memory_ = std::vector<std::byte>(512 << 10);
};
INSTANTIATE_TEST_SUITE_P(, CompiledStacks, testing::ValuesIn(settings_for({Tool::kAsmjit})),
                         setting_name);

auto refuses(const char* cause) { return ThrowsMessage<Error>(HasSubstr(cause)); }

// ---- The walk

TEST_P(CompiledStacks, ShowWhatIsListedInOrderAndThenWhatIsDeclared) {
  const Hook inspect = [&](Mutator&) {
    heap.collect();
    const StackFrame frame = newest();
    EXPECT_EQ(frame.name(), "lists");
    EXPECT_EQ(frame.site_word(), 0xfeed'0000'0001U);
    EXPECT_EQ(frame.ref_count(), kMany);
    for (std::size_t i = 0; i + 1 < kMany; ++i) EXPECT_EQ(number_of(frame.ref(i)), kMany - i);
    EXPECT_EQ(number_of(frame.ref(kMany - 1)), 1U);
    EXPECT_EQ(frame.value_count(), 1U);
    EXPECT_EQ(number_of(mutator.unbox(frame.value(0))), 500U);
    EXPECT_EQ(frame.data_count(), 2 * kMany);
    for (std::size_t i = 0; i < kMany; ++i) {
      EXPECT_EQ(frame.data(2 * i), bits(to_double(i + 1)));
      EXPECT_EQ(frame.data(2 * i + 1), i + 1);
    }
    return 0;
  };
  Program p(*this);
  p.begin("lists");
  const Program::Kept kept = p.keep(kMany);
  const Reg boxed = p.word();
  p.gc.box(boxed, p.new_cell(500));
  Safepoint at{.live_refs = {kept.cells.rbegin(), kept.cells.rend() - 1},
               .live_values = {boxed},
               .site_word = 0xfeed'0000'0001};
  for (std::size_t i = 0; i < kMany; ++i)
    at.live_data.insert(at.live_data.end(), {kept.doubles[i], kept.words[i]});
  p.end(p.sum(kept, p.call_hook(inspect, at)));
  EXPECT_EQ(run(p.load()), Program::sum_of(kMany));
}

TEST_P(CompiledStacks, GoOnWithWhatWasWrittenToARegisterThatIsListedTwice) {
  const Hook change = [&](Mutator&) {
    const StackFrame frame = newest().caller().value();
    frame.set_data(0, 10);
    frame.set_data(3, bits(200));
    frame.set_data(4, std::bit_cast<std::uint32_t>(3000.0F));
    frame.set_ref(0, make_cell(40'000));
    heap.collect();
    EXPECT_EQ(frame.data(2), 10U);
    EXPECT_EQ(frame.data(1), bits(200));
    EXPECT_EQ(frame.data(5), frame.ref(0).address().bits());
    return 0;
  };
  Program p(*this);
  const Label busy = p.gc.new_label();
  p.begin("is changed");
  const Program::Kept kept = p.keep(1);
  const Reg single = p.new_float(1);
  p.call(busy, {.live_refs = {kept.cells[0]},
                .live_data = {kept.words[0], kept.doubles[0], kept.words[0], kept.doubles[0],
                              single, kept.cells[0]}});
  p.end(p.sum(kept, p.converted(p.word(), from_float, single)));
  p.add_busy_function(busy, change);
  EXPECT_EQ(run(p.load()), 43'210U);
}

TEST_P(CompiledStacks, UpdateADeclaredReferenceThatOnlyTheDataNeeds) {
  const Hook read = [&](Mutator&) {
    heap.collect();
    return number_of(Ref(Address(newest().data(0)))) +
           *Address(newest().data(1)).as<std::uint64_t>();
  };
  Program p(*this);
  p.begin("forgets");
  const Reg object = p.new_cell(30);
  const Reg base = p.new_cell(12);
  const Reg inside = p.gc.holds_derived(p.word(), base);
  p.ops.add(inside, base, number.offset);
  p.end(p.call_hook(read, {.live_data = {object, inside}}));
  EXPECT_EQ(run(p.load()), 42U);
}

TEST_P(CompiledStacks, ShowTheirDataAtAPoll) {
  Program p(*this);
  const Hook request = [&](Mutator&) {
    mutator.interrupt([&](Mutator&) {
      const StackFrame frame = newest();
      EXPECT_EQ(frame.site_word(), 9U);
      frame.set_data(0, frame.data(0) + 100);
      frame.set_data(1, bits(std::bit_cast<double>(frame.data(1)) + 1000));
      heap.collect();
    });
    return 0;
  };
  p.begin("polls");
  const Program::Kept kept = p.keep(kMany);
  p.call_hook(request);
  p.gc.poll({.live_data = {kept.words[3], kept.doubles[5]}, .site_word = 9});
  p.end(p.sum(kept, 0));
  EXPECT_EQ(run(p.load()), Program::sum_of(kMany) + 1100);
}

TEST_P(CompiledStacks, PayForNeitherASiteWordNorTheThreadUnlessItMayChange) {
  const auto emitted = [&](const EmitterOptions& options, const Safepoint& at) {
    Program p(*this, options);
    p.begin("f");
    const Reg object = p.new_cell(1);
    p.collect(at);
    p.end(object);
    std::size_t copies = 0;
    for (const StackMap& map : p.gc.info().stack_maps) copies += map.thread_copies.size();
    return std::pair(p.gc.bytes(), copies);
  };
  const auto plain = emitted({}, {});
  EXPECT_EQ(plain.second, 0U);
  EXPECT_EQ(emitted({}, {.site_word = 1}), plain);
  EXPECT_EQ(emitted({.may_change_threads = true}, {}).second, 2U);
}

// ---- Landing pads

TEST_P(CompiledStacks, HaveEveryRegisterAtALandingPad) {
  bool lands = false;
  const Hook leave = [&](Mutator&) {
    heap.collect();
    if (lands) land_at_nearest_pad(mutator, 7);
    return 5;
  };
  for (const std::uint64_t count : kPressures) {
    for (const bool is_direct : {false, true}) {
      Program p(*this);
      const Label busy = p.gc.new_label();
      const Label pad = p.gc.new_label();
      p.begin("catches");
      const Program::Kept kept = p.keep(count);
      const Reg only_at_pad = p.new_cell(1'000'000);
      const Reg result =
          is_direct ? p.call_hook(leave, {.landing_pad = pad}) : p.call(busy, {.landing_pad = pad});
      p.gc.leave(p.sum(kept, result));
      p.gc.bind(pad);
      p.collect();
      p.ops.add(result, result, p.number_in(only_at_pad));
      p.end(p.sum(kept, result));
      p.add_busy_function(busy, leave);
      const Code code = p.load();

      lands = true;
      EXPECT_EQ(run(code), Program::sum_of(count) + 1'000'007);
      lands = false;
      EXPECT_EQ(run(code), Program::sum_of(count) + 5 + (is_direct ? 0 : Program::sum_of(kMany)));
    }
  }
}

// The pad lies before its two calls, and its word is a reference.
TEST_P(CompiledStacks, LandAgainAndAgainInALoop) {
  std::uint64_t calls = 0;
  const Hook raise = [&](Mutator&) {
    ++calls;
    if (calls % 3 != 0 && calls < 30) newest().land(make_cell(calls).address().bits());
    return 0;
  };
  CodeSpace space;
  Program p(*this, {.space = &space});
  const Label pad = p.gc.new_label();
  p.begin("retries");
  const Reg total = p.word(0);
  const Reg thrown = p.new_cell(0);
  p.gc.bind(pad);
  p.collect();
  p.ops.add(total, total, p.number_in(thrown));
  for (int i = 0; i < 2; ++i) {
    p.gc.call_runtime(thrown, Address::of(run_hook), {p.gc.thread(), p.word(Address::of(&raise))},
                      {.landing_pad = pad});
  }
  p.end(total);
  EXPECT_EQ(run(p.load()), 29 * 30 / 2 - 3 * (9 * 10 / 2));
}

TEST_P(CompiledStacks, LandAtACallWithArgumentsOnTheStackInAnAlignedFrame) {
  const Hook leave = [&](Mutator&) {
    heap.collect();
    land_at_nearest_pad(mutator);
    return 0;
  };
  Program p(*this);
  const Label pad = p.gc.new_label();
  p.begin("wide");
  p.cc.func()->frame().WEIR_ASMJIT(setPreservedFP, set_preserved_fp)();
  p.use_stack(64, kIsX64 ? 64 : 16);
  const Program::Kept kept = p.keep(12);
  std::vector<Reg> arguments = {p.gc.thread(), p.word(Address::of(&leave))};
  arguments.insert(arguments.end(), kept.words.begin(), kept.words.end());
  p.gc.call_runtime({}, Address::of(run_hook), arguments, {.landing_pad = pad});
  p.gc.leave(p.word(0));
  p.gc.bind(pad);
  p.end(p.sum(kept, 0));
  EXPECT_EQ(run(p.load()), Program::sum_of(12));
}

// ---- Switching

TEST_P(CompiledStacks, KeepTheirRegistersWhileSuspended) {
  for (const std::uint64_t count : kPressures) {
    Program p(*this);
    p.begin("generator");
    const Program::Kept kept = p.keep(count);
    Reg word = p.word(1);
    for (std::uint64_t i = 0; i < 3; ++i)
      word = p.sum(kept, yield(p, word, {.live_data = {word}, .site_word = i}));
    p.end(word);
    const Code code = p.load();

    const std::unique_ptr<Stack> fiber = fiber_for(code);
    std::uint64_t yielded = resume(mutator, *fiber);
    EXPECT_EQ(yielded, 1U);
    for (std::uint64_t i = 0; i < 3; ++i) {
      heap.collect();
      const StackFrame frame = StackFrame::newest(mutator, *fiber).value();
      EXPECT_EQ(frame.site_word(), i);
      EXPECT_EQ(frame.data(0), yielded);
      yielded = resume(mutator, *fiber, 100 * i);
      EXPECT_EQ(yielded, Program::sum_of(count) + 100 * i);
    }
  }
}

TEST_P(CompiledStacks, LandAtASwitch) {
  Program p(*this);
  const Label pad = p.gc.new_label();
  p.begin("switches");
  const Program::Kept kept = p.keep(kMany);
  const Reg result = yield(p, p.word(0), {.landing_pad = pad});
  p.gc.leave(p.word(0));
  p.gc.bind(pad);
  p.end(p.sum(kept, result));
  const Code code = p.load();

  const std::unique_ptr<Stack> fiber = fiber_for(code);
  resume(mutator, *fiber);
  heap.collect();

  // Only a running stack can land, so a third one announces the switch and lets the landing make
  // it.
  std::vector<std::byte> memory(128 << 10);
  const std::unique_ptr<Stack> raiser = make_stack(mutator, {.memory = memory});
  raiser->restart(mutator, [&](Mutator&, std::uint64_t word) -> Stack::Exit {
    switch_to(mutator, *fiber);
    newest().land(word);
  });
  EXPECT_EQ(resume(mutator, *raiser, 4), Program::sum_of(kMany) + 4);
}

TEST_P(CompiledStacks, FollowTheirStackToOtherThreads) {
  Mutator* running = &mutator;
  std::uint64_t checks = 0;
  const Hook check_thread = [&](Mutator& passed) {
    checks += &passed == running ? 1 : 0;
    return 0;
  };
  for (const std::uint64_t count : kPressures) {
    Program p(*this, {.may_change_threads = true});
    const Label inner = p.gc.new_label();
    for (const bool is_outer : {true, false}) {
      if (!is_outer) p.gc.bind(inner);
      p.begin(is_outer ? "outer" : "inner");
      const Program::Kept kept = p.keep(count);
      const Reg total = p.word(0);
      for (int i = 0; i < 2; ++i) {
        p.ops.add(total, total, is_outer ? p.call(inner) : yield(p, p.word(0)));
        p.call_hook(check_thread);
        p.ops.add(total, total, p.number_in(p.new_cell(1)));
      }
      p.end(p.sum(kept, total));
    }
    const Code code = p.load();

    checks = 0;
    std::uint64_t result = 0;
    const std::unique_ptr<Stack> fiber = fiber_for(code);
    const auto step = [&](Mutator& by) {
      running = &by;
      result = resume(by, *fiber);
      heap.collect();
    };
    for (int i = 0; i < 5; ++i) i % 2 == 0 ? step(mutator) : on_another_thread(step);
    EXPECT_EQ(result, 3 * Program::sum_of(count) + 6);
    EXPECT_EQ(checks, 6U);
  }
}

TEST_P(CompiledStacks, ChangeThreadsAtAPollWithTheCopiesThatItLists) {
  const Hook request = [&](Mutator&) {
    mutator.interrupt([&](Mutator&) { transfer(mutator, *resumer); });
    return 0;
  };
  Program p(*this);
  p.begin("is preempted");
  p.call_hook(request);
  const Reg copy = p.word(p.gc.thread());
  p.gc.poll({.thread_copies = {copy}});
  p.ops.add(copy, copy, p.gc.thread());
  p.end(copy);
  const Code code = p.load();

  const std::unique_ptr<Stack> fiber = fiber_for(code);
  resume(mutator, *fiber);
  on_another_thread([&](Mutator& other) {
    EXPECT_EQ(resume(other, *fiber), 2 * other.thread().address().bits());
  });
}

TEST_P(CompiledStacks, StayOnTheirThreadWithoutTheOption) {
  Program p(*this);
  p.begin("stays");
  p.end(yield(p, p.word(0)));
  const Code code = p.load();

  const std::unique_ptr<Stack> fiber = fiber_for(code);
  resume(mutator, *fiber);
  on_another_thread([&](Mutator& other) {
    EXPECT_THAT([&] { resume(other, *fiber); }, refuses("may_change_threads"));
  });
  EXPECT_EQ(resume(mutator, *fiber, 8), 8U);
}

// ---- Deoptimisation

// The victim has overwritten the callee-saved registers in which its caller keeps values.
TEST_P(CompiledStacks, AreFinishedByAHandlerOnceTheirCodeIsGone) {
  const DeoptHandler finish = [&](const Deoptimization& at) {
    heap.collect();
    double total = to_double(at.result.word);
    for (std::size_t i = 0; i < kMany; ++i) {
      total += to_double(number_of(at.frame.ref(i)) + at.frame.data(i)) +
               std::bit_cast<double>(at.frame.data(kMany + i));
    }
    return CallResult{.number = total};
  };
  for (const std::uint64_t count : kPressures) {
    CodeSpace space;
    std::optional<Code> victim;
    const Hook invalidate = [&](Mutator&) {
      EXPECT_EQ(deoptimize(heap, victim->start(), finish), 1U);
      victim.reset();
      heap.collect();
      return 11;
    };
    Program v(*this, {.space = &space});
    v.begin("victim");
    const Program::Kept state = v.keep(kMany);
    Safepoint at{.live_refs = {state.cells.begin(), state.cells.end()},
                 .live_data = {state.words.begin(), state.words.end()}};
    at.live_data.insert(at.live_data.end(), state.doubles.begin(), state.doubles.end());
    v.call_hook(invalidate, at);
    v.end(v.new_double(0));
    victim = v.load();

    Program p(*this);
    p.begin("caller");
    const Program::Kept kept = p.keep(count);
    const Reg result = p.double_register();
    p.gc.call(result, victim->start(), {p.gc.thread()});
    p.end(p.sum(kept, p.converted(p.word(), from_double, result)));
    EXPECT_EQ(run(p.load()), Program::sum_of(count) + Program::sum_of(kMany) + 11);
  }
}

TEST_P(CompiledStacks, AreRedirectedAtAnAllocationAndAtALanding) {
  std::vector<std::uint64_t> sites;
  const DeoptHandler finish = [&](const Deoptimization& at) {
    sites.push_back(at.frame.site_word().value());
    if (at.is_landing) return CallResult{at.result.word + at.frame.data(0)};
    EXPECT_EQ(&heap.type_of(Ref(Address(at.result.word))), &cell);
    land_at_nearest_pad(mutator, at.frame.data(0));
    return CallResult{};
  };
  // The allocation, in an endless loop, stops for another thread that redirects both frames.
  Program p(*this, {.force_slow_paths = true});
  const Label inner = p.gc.new_label();
  const Label pad = p.gc.new_label();
  const Label again = p.gc.new_label();
  std::atomic<bool> has_begun = false;
  const Hook announce = [&](Mutator&) { return has_begun = true; };
  p.begin("outer");
  p.call(inner, {.live_data = {p.word(40)}, .site_word = 1, .landing_pad = pad});
  p.gc.bind(pad);
  p.end(p.word(0));
  p.gc.bind(inner);
  p.begin("inner");
  p.call_hook(announce);
  p.gc.bind(again);
  p.gc.allocate(p.ref(), cell, {.live_data = {p.word(2)}, .site_word = 2});
  p.ops.jump(again);
  p.gc.end_function();
  const Code code = p.load();

  std::jthread other([&] {
    while (!has_begun) std::this_thread::yield();
    EXPECT_EQ(deoptimize(heap, code.start(), finish), 2U);
  });
  EXPECT_EQ(run(code), 42U);
  EXPECT_THAT(sites, ElementsAre(2, 1));
}

TEST_P(CompiledStacks, AreDeoptimisedWhileSuspendedAndThenChangeThreads) {
  Program p(*this);
  p.begin("sleeps");
  yield(p, p.word(0), {.live_refs = {p.new_cell(30)}});
  p.end(p.word(0));
  const Code code = p.load();

  const std::unique_ptr<Stack> fiber = fiber_for(code);
  resume(mutator, *fiber);
  const DeoptHandler finish = [&](const Deoptimization& at) {
    heap.collect();
    return CallResult{number_of(at.frame.ref(0)) + at.result.word};
  };
  EXPECT_EQ(deoptimize(heap, code.start(), finish), 1U);
  heap.collect();
  on_another_thread([&](Mutator& other) { EXPECT_EQ(resume(other, *fiber, 12), 42U); });
}

// ---- Misuse

TEST_P(CompiledStacks, RefuseMisuseAndCarryOn) {
  Program p(*this);
  const Reg word = p.word();
  EXPECT_THAT([&] { p.gc.switch_stack({}, word, word); }, refuses("only between begin_function"));
  p.begin("f", {word});
  const Reg number = p.new_double(1);
  const Safepoint with_pad{.landing_pad = p.gc.new_label()};
  EXPECT_THAT([&] { p.gc.poll(with_pad); }, refuses("only call, call_runtime and switch_stack"));
  EXPECT_THAT([&] { p.gc.allocate(p.ref(), cell, with_pad); }, refuses("can have a landing pad"));
  EXPECT_THAT([&] { p.gc.switch_stack({}, number, word); }, refuses("not a 64-bit virtual"));
  EXPECT_THAT([&] { p.gc.switch_stack({}, word, {}); }, refuses("not a 64-bit virtual"));
  EXPECT_THAT([&] { p.gc.switch_stack(number, word, word); }, refuses("not a 64-bit virtual"));
  EXPECT_THAT([&] { p.gc.switch_stack(word, word, word, {.live_data = {word}}); },
              refuses("is also listed as live"));
  EXPECT_THAT([&] { static_cast<Emitter&>(p.gc).switch_stack(word, word, word); },
              refuses("on the CompilerEmitter itself"));
  EXPECT_THAT([&] { p.collect({.live_data = {Location::stack(0)}}); },
              refuses("not an aligned word of the frame's locals"));
  p.end(word);
  EXPECT_EQ(run(p.load(), 3), 3U);
}

TEST_P(CompiledStacks, RefuseAFunctionWhoseSafepointCannotBeKept) {
  const auto end_with = [&](const std::function<Safepoint(Program&)>& safepoint) {
    return [this, safepoint] {
      Program p(*this);
      p.begin("f");
      p.collect(safepoint(p));
      p.end();
    };
  };
  const auto unbound_pad = [](Program& p) { return Safepoint{.landing_pad = p.gc.new_label()}; };
  const auto whole_vector = [](Program& p) {
    return Safepoint{.live_data = {CompilerEmitter::floating(p.cc.WEIR_FOR_HOST(
                         WEIR_ASMJIT(newXmm, new_xmm), WEIR_ASMJIT(newVecQ, new_vec_q))())}};
  };
  const auto floating_thread = [](Program& p) {
    return Safepoint{.thread_copies = {p.new_double(0)}};
  };
  EXPECT_THAT(end_with(unbound_pad), refuses("not bound in the function of its call"));
  EXPECT_THAT(end_with(whole_vector), refuses("one float or one double"));
  EXPECT_THAT(end_with(floating_thread), refuses("not a 64-bit virtual"));
}

}  // namespace
}  // namespace weir::test
