// Landing pads in functions in virtual registers.
#include "tests/frames/compiler_stacks_fixture.h"

namespace weir::test {
namespace {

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

}  // namespace
}  // namespace weir::test
