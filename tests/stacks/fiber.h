// A coroutine on each means of switching, and a way for emitted code to call a test's lambda.
#pragma once

#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "tests/frames/fixture.h"
#include "weir/stack_frame.h"

namespace weir::test {

enum class Means { kTransfer, kUcontext, kBoost };
// Those that this build has.
std::vector<Means> all_means();
std::string name_of(Means means);

class Fiber {
 public:
  using Body = std::function<void(Fiber&)>;
  class Context;

  // Makes the Stack, and supplies `options.memory`.
  Fiber(Mutator& mutator, Body body, Means means = Means::kTransfer, StackOptions options = {});
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  // Runs the body until it yields or ends.
  void resume(Mutator& mutator);
  void yield();
  bool has_ended() const { return has_ended_; }

  Stack& stack() const { return *stack_; }
  Mutator& mutator() const { return stack_->mutator(); }
  // From now on the Fiber only lends its memory, and so must outlive the object.
  Ref give_to_object(Mutator& mutator) { return make_stack_object(mutator, std::move(root_)); }

 private:
  static constexpr std::size_t kStackBytes = 256 << 10;

  Body body_;
  std::unique_ptr<std::byte[]> memory_ = std::make_unique_for_overwrite<std::byte[]>(kStackBytes);
  std::unique_ptr<Context> context_;
  std::unique_ptr<Stack> root_;
  Stack* stack_ = nullptr;
  Stack* resumer_ = nullptr;
  bool has_ended_ = false;
};

// Runs `work` on a new thread with a Mutator of its own, and waits for it.
void on_other_thread(Mutator& mutator, const std::function<void(Mutator&)>& work);

// What emitted code calls as call_back(thread, &callback).
using Callback = std::function<std::uint64_t(Mutator&)>;
std::uint64_t call_back(Thread thread, const Callback* callback);

// For functions of (Thread, const Callback*, Ref).
class StackTest : public AssemblerTest {
 public:
  static constexpr Reg kCallback = kArgument[1];
  static constexpr Reg kObject = kArgument[2];

  // The callback is still in its register.
  void emit_callback(const Safepoint& at = {}) { call_runtime(call_back, at); }

  template <class Result = std::uint64_t>
  static Result enter(Mutator& self, Address function, const Callback& callback, Ref object = {}) {
    return self.call<Result>(function, self.thread(), &callback, object);
  }
  Ref make_cell_on(Mutator& self, std::uint64_t content) const {
    const Ref object = self.allocate(cell);
    object.at<std::uint64_t>(number.offset) = content;
    return object;
  }
};

// Newest first.
std::vector<std::string> frame_names(std::optional<StackFrame> frame);
// The newest frame of that name on the running stack.
StackFrame frame_named(Mutator& mutator, std::string_view name);
// Throws if there is none.
StackFrame newest_frame(Mutator& mutator, Stack& stack);

auto Refuses(const std::string& cause) -> decltype(ThrowsMessage<Error>(HasSubstr(cause)));

}  // namespace weir::test
