// Non-local exits: landing pads, and longjmp with an UnwindMark.
#include <csetjmp>

#include "tests/stacks/fiber.h"

namespace weir::test {
namespace {

using testing::ElementsAre;

class Landing : public StackTest {
 public:
  static constexpr std::uint64_t kNoLanding = 1'000'000;

  // "catcher" keeps the Ref and three numbers in registers, and calls `depth` frames that overwrite
  // them. Its pad gives the word + the Ref's number + 6.
  Code load_catcher(int depth) {
    const RegSet saved{kSaved[0], kSaved[1], kSaved[2], kSaved[3]};
    const Label pad = gc.new_label();
    Label callee = gc.new_label();
    const Safepoint at{.live_refs = {kSaved[0]}, .landing_pad = pad};
    begin("catcher", saved);
    ops.move(kSaved[0], kObject);
    for (std::size_t i = 1; i <= 3; ++i) ops.move(kSaved.at(i), i);
    depth == 0 ? emit_callback(at) : call(callee, at);
    ops.move(kResult, kNoLanding);
    gc.leave();
    gc.bind(pad);
    ops.add_mem(kResult, {kSaved[0], static_cast<std::int32_t>(number.offset)});
    for (std::size_t i = 1; i <= 3; ++i) ops.add(kResult, kResult, kSaved.at(i));
    end();

    for (int level = 1; level <= depth; ++level) {
      gc.bind(std::exchange(callee, gc.new_label()));
      const Reg junk = kSaved.at(static_cast<std::size_t>(level % 4));
      begin("passed", {junk}, 16U * static_cast<std::uint32_t>(level));
      ops.move(junk, 0x1234'5678);
      level < depth ? call(callee) : emit_callback();
      end();
    }
    return load(gc);
  }

  // The word is 20.
  const Callback collect_and_land = [](Mutator& self) {
    self.heap().collect_young();
    land_at_nearest_pad(self, 20);
    return 0;
  };
};
INSTANTIATE_TEST_SUITE_P(, Landing, testing::ValuesIn(assembler_settings()), setting_name);

TEST_P(Landing, APadTenFramesUpGetsItsRegistersAndItsMovedReference) {
  const Code code = load_catcher(10);
  EXPECT_EQ(enter(mutator, code.start(), collect_and_land, make_cell(100)), 126U);
  EXPECT_EQ(enter(mutator, code.start(), [](Mutator&) { return 0; }, make_cell(0)), kNoLanding);
  heap.collect();
}

TEST_P(Landing, TheNewestFrameMayHaveThePad) {
  const Code code = load_catcher(0);
  EXPECT_EQ(enter(mutator, code.start(), collect_and_land, make_cell(100)), 126U);
}

TEST_P(Landing, APadOfAPollKeepsCallerSavedRegisters) {
  const Label pad = gc.new_label();
  begin("polls");
  gc.poll({.live_refs = {kObject}, .landing_pad = pad});
  ops.move(kResult, kNoLanding);
  gc.leave();
  gc.bind(pad);
  ops.add_mem(kResult, {kObject, static_cast<std::int32_t>(number.offset)});
  end();
  const Code code = load(gc);
  // A landing destroys the callback that it leaves, or this would leak.
  const auto token = std::make_shared<int>();
  mutator.interrupt([this, token](Mutator& self) { collect_and_land(self); });
  EXPECT_EQ(enter(mutator, code.start(), {}, make_cell(100)), 120U);
  EXPECT_EQ(token.use_count(), 1);
}

TEST_P(Landing, APadGetsTheVectorRegistersThatTheConventionKeeps) {
  if (kIsX64) GTEST_SKIP() << "it keeps none";
  const Label pad = gc.new_label();
  const Label callee = gc.new_label();
  begin("catcher", {}, 0, kVectorMask);
  copy_argument_2_to_vector(gc);
  call(callee, {.landing_pad = pad});
  gc.bind(pad);
  copy_vector_to_result(gc);
  end();
  gc.bind(callee);
  begin("passed", {}, 0, kVectorMask);
  ops.move(kObject, 1);
  copy_argument_2_to_vector(gc);
  emit_callback();
  end();
  const Code code = load(gc);
  EXPECT_EQ(run<std::uint64_t>(code, &collect_and_land, std::uint64_t{77}), 77U);
}

TEST_P(Landing, ItEndsTheScopesAndCallsThatItPasses) {
  const Code code = load_catcher(2);
  HandleScope outer_scope(mutator);
  const Handle kept = outer_scope.hold(make_cell(1));
  const Root weak(heap, mutator.make_weak(mutator.box(make_cell(2))));
  const Callback land_in_oldest = [&](Mutator&) -> std::uint64_t {
    ShadowFrame<1> shadow(mutator);
    shadow[0].set(mutator.weak_get(weak.ref()));
    const NoCollectScope no_collect(mutator);
    StackFrame oldest = frame_named(mutator, "catcher");
    for (auto frame = oldest.caller(); frame; frame = frame->caller()) oldest = *frame;
    oldest.land(20);
  };
  const Callback nest = [&](Mutator&) {
    HandleScope scope(mutator);
    for (int i = 0; i < 5000; ++i) scope.hold(mutator.weak_get(weak.ref()));
    return enter(mutator, code.start(), land_in_oldest, kept.ref()) + kNoLanding;
  };
  EXPECT_EQ(enter(mutator, code.start(), nest, make_cell(100)), 126U);
  heap.collect();
  EXPECT_EQ(mutator.weak_get(weak.ref()), Value());
  EXPECT_EQ(number_of(kept.ref()), 1U);
  EXPECT_EQ(number_of(outer_scope.hold(make_cell(3)).ref()), 3U);
}

TEST_P(Landing, TheSearchForTheNearestPadEndsAtCpp) {
  const Code catcher = load_catcher(1);
  const auto other = make_emitter(GetParam().tool, heap.config());
  other->begin_function("padless", FrameInfo::with(0, {kThread}));
  other->builder().move(kThread, kArgument[0]);
  other->call_runtime(Address::of(call_back));
  other->leave();
  other->end_function();
  const Code padless = load(*other);

  land_at_nearest_pad(mutator);
  const Callback nest = [&](Mutator&) {
    EXPECT_THAT([&] { frame_named(mutator, "passed").land(); }, Refuses("has no landing pad"));
    return enter(mutator, padless.start(), collect_and_land);
  };
  EXPECT_EQ(enter(mutator, catcher.start(), nest, make_cell(0)), kNoLanding);
}

TEST_P(Landing, ItWorksOnAFiberAfterAChangeOfThreadButNotFromOutside) {
  const Code code = load_catcher(3);
  std::uint64_t result = 0;
  Fiber fiber(mutator, [&](Fiber& self) {
    const Callback yield_and_land = [&](Mutator&) {
      self.yield();
      return collect_and_land(self.mutator());
    };
    result = enter(mutator, code.start(), yield_and_land, make_cell(100));
    heap.collect();
  });
  fiber.resume(mutator);
  EXPECT_THAT([&] { newest_frame(mutator, fiber.stack()).land(); }, Refuses("is suspended"));
  on_other_thread(mutator, [&](Mutator& other) { fiber.resume(other); });
  EXPECT_EQ(result, 126U);
}

TEST_P(Landing, TheEmitterRefusesAPadThatCannotWork) {
  const Label pad = gc.new_label();
  EXPECT_THAT([&] { gc.poll({.landing_pad = pad}); }, Refuses("needs a function"));
  begin("first");
  const Safepoint clash{.live_refs = {kResult}, .landing_pad = pad};
  EXPECT_THAT([&] { gc.poll(clash); }, Refuses("a landing pad gets its word there"));
  gc.poll({.landing_pad = pad});
  end();
  begin("second", {}, 64);
  gc.bind(pad);
  end();
  EXPECT_THAT([&] { load(gc); }, Refuses("landing pad"));
}

// ---- longjmp

[[gnu::noinline]] void overwrite_the_stack() {
  std::array<volatile char, 8192> locals;
  for (volatile char& byte : locals) byte = 0x11;
}

TEST_P(Landing, AMarkUnwindsWhatALongjmpSkipped) {
  const Code code = load_catcher(2);
  std::jmp_buf handler;
  const Callback raise = [&](Mutator&) -> std::uint64_t {
    HandleScope scope(mutator);
    scope.hold(make_cell(0));
    const ShadowFrame<2> shadow(mutator);
    const NoCollectScope no_collect(mutator);
    std::longjmp(handler, 1);
  };
  std::vector<std::string> frames;
  const Callback protected_call = [&](Mutator&) {
    HandleScope scope(mutator);
    const Handle kept = scope.hold(make_cell(8));
    const UnwindMark mark(mutator);
    if (setjmp(handler) == 0) enter(mutator, code.start(), raise);
    mark.unwind();
    overwrite_the_stack();
    heap.collect_young();
    frames = frame_names(StackFrame::newest(mutator));
    EXPECT_EQ(number_of(kept.ref()), 8U);
    return collect_and_land(mutator);
  };
  protected_call(mutator);
  EXPECT_THAT(frames, ElementsAre());
  EXPECT_EQ(enter(mutator, code.start(), protected_call, make_cell(100)), 126U);
  EXPECT_THAT(frames, ElementsAre("passed", "passed", "catcher"));
}

TEST_P(Landing, AScopeThatStaysOpenKeepsTheHandlesThatItGained) {
  const Code code = load_catcher(2);
  HandleScope scope(mutator);
  std::vector<Handle> handles;
  const auto gain = [&] {
    for (int i = 0; i < 300; ++i) handles.push_back(scope.hold(make_cell(handles.size())));
  };
  const Callback land = [&](Mutator&) { return gain(), collect_and_land(mutator); };
  enter(mutator, code.start(), land, make_cell(100));

  std::jmp_buf handler;
  const UnwindMark mark(mutator);
  if (setjmp(handler) == 0) {
    gain();
    HandleScope skipped(mutator);
    skipped.hold(make_cell(0));
    std::longjmp(handler, 1);
  }
  mark.unwind();
  gain();
  heap.collect();
  for (std::size_t i = 0; i < handles.size(); ++i) EXPECT_EQ(number_of(handles[i].ref()), i);
}

TEST_P(Landing, ALongjmpWithNoUnwindingIsNamed) {
  const Code code = load_catcher(2);
  std::jmp_buf handler;
  const Callback raise = [&](Mutator&) -> std::uint64_t { std::longjmp(handler, 1); };
  for (const bool overwrites : {false, true}) {
    const Callback protected_call = [&](Mutator&) {
      if (setjmp(handler) == 0) enter(mutator, code.start(), raise);
      if (overwrites) overwrite_the_stack();
      heap.collect_young();
      return 0;
    };
    EXPECT_DEATH(protected_call(mutator), "longjmp.*no UnwindMark::unwind");
    EXPECT_DEATH(enter(mutator, code.start(), protected_call), "longjmp.*no UnwindMark::unwind");
  }
}

}  // namespace
}  // namespace weir::test
