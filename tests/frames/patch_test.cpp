// Patch sites for call targets and immediates.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "tests/frames/code_fixture.h"
#include "tests/frames/compiler_fixture.h"

namespace weir::test {
namespace {

// The program lies far from any code that is loaded, at least on x86-64.
int far_one() { return 1; }
int far_two() { return 2; }

// Small and large, as x86-64 tells them apart, with each change between the two.
constexpr std::array<std::uint64_t, 8> kImmediates = {0,
                                                      0x7fff'ffff,
                                                      0x8000'0000,
                                                      ~std::uint64_t{0},
                                                      0xffff'ffff'7fff'ffff,
                                                      0x1122'3344'5566'7788,
                                                      0xffff'ffff'8000'0000,
                                                      5};

// Whether a call or jump in `code` goes straight to `target`.
bool branches_to(const Code& code, std::uint32_t size_bytes, Address target) {
  for (std::uint32_t end = 4; end <= size_bytes; end += kIsX64 ? 1 : 4) {
    std::int32_t word = 0;
    std::memcpy(&word, (code.start() + (end - 4)).as<void>(), 4);
    const std::int64_t distance = kIsX64 ? word : std::int64_t{word << 6 >> 6} * 4 - 4;
    if (code.start() + end + distance == target) return true;
  }
  return false;
}

class Patching : public testing::TestWithParam<Setting>, public CellHeap {
 public:
  Patching() : CellHeap(moving_heap_options(GetParam())) {}

  std::shared_ptr<Emitter> emitter() {
    return make_emitter(GetParam().tool, heap.config(), {.space = &space});
  }
  static void begin(Emitter& gc, std::string_view name, RegSet spills = {}) {
    gc.begin_function(name, FrameInfo::with(0, spills | RegSet{kThread}));
    gc.builder().move(kThread, kArgument[0]);
  }
  static void end(Emitter& gc) {
    gc.leave();
    gc.end_function();
  }
  Code near(std::uint16_t number) { return {returning(number), {}, {.space = &space}}; }
  template <class Result = int>
  Result run(const Code& code, std::uint32_t offset = 0) {
    return mutator.call<Result>(code.start() + offset, mutator.thread());
  }

  // `code` calls the site, which is far_one at first.
  void expect_follows(Code code, CallSite site, bool can_be_direct) {
    const std::uint32_t size_bytes = code.info().size_bytes;
    code.attach(heap);
    const Code three = near(3), four = near(4);
    EXPECT_EQ(run(code), 1);
    for (const auto& [target, result] : {std::pair{Address::of(far_two), 2},
                                         {three.start(), 3},
                                         {four.start(), 4},
                                         {Address::of(far_one), 1}}) {
      code.patch(site, target);
      EXPECT_EQ(run(code), result);
      if (result >= 3) {
        EXPECT_EQ(branches_to(code, size_bytes, target), can_be_direct);
      }
    }
  }

