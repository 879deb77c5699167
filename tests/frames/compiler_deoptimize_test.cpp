// Deoptimisation of functions in virtual registers.
#include <atomic>

#include "tests/frames/compiler_stacks_fixture.h"

namespace weir::test {
namespace {

using testing::ElementsAre;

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

}  // namespace
}  // namespace weir::test
