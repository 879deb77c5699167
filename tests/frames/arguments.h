// Calls whose arguments fill the registers of both kinds, and go on to the stack.
#pragma once

#include <functional>
#include <tuple>

#include "tests/frames/fixture.h"
#include "tests/frames/stepper.h"

extern "C" const std::uint8_t weir_enter_wide_return[];

namespace weir::test {

inline constexpr std::uint32_t kWordRegisters = kIsX64 ? 6 : 8;

// One signature: a callee in C++ that checks what it gets, and a way to pass that.
template <class Result, class... Arguments>
struct Shape {
  static constexpr std::uint32_t kStackBytes =
      detail::WideArguments<Thread, Arguments...>::kStackBytes;
  // 'w' for a word, 'f' for a float and 'd' for a double.
  template <class T>
  static constexpr char kKind = !detail::Floating<T> ? 'w'
                                : sizeof(T) == 4     ? 'f'
                                                     : 'd';
  static constexpr char kResultKind = kKind<Result>;
  static std::string kinds() { return {kKind<Arguments>...}; }

  // No two are the same, and each needs all its bytes.
  static std::tuple<Arguments...> arguments() {
    double last = 1e15;
    [[maybe_unused]] const auto next = [&] { return last *= 1.1; };
    return {static_cast<Arguments>(next())...};
  }
  static Result result() { return static_cast<Result>(1e12 / 7); }

  static Result leaf(Thread /*thread*/, Arguments... received) {
    EXPECT_EQ(std::tuple(received...), arguments());
    EXPECT_EQ(Address::of(__builtin_frame_address(0)).bits() % 16, 0U);
    return result();
  }
  static Result collecting(Thread thread, Arguments... received) {
    collect_fully(thread);
    return leaf(thread, received...);
  }
  static Result throwing(Thread thread, Arguments... received) {
    leaf(thread, received...);
    collect_and_throw(thread);
  }

  static Result enter(Mutator& mutator, Address function) {
    const auto call = [&](Arguments... passed) {
      return mutator.call<Result>(function, mutator.thread(), passed...);
    };
    return std::apply(call, arguments());
  }
};

using W = std::uint64_t;
using F = float;
using D = double;

// Those that a Compiler can make too.
void for_each_shape(const auto& test) {
  const auto traced = [&](auto shape) {
    SCOPED_TRACE(shape.kinds());
    test(shape);
  };
  traced(Shape<D>());
  traced(Shape<F, D, W, F>());
  traced(Shape<W, W, W, W, W, W, W>());
  traced(Shape<W, W, W, W, W, W, W, W, W>());
  traced(Shape<D, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W>());
  traced(Shape<F, F, D, F, D, F, D, F, D, F, F, D, F, W>());
  traced(Shape<W, W, D, W, D, W, F, W, D, W, D, F, D, D, F, W>());
}

// Unwinds from each instruction of the code, and of the entry trampoline that has any arguments.
inline void expect_exact_unwinding(const Code& code, const std::function<void()>& run) {
  std::span trampoline(Address::of(&detail::weir_enter_wide).as<const std::uint8_t>(),
                       weir_enter_wide_return + (kIsX64 ? 6 : 16));
  // An AArch64 assembler cannot start a row inside an instruction, which LLVM's libunwind needs.
  if (!kIsX64 && unwinder_is_llvm()) trampoline = {};
  const Steps steps = unwind_at_each_step(
      {code.start().as<const std::uint8_t>(), code.info().size_bytes}, run, trampoline);
  EXPECT_THAT(steps.offsets(Unwound::kWrongly), testing::IsEmpty());
  EXPECT_THAT(steps.offsets(Unwound::kStopped), testing::IsEmpty());
  for (const CodeRange& range : code.info().ranges) {
    EXPECT_TRUE(steps.visited(range.begin, range.end)) << range.name;
  }
}

inline void expect_refusal(const char* message, const std::function<void()>& operation) {
  EXPECT_THAT(operation, ThrowsMessage<Error>(HasSubstr(message)));
}

}  // namespace weir::test
