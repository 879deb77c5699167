// A redirected frame goes on in its handler, however its call ends.
#include <csetjmp>

#include "tests/stacks/fiber.h"

namespace weir::test {
namespace {

using testing::ElementsAre;

class Redirected : public StackTest {
 public:
  static constexpr std::uint64_t kOwnCode = 500'000;

  // "top" calls "middle", which calls "bottom", which calls back. Each keeps the Ref, and a number
  // of its own in one register: 1000, 200 and 30. Each adds that and the Ref's number to what its
  // callee gives. "middle" also adds kOwnCode, and has a pad.
  Code load_chain() {
    Label callee = gc.new_label();
    for (const auto& [name, own] : {std::pair{"top", 1000}, {"middle", 200}, {"bottom", 30}}) {
      const Label pad = own == 200 ? gc.new_label() : Label();
      const Safepoint at{.live_refs = {kSaved[0]}, .live_data = {kSaved[1]}, .landing_pad = pad};
      gc.bind(std::exchange(callee, gc.new_label()));
      begin(name, {kSaved[0], kSaved[1]});
      ops.move(kSaved[0], kObject);
      ops.move(kSaved[1], own);
      own == 30 ? emit_callback(at) : call(callee, at);
      if (pad.is_valid()) {
        gc.bind(pad);
        ops.add(kResult, kResult, kOwnCode);
      }
      ops.add(kResult, kResult, kSaved[1]);
      ops.add_mem(kResult, {kSaved[0], static_cast<std::int32_t>(number.offset)});
      end();
    }
    return load(gc);
  }
  // With a Ref whose number is 1, and "middle" redirected before `rest` runs.
  std::uint64_t run_with(const DeoptHandler& handler, const Callback& rest) {
    const Callback redirect = [&](Mutator& self) {
      frame_named(self, "middle").redirect(handler);
      return rest(self);
    };
    return enter(mutator, code.start(), redirect, make_cell(1));
  }