  CodeSpace space;
};
INSTANTIATE_TEST_SUITE_P(, Patching, testing::ValuesIn(assembler_settings()), setting_name);

TEST_P(Patching, EveryKindOfCallFollowsItsSite) {
  const std::function<void(Emitter&, CallSite)> calls[] = {
      [](Emitter& gc, CallSite site) { gc.call_runtime(site); },
      [](Emitter& gc, CallSite site) { gc.call(site); },
      [](Emitter& gc, CallSite site) { gc.call_leaf(site); },
      [](Emitter& gc, CallSite site) { gc.leave_to(site); }};
  for (const auto& call : calls) {
    const auto gc = emitter();
    const CallSite site = gc->new_call_site(Address::of(far_one));
    begin(*gc, "caller");
    call(*gc, site);
    end(*gc);
    expect_follows(gc->finish(), site, &call != calls);
  }
}

TEST_P(Patching, EveryKindOfCompiledCallFollowsItsSite) {
  const std::function<void(CompilerEmitter&, Reg, CallSite)> calls[] = {
      [](CompilerEmitter& gc, Reg result, CallSite site) { gc.call_runtime(result, site, {}); },
      [](CompilerEmitter& gc, Reg result, CallSite site) { gc.call(result, site, {}); },
      [](CompilerEmitter& gc, Reg result, CallSite site) { gc.call_leaf(result, site, {}); },
      [](CompilerEmitter& gc, Reg, CallSite site) { gc.leave_to(site, {}); }};
  for (const auto& call : calls) {
    Compiling<> c(heap.config(), {.space = &space});
    c.begin("caller");
    const CallSite site = c.gc.new_call_site(Address::of(far_one));
    const Reg result = c.word(0);
    call(c.gc, result, site);
    c.end(result);
    expect_follows(c.gc.finish(), site, &call != calls);
  }
}

TEST_P(Patching, UsesOnBothSidesOfAFlushFollowOneSite) {
  for (std::size_t gap = 0; gap < 160; gap += kIsX64 ? 1 : 40) {
    const auto gc = emitter();
    const CallSite site = gc->new_call_site(Address::of(far_one));
    gc->begin_function("before", {});
    gc->leave_to(site);
    gc->end_function();
    gc->flush_cold_paths();
    gc->builder().backend().encoder().embed(std::vector<std::uint8_t>(gap));
    const Label after = gc->new_label();
    gc->bind(after);
    gc->begin_function("after", {});
    gc->leave_to(site);
    gc->end_function();
    Code code = gc->finish();
    const Code three = near(3);
    code.patch(site, three.start());
    ASSERT_EQ(run(code) * 10 + run(code, gc->offset_of(after)), 33) << gap;
  }
}

TEST_P(Patching, ATailCallJustBeforeItsStubIsDirect) {
  for (int no_ops = 0; no_ops < 8; ++no_ops) {
    const auto gc = emitter();
    const CallSite site = gc->new_call_site(Address::of(far_one));
    gc->begin_function("tail", {});
    for (int i = 0; i < no_ops; ++i)
      gc->builder().backend().encoder().embed(detail::kHostTraits.no_op);
    gc->leave_to(site);
    gc->end_function();
    expect_follows(gc->finish(), site, true);
  }
}

TEST_P(Patching, AnImmediateTakesAnyValueInAnyRegister) {
  for (const Reg reg : {kResult, kArgument[1], kSaved[0], kSaved[1], kSaved[2], kSaved[4]}) {
    const auto gc = emitter();
    const ImmediateSite other = gc->new_immediate_site(100);
    const ImmediateSite site = gc->new_immediate_site(kImmediates[reg.id() % kImmediates.size()]);
    begin(*gc, "load", {kSaved[0], kSaved[1], kSaved[2], kSaved[4]});
    gc->load_immediate(reg, site);
    gc->load_immediate(kArgument[2], other);
    gc->builder().add(kResult, reg, kArgument[2]);
    end(*gc);
    Code code = load(*gc);
    EXPECT_EQ(run<std::uint64_t>(code), kImmediates[reg.id() % kImmediates.size()] + 100);
    for (const std::uint64_t value : kImmediates) {
      code.patch(site, value);
      EXPECT_EQ(run<std::uint64_t>(code), value + 100);
    }
  }
}

TEST_P(Patching, ACompiledImmediateSurvivesSpills) {
  Compiling<> c(heap.config());
  c.begin("sum");
  const ImmediateSite site = c.gc.new_immediate_site(1);
  std::vector<Reg> words(40);
  for (Reg& word : words) c.gc.load_immediate(word = c.word(), site);
  c.collect();
  const Reg sum = c.word(0);
  for (const Reg word : words) c.ops.add(sum, sum, word);
  c.end(sum);
  Code code = load(c.gc);
  EXPECT_EQ(run<std::uint64_t>(code), 40U);
  for (const std::uint64_t value : kImmediates) {
    code.patch(site, value);
    EXPECT_EQ(run<std::uint64_t>(code), 40 * value);
  }
}

// Code for one immediate, outside any space.
struct Constant {
  Constant(Tool tool, const VmConfig& config) : gc(make_emitter(tool, config)) {
    gc->begin_function("constant", {});
    gc->load_immediate(kResult, site);
    gc->leave();
    gc->end_function();
    gc->flush_cold_paths();
  }

