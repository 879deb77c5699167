// Wrong uses of stacks stop with a message that names the cause.
#include <ucontext.h>

#include "tests/stacks/fiber.h"

namespace weir::test {
namespace {

class StackMisuse : public testing::Test, public CellHeap {
 public:
  StackMisuse() : CellHeap(moving_heap_options({})) {}
};

TEST_F(StackMisuse, ScopesThatEndOutOfOrder) {
  const auto end_older_first = [&]<class Scope>(std::type_identity<Scope>, auto use) {
    auto older = std::make_unique<Scope>(mutator);
    use(*older);
    Scope newer(mutator);
    use(newer);
    older.reset();
  };
  EXPECT_DEATH(end_older_first(std::type_identity<HandleScope>(),
                               [](HandleScope& scope) { scope.hold(Value()); }),
               "a HandleScope ended on the stack of \"thread 1\".*out of order");
  EXPECT_DEATH(end_older_first(std::type_identity<ShadowFrame<1>>(), [](auto&) {}),
               "a ShadowFrame ended .*out of order");
}

#ifdef WEIR_TEST_HAS_UCONTEXT
// Runs `body` on another stack, and does not tell Weir.
class UnannouncedFiber {
 public:
  explicit UnannouncedFiber(std::function<void(UnannouncedFiber&)> body) : body_(std::move(body)) {
    getcontext(&inside_);
    inside_.uc_stack.ss_sp = memory_.data();
    inside_.uc_stack.ss_size = memory_.size();
    inside_.uc_link = &outside_;
    makecontext(&inside_, [] { entered->body_(*entered); }, 0);
  }
  void resume() {
    entered = this;
    swapcontext(&outside_, &inside_);
  }
  void yield() { swapcontext(&inside_, &outside_); }

 private:
  static inline UnannouncedFiber* entered = nullptr;