  // Does what any of the three would, but for kOwnCode.
  const DeoptHandler finish = [this](const Deoptimization& frame) {
    heap.collect_young();
    return CallResult{frame.result.word + frame.frame.data(0) + number_of(frame.frame.ref(0))};
  };
  const Callback give_4 = [this](Mutator&) { return heap.collect_young(), 4; };
  const Callback fail = [](Mutator&) -> std::uint64_t { throw Thrown{}; };
  const Code code = load_chain();
};
INSTANTIATE_TEST_SUITE_P(, Redirected, testing::ValuesIn(assembler_settings()), setting_name);

TEST_P(Redirected, TheHandlerRunsInPlaceOfTheFramesCode) {
  EXPECT_EQ(enter(mutator, code.start(), give_4, make_cell(1)), kOwnCode + 1237);
  EXPECT_EQ(run_with(finish, give_4), 1237U);
}

TEST_P(Redirected, AllFramesOfARunMayBeAndTheyKeepTheirPcs) {
  std::vector<std::string> finished;
  const Callback redirect_all = [&](Mutator& self) {
    for (auto frame = StackFrame::newest(self); frame; frame = frame->caller()) {
      const Address pc = frame->pc();
      frame->redirect([&](const Deoptimization& at) {
        finished.push_back(frame_names(StackFrame::newest(at.mutator)).front());
        return finish(at);
      });
      EXPECT_TRUE(frame->is_redirected());
      EXPECT_EQ(frame->pc(), pc);
      EXPECT_THAT([&] { frame->redirect(finish); }, Refuses("redirected already"));
    }
    EXPECT_THAT(frame_names(StackFrame::newest(self)), ElementsAre("bottom", "middle", "top"));
    return give_4(self);
  };
  EXPECT_EQ(enter(mutator, code.start(), redirect_all, make_cell(1)), 1237U);
  EXPECT_THAT(finished, ElementsAre("bottom", "middle", "top"));
}

TEST_P(Redirected, TheHandlerMayRunTheSameCodeAgain) {
  const DeoptHandler recurse = [&](const Deoptimization& at) {
    const std::uint64_t inner = run_with(finish, give_4);
    return CallResult{inner + finish(at).word};
  };
  EXPECT_EQ(run_with(recurse, give_4), 2 * 1237U);
}

TEST_P(Redirected, AnExceptionFromTheCalleePassesWithoutTheHandler) {
  const auto token = std::make_shared<int>();
  const Callback catching = [&](Mutator& self) {
    const auto never = [token](const Deoptimization&) { return ADD_FAILURE(), CallResult(); };
    EXPECT_THROW(run_with(never, fail), Thrown);
    const Callback redirect_all_and_fail = [&](Mutator&) {
      for (auto frame = StackFrame::newest(self); frame; frame = frame->caller()) {
        frame->redirect(never);
        if (frame->is_entered_from_cpp()) break;
      }
      return fail(self);
    };
    EXPECT_THROW(enter(self, code.start(), redirect_all_and_fail), Thrown);
    return give_4(self);
  };
  EXPECT_EQ(enter(mutator, code.start(), catching, make_cell(1)), kOwnCode + 1237);
  EXPECT_EQ(token.use_count(), 1);
}

TEST_P(Redirected, AnExceptionFromTheHandlerLeavesTheFrame) {
  const Callback catching = [&](Mutator& self) {
    EXPECT_THROW(run_with([](const Deoptimization&) -> CallResult { throw Thrown{}; }, give_4),
                 Thrown);
    EXPECT_THAT(frame_names(StackFrame::newest(self)), ElementsAre("bottom", "middle", "top"));
    return give_4(self);
  };
  EXPECT_EQ(enter(mutator, code.start(), catching, make_cell(1)), kOwnCode + 1237);
}

TEST_P(Redirected, ALandingInTheFrameGoesToTheHandler) {
  const DeoptHandler landed = [&](const Deoptimization& at) {
    EXPECT_TRUE(at.is_landing);
    EXPECT_FALSE(at.frame.has_landing_pad());
    return finish(at);
  };
  EXPECT_EQ(run_with(landed, [](Mutator& self) { return land_at_nearest_pad(self, 7), 0; }), 1209U);
}

TEST_P(Redirected, AHandlerMayLandInAnOlderFrame) {
  const auto token = std::make_shared<int>();
  const Callback redirect_bottom = [&](Mutator& self) {
    frame_named(self, "bottom").redirect([token](const Deoptimization& at) {
      land_at_nearest_pad(at.mutator, at.result.word);
      return CallResult();
    });
    return give_4(self);
  };
  EXPECT_EQ(enter(mutator, code.start(), redirect_bottom, make_cell(1)), kOwnCode + 1206);
  EXPECT_EQ(token.use_count(), 1);
}

TEST_P(Redirected, AMarkForgetsTheRedirectsThatALongjmpSkipped) {
  std::jmp_buf target;
  const auto token = std::make_shared<int>();
  const Callback redirect_and_jump = [&](Mutator& self) -> std::uint64_t {
    frame_named(self, "middle").redirect([token](const Deoptimization&) { return CallResult(); });
    std::longjmp(target, 1);
  };
  const UnwindMark mark(mutator);
  if (setjmp(target) == 0) enter(mutator, code.start(), redirect_and_jump);
  mark.unwind();
  EXPECT_EQ(token.use_count(), 1);
  EXPECT_EQ(run_with(finish, give_4), 1237U);
}

TEST_P(Redirected, AHandlerMaySuspendItsStackAndGoOnElsewhere) {
  std::uint64_t result = 0;
  Fiber fiber(mutator, [&](Fiber& self) {
    result = run_with([&](const Deoptimization& at) { return self.yield(), finish(at); }, give_4);
  });
  fiber.resume(mutator);
  heap.collect();
  on_other_thread(mutator, [&](Mutator& other) { fiber.resume(other); });
  EXPECT_EQ(result, 1237U);
}

using RedirectedSite = StackTest;
INSTANTIATE_TEST_SUITE_P(, RedirectedSite, testing::ValuesIn(assembler_settings()), setting_name);

double redirect_and_halve(Thread thread, const DeoptHandler* handler, double number) {
  frame_named(Mutator::of(thread), "halves").redirect(*handler);
  return number / 2;
}

TEST_P(RedirectedSite, FloatingPointResultsPassBothWays) {
  begin("halves");
  call_runtime(redirect_and_halve);
  end();
  const DeoptHandler add_one = [](const Deoptimization& at) {
    return CallResult{.number = at.result.number + 1};
  };
  EXPECT_EQ(run<double>(load(gc), &add_one, 5.0), 3.5);
}

TEST_P(RedirectedSite, AnAllocationGivesItsObjectToTheHandler) {
  // Two arrays do not fit, and on_exhaustion is the occasion to redirect the second allocation.
  HeapOptions options = moving_heap_options(GetParam());
  const DeoptHandler length_of = [](const Deoptimization& at) {
    return CallResult{Ref(Address(at.result.word)).at<std::uint64_t>(kHeaderBytes) +
                      at.frame.data(0)};
  };
  Root* ballast = nullptr;
  options.on_exhaustion = [&](const Exhaustion& failure) {
    frame_named(failure.mutator, "allocates").redirect(length_of);
    ballast->set(Value());
    return true;
  };
  CellHeap world(options);
  const Type& bytes = world.heap.define_data_array("Bytes", 1);
  const auto other = make_emitter(GetParam().tool, world.heap.config());
  other->begin_function("allocates", FrameInfo::with(0, {kThread, kSaved[0]}));
  other->builder().move(kThread, kArgument[0]);
  other->allocate_array(kSaved[0], bytes, kArgument[1], {.live_data = {kObject}});
  other->builder().move(kResult, 0);
  other->leave();
  other->end_function();
  const Code code = world.load(*other);

  const std::uint64_t length = 5 << 20;
  Root first(world.heap, world.mutator.allocate_array(bytes, length));
  ballast = &first;
  EXPECT_EQ(world.mutator.call(code.start(), world.mutator.thread(), length, std::uint64_t{3}),
            length + 3);
}

TEST_P(RedirectedSite, AnEmptyHandlerAndAnAddressThatStartsNoCodeAreRefused) {
  begin("framed");
  emit_callback();
  end();
  const Code code = load(gc);
  const Callback misuse = [&](Mutator& self) {
    EXPECT_THAT([&] { frame_named(self, "framed").redirect({}); }, Refuses("handler is empty"));
    const DeoptHandler handler = [](const Deoptimization&) { return CallResult(); };
    EXPECT_THAT([&] { deoptimize(heap, code.start() + 1, handler); }, Refuses("no code"));
    EXPECT_THAT([&] { deoptimize(heap, {}, handler); }, Refuses("no code"));
    return 9;
  };
  EXPECT_EQ(enter(mutator, code.start(), misuse), 9U);
}

}  // namespace
}  // namespace weir::test
