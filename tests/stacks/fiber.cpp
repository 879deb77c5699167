#include "tests/stacks/fiber.h"

#include <ucontext.h>

#ifdef WEIR_TEST_HAS_BOOST_CONTEXT
#include <boost/context/fiber.hpp>
#endif

namespace weir::test {

// The embedder's own means of switching.
class Fiber::Context {
 public:
  Context() = default;
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  virtual ~Context() = default;

  virtual void enter() = 0;
  virtual void leave() = 0;
};

namespace {

class Ucontext final : public Fiber::Context {
 public:
  Ucontext(std::span<std::byte> memory, std::function<void()> run) : run_(std::move(run)) {
    getcontext(&inside_);
    inside_.uc_stack.ss_sp = memory.data();
    inside_.uc_stack.ss_size = memory.size();
    inside_.uc_link = &outside_;
    makecontext(&inside_, [] { entered->run_(); }, 0);
  }
  void enter() override {
    entered = this;
    swapcontext(&outside_, &inside_);
  }
  void leave() override { swapcontext(&inside_, &outside_); }

 private:
  static inline thread_local Ucontext* entered = nullptr;

  std::function<void()> run_;
  ucontext_t inside_{};
  ucontext_t outside_{};
};

#ifdef WEIR_TEST_HAS_BOOST_CONTEXT
class BoostContext final : public Fiber::Context {
 public:
  BoostContext(std::span<std::byte> memory, std::function<void()> run) : run_(std::move(run)) {
    boost::context::stack_context stack;
    stack.size = memory.size();
    stack.sp = memory.data() + memory.size();
    inside_ = {std::allocator_arg, boost::context::preallocated(stack.sp, stack.size, stack),
               LentMemory(), [this](boost::context::fiber&& outside) {
                 outside_ = std::move(outside);
                 run_();
                 return std::move(outside_);
               }};
  }
  // Boost would unwind a suspended fiber, on a stack that Weir has been told is dead.
  ~BoostContext() override {
    std::construct_at(&inside_);
    std::construct_at(&outside_);
  }
  void enter() override { inside_ = std::move(inside_).resume(); }
  void leave() override { outside_ = std::move(outside_).resume(); }

 private:
  struct LentMemory {
    void deallocate(boost::context::stack_context& /*stack*/) {}
  };

  std::function<void()> run_;
  boost::context::fiber inside_;
  boost::context::fiber outside_;
};
#endif

}  // namespace

std::vector<Means> all_means() {
  std::vector means = {Means::kTransfer};
#ifdef WEIR_TEST_HAS_UCONTEXT
  means.push_back(Means::kUcontext);
#endif
#ifdef WEIR_TEST_HAS_BOOST_CONTEXT
  means.push_back(Means::kBoost);
#endif
  return means;
}

std::string name_of(Means means) {
  return std::array{"transfer", "ucontext", "boost"}.at(static_cast<std::size_t>(means));
}

Fiber::Fiber(Mutator& mutator, Body body, Means means, StackOptions options)
    : body_(std::move(body)) {
  const std::span memory(memory_.get(), kStackBytes);
  options.memory = memory;
  root_ = make_stack(mutator, std::move(options));
  stack_ = root_.get();

  const auto run = [this] {
    body_(*this);
    has_ended_ = true;
    if (context_) switch_to(this->mutator(), *resumer_);
  };
  if (means == Means::kUcontext) context_ = std::make_unique<Ucontext>(memory, run);
#ifdef WEIR_TEST_HAS_BOOST_CONTEXT
  if (means == Means::kBoost) context_ = std::make_unique<BoostContext>(memory, run);
#endif
  if (context_) return;
  stack_->restart(mutator, [this, run](Mutator&, std::uint64_t) {
    run();
    return Stack::Exit{*resumer_};
  });
}

Fiber::~Fiber() = default;

void Fiber::resume(Mutator& mutator) {
  resumer_ = &Stack::current(mutator);
  if (context_) {
    switch_to(mutator, *stack_);
    context_->enter();
  } else {
    transfer(mutator, *stack_);
  }
}

void Fiber::yield() {
  if (context_) {
    switch_to(mutator(), *resumer_);
    context_->leave();
  } else {
    transfer(mutator(), *resumer_);
  }
}

void on_other_thread(Mutator& mutator, const std::function<void(Mutator&)>& work) {
  const Parked parked(mutator);
  std::thread([&] {
    Mutator other(mutator.heap());
    work(other);
  }).join();
}

std::uint64_t call_back(Thread thread, const Callback* callback) {
  return (*callback)(Mutator::of(thread));
}

std::vector<std::string> frame_names(std::optional<StackFrame> frame) {
  std::vector<std::string> names;
  for (; frame; frame = frame->caller()) names.emplace_back(frame->name());
  return names;
}

StackFrame frame_named(Mutator& mutator, std::string_view name) {
  for (auto frame = StackFrame::newest(mutator); frame; frame = frame->caller()) {
    if (frame->name() == name) return *frame;
  }
  throw std::logic_error("no such frame");
}

StackFrame newest_frame(Mutator& mutator, Stack& stack) {
  if (const auto frame = StackFrame::newest(mutator, stack)) return *frame;
  throw std::logic_error("no frame");
}

auto Refuses(const std::string& cause) -> decltype(ThrowsMessage<Error>(HasSubstr(cause))) {
  return ThrowsMessage<Error>(HasSubstr(cause));
}

}  // namespace weir::test
