// Safepoints that the compiler emitter refuses.
#include "tests/frames/compiler_stacks_fixture.h"

namespace weir::test {
namespace {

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
