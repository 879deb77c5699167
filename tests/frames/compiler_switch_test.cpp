// Functions in virtual registers that switch stacks and change threads.
#include "tests/frames/compiler_stacks_fixture.h"

namespace weir::test {
namespace {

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

}  // namespace
}  // namespace weir::test