  std::shared_ptr<Emitter> gc;
  ImmediateSite site = gc->new_immediate_site(1);
};

TEST_P(Patching, LastsThroughLaterLoadsAndChangesOnlyItsOwnCopy) {
  const Constant constant(GetParam().tool, heap.config());
  std::vector<Code> codes(600);
  for (std::size_t i = 0; i < codes.size(); ++i) {
    codes[i] = Code(constant.gc->bytes(), constant.gc->info());
    if (i % 2 == 0) codes[i].patch(constant.site, i);
  }
  for (std::size_t i = 0; i < codes.size(); ++i) ASSERT_EQ(result_of(codes[i]), i % 2 == 0 ? i : 1);
}

TEST_P(Patching, NeedsNoWritableCodeAndChangesNothingWhenRefused) {
  const Constant constant(GetParam().tool, heap.config());
  StrictMapper mapper;
  Code code = constant.gc->finish({.mapper = &mapper});
  const int synchronizations = mapper.synchronizations;
  code.patch(constant.site, 2);
  EXPECT_EQ(mapper.synchronizations, synchronizations + 1);
  for (bool* refusal : {&mapper.refuses_code, &mapper.refuses_memory, &mapper.refuses_moves}) {
    *refusal = true;
    EXPECT_THAT([&] { code.patch(constant.site, 3); },
                ThrowsMessage<Error>(HasSubstr("system refused")));
    *refusal = false;
    EXPECT_EQ(result_of(code), 2);
  }
}

TEST_P(Patching, InAForkedChildLeavesTheParentAlone) {
  const Constant constant(GetParam().tool, heap.config());
  Code code = constant.gc->finish();
  const pid_t child = fork();
  if (child == 0) {
    code.patch(constant.site, 9);
    _exit(result_of(code));
  }
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(WEXITSTATUS(status), 9);
  EXPECT_EQ(result_of(code), 1);
}

TEST_P(Patching, MisuseIsRefused) {
  const auto refused = [](const auto& action, const char* why) {
    EXPECT_THAT(action, ThrowsMessage<Error>(HasSubstr(why)));
  };
  const Constant own(GetParam().tool, heap.config()), other(GetParam().tool, heap.config());
  Code code = own.gc->finish();
  refused([&] { code.patch(other.site, 2); }, "not one of this code's");
  refused([&] { code.patch(CallSite(), code.start()); }, "not one of this code's");
  refused([&] { code.patch(CallSite(), Address()); }, "the target is null");
  refused([&] { Code().patch(own.site, 2); }, "it is empty");
  refused([&] { Code::adopt(code.start(), code.info()).patch(own.site, 2); }, "adopted");
  refused([&] { other.gc->load_immediate(kResult, own.site); }, "not one of this emitter's");
  refused([&] { other.gc->new_call_site(Address()); }, "the target is null");
  other.gc->new_immediate_site(1);
  refused([&] { other.gc->bytes(); }, "flush_cold_paths");
  EXPECT_EQ(result_of(code), 1);

  Compiling<> c(heap.config());
  const Label entry = c.gc.new_label();
  c.gc.bind(entry);
  c.begin("finished");
  c.end();
  c.gc.offset_of(entry);
  c.gc.new_immediate_site(1);
  refused([&] { c.gc.finish(); }, "after the code was finished");
}

// Target n allocates, and gives n. The patcher goes round them, near and far by turns, and says how
// far it has come, so a caller knows which of them its call may reach.
TEST_P(Patching, CallsReachTheOldTargetOrTheNewWhileAThirdThreadCollects) {
  constexpr std::uint64_t kTargets = 16, kPatches = 300, kWide = 0x0101'0101'0101'0101;
  CodeSpace far_space;
  std::vector<Code> targets;
  for (std::uint64_t n = 0; n < kTargets; ++n) {
    const auto gc =
        make_emitter(GetParam().tool, heap.config(), {.space = n % 2 == 0 ? &space : &far_space});
    begin(*gc, "target");
    gc->allocate(kResult, cell);
    gc->builder().move(kResult, n);
    end(*gc);
    targets.push_back(load(*gc));
  }
  // (Thread, Ref) leaves the immediate in the Ref's number, and gives what the target gives.
  const auto gc = emitter();
  const CallSite site = gc->new_call_site(targets[0].start());
  const ImmediateSite immediate = gc->new_immediate_site(0);
  begin(*gc, "caller", {kSaved[0]});
  gc->builder().move(kSaved[0], kArgument[1]);
  gc->call(site, {.live_refs = {kSaved[0]}});
  gc->load_immediate(kArgument[1], immediate);
  gc->builder().store({kSaved[0], number.offset}, kArgument[1]);
  end(*gc);
  Code caller = load(*gc);
  const auto immediate_for = [&](std::uint64_t n) { return n % 2 == 0 ? n : n * kWide; };

  std::atomic<std::uint64_t> begun = 0, finished = 0, calls = 0;
  const auto keep_calling = [&](const std::stop_token& stop) {
    Mutator own(heap);
    ShadowFrame<1> roots(own);
    roots[0].set(own.allocate(cell));
    for (; !stop.stop_requested(); ++calls, own.poll()) {
      const std::uint64_t oldest = finished;
      const auto reached = own.call(caller.start(), own.thread(), roots[0].ref());
      const std::uint64_t newest = begun;
      bool is_target = false, is_immediate = false;
      for (std::uint64_t n = oldest; n <= newest; ++n) {
        is_target |= reached == n % kTargets;
        is_immediate |= number_of(roots[0].ref()) == immediate_for(n);
      }
      EXPECT_TRUE(is_target && is_immediate) << oldest << " to " << newest << ": " << reached;
    }
  };
  const Parked parked(mutator);
  const std::jthread first(keep_calling), second(keep_calling);
  const std::jthread collector([&](const std::stop_token& stop) {
    for (int i = 0; !stop.stop_requested(); ++i) {
      i % 8 == 0 ? heap.collect() : heap.collect_young();
      for (const std::uint64_t seen = calls; calls < seen + 100 && !stop.stop_requested();)
        std::this_thread::yield();
    }
  });
  for (std::uint64_t n = 1; n <= kPatches || heap.statistics().young_collections < 10; ++n) {
    begun = n;
    caller.patch(site, targets[n % kTargets].start());
    caller.patch(immediate, immediate_for(n));
    finished = n;
    for (const std::uint64_t seen = calls; calls < seen + 3;) std::this_thread::yield();
  }
}

}  // namespace
}  // namespace weir::test