  std::function<void(UnannouncedFiber&)> body_;
  std::vector<std::byte> memory_ = std::vector<std::byte>(256 << 10);
  ucontext_t inside_{};
  ucontext_t outside_{};
};

TEST_F(StackMisuse, FibersThatWeirWasNotToldOf) {
  const auto gc = make_emitter(Tool::kAsmjit, heap.config());
  gc->begin_function("guest", FrameInfo::with(0, {kThread}));
  gc->builder().move(kThread, kArgument[0]);
  gc->call_runtime(Address::of(call_back));
  gc->leave();
  gc->end_function();
  const Code code = load(*gc);

  const auto interleave = [&](const std::function<void(UnannouncedFiber&)>& body) {
    UnannouncedFiber older(body);
    UnannouncedFiber newer(body);
    older.resume();
    newer.resume();
    older.resume();
  };
  const auto with_handle = [&](UnannouncedFiber& self) {
    HandleScope scope(mutator);
    scope.hold(Value());
    self.yield();
  };
  const auto with_shadow_frame = [&](UnannouncedFiber& self) {
    const ShadowFrame<1> frame(mutator);
    self.yield();
  };
  const auto with_emitted_frame = [&](UnannouncedFiber& self) {
    StackTest::enter(mutator, code.start(), [&](Mutator&) { return self.yield(), 0; });
  };
  EXPECT_DEATH(interleave(with_handle), "switched stacks without weir::switch_to");
  EXPECT_DEATH(interleave(with_shadow_frame), "switched stacks without weir::switch_to");
  EXPECT_DEATH(interleave(with_emitted_frame), "switched stacks without weir::switch_to");
}

TEST_F(StackMisuse, OneSwitchAmongManyThatWeirWasNotToldOf) {
  UnannouncedFiber hidden([&](UnannouncedFiber&) { heap.collect(); });
  Fiber fiber(mutator, [&](Fiber& self) { self.yield(), hidden.resume(); });
  fiber.resume(mutator);
  EXPECT_DEATH(hidden.resume(), "another stack than that of \"thread 1\": call weir::switch_to");
  EXPECT_DEATH(fiber.resume(mutator), "another stack than that of \"a fiber\"");
}

TEST_F(StackMisuse, AProgramWhoseHiddenFibersNestGoesOnWorking) {
  HandleScope scope(mutator);
  const Handle handle = scope.hold(make_cell(4));
  UnannouncedFiber([&](UnannouncedFiber&) { heap.collect(); }).resume();
  EXPECT_EQ(number_of(handle.ref()), 4U);
}
#endif

TEST_F(StackMisuse, ASwitchThatIsAnnouncedAndNotMade) {
  Fiber fiber(mutator, [](Fiber&) {});
  EXPECT_DEATH((switch_to(mutator, fiber.stack()), heap.collect()), "another stack than that of");
}

TEST_F(StackMisuse, ARefusedSwitchChangesNothing) {
  Fiber fiber(mutator, [&](Fiber& self) {
    EXPECT_THAT([&] { switch_to(mutator, self.stack()); }, Refuses("is running"));
    EXPECT_THAT([&] { self.stack().restart(mutator); }, Refuses("is running"));
    on_other_thread(mutator, [&](Mutator& other) {
      EXPECT_THAT([&] { transfer(other, self.stack()); }, Refuses("is running"));
      EXPECT_THAT([&] { StackFrame::newest(other, self.stack()); }, Refuses("on another thread"));
      EXPECT_THAT([&] { switch_to(other, Stack::own(mutator)); }, Refuses("another thread's own"));
    });
  });
  {
    const NoCollectScope no_collect(mutator);
    EXPECT_THAT([&] { fiber.resume(mutator); }, Refuses("inside a NoCollectScope"));
  }
  CellHeap other(moving_heap_options({}));
  EXPECT_THAT([&] { switch_to(other.mutator, fiber.stack()); }, Refuses("another heap"));
  EXPECT_THAT([&] { fiber.give_to_object(other.mutator); }, Refuses("another heap"));
  EXPECT_THAT([&] { fiber.mutator(); }, Refuses("is suspended"));
  fiber.resume(mutator);
  EXPECT_TRUE(fiber.has_ended());
}

TEST(QuickSwitchMisuse, ANoCollectScopeIsSeenWithoutVerify) {
  CellHeap world({});
  Fiber fiber(world.mutator, [](Fiber& self) {
    for (;;) self.yield();
  });
  fiber.resume(world.mutator);
  fiber.resume(world.mutator);
  const NoCollectScope no_collect(world.mutator);
  EXPECT_THAT([&] { fiber.resume(world.mutator); }, Refuses("inside a NoCollectScope"));
}

TEST_F(StackMisuse, StacksThatLackWhatIsAskedOfThem) {
  const std::unique_ptr<Stack> bare = make_stack(mutator);
  const Stack::Entry entry = [](Mutator& self, std::uint64_t) {
    return Stack::Exit{Stack::own(self)};
  };
  EXPECT_THAT([&] { transfer(mutator, *bare); }, Refuses("has no entry"));
  EXPECT_THAT([&] { bare->restart(mutator, entry); }, Refuses("needs StackOptions::memory"));
  EXPECT_THAT([&] { make_stack_object(mutator, nullptr); }, Refuses("null"));
  EXPECT_THAT([&] { stack_of(mutator, {}); }, Refuses("null"));
  EXPECT_THAT([&] { stack_of(mutator, make_cell(0)); }, Refuses("whose type is Cell"));
  EXPECT_THAT([&] { mutator.clone(make_stack_object(mutator, make_stack(mutator))); },
              Refuses("has no copies"));

  CellHeap conservative({.conservative_stacks = true});
  EXPECT_THAT([&] { make_stack(conservative.mutator); }, Refuses("needs StackOptions::memory"));
}

TEST_F(StackMisuse, AMarkOfASuspendedStack) {
  const UnwindMark mark(mutator);
  Fiber fiber(mutator,
              [&](Fiber&) { EXPECT_THAT([&] { mark.unwind(); }, Refuses("is suspended")); });
  fiber.resume(mutator);
}

TEST_F(StackMisuse, EndsInTheWrongOrder) {
#if defined(WEIR_THREAD_SANITIZER)
  // It loses track of locks on a fiber of a forked child.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
#endif
  std::optional<Fiber> fiber;
  fiber.emplace(mutator, [&](Fiber&) { std::unique_ptr<Stack>{&fiber->stack()}.reset(); });
  EXPECT_DEATH(fiber->resume(mutator), "destroyed while it ran");
  const auto detach_on_fiber = [] {
    Heap other;
    std::optional<Mutator> self(std::in_place, other);
    Fiber(*self, [&](Fiber&) { self.reset(); }).resume(*self);
  };
  EXPECT_DEATH(detach_on_fiber(), "detached while it ran the stack of \"a fiber\"");
  const auto outlive_the_heap = [] {
    std::unique_ptr<Stack> stack;
    CellHeap world({});
    stack = make_stack(world.mutator);
  };
  EXPECT_DEATH(outlive_the_heap(), "heap was destroyed before .*Stack");
}

}  // namespace
}  // namespace weir::test
