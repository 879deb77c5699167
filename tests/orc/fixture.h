// A heap under stress, a JIT for it, and what the tests' IR has in common.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <optional>
#include <string>
#include <tuple>

#include "tests/orc/jit.h"
#include "weir/code.h"

namespace weir::test {

HeapOptions stressed_heap(Collector collector);
// A Cell's `next` is at 8, and its `number` at 16.
const Type& define_cell(Heap& heap);

// Puts these before `text`:
//
//   %ref                           the type of references
//   %ref @make(ptr thread, i64)    a new Cell with that number
//   i64 @number(%ref)
//   i64 @hook(ptr thread, i64)     a runtime call of OrcTest::hook
//   void @collect(ptr thread)      a runtime call that moves every object
std::string with_prelude(std::string_view text);

MATCHER_P(IsRefusedWith, text, "") {
  return testing::ExplainMatchResult(testing::ThrowsMessage<Error>(testing::HasSubstr(text)), arg,
                                     result_listener);
}

// Each allocation moves every object, and poisons where it was.
class OrcTest : public testing::TestWithParam<std::tuple<Collector, OptLevel>> {
 protected:
  explicit OrcTest(const HeapOptions& options = stressed_heap(std::get<Collector>(GetParam())));

  // Gives the function @main.
  Address compile(std::string_view text);
  // i64 @main(ptr %thread, ...)
  std::uint64_t run(std::string_view text, auto... arguments) {
    return mutator.call(compile(text), mutator.thread(), arguments...);
  }
  std::uint64_t number_of(Ref object) const { return object.at<std::uint64_t>(16); }

  // Defines `i64 @bounce(ptr thread, ptr callee, i64 n)`, with asmjit. It gives callee(thread, n),
  // plus the 1000 of a Cell that it holds meanwhile in a callee-saved register.
  void define_bounce();

  Heap heap;
  const Type& cell = define_cell(heap);
  Jit jit{heap};
  Mutator mutator{heap};
  std::function<std::uint64_t(Mutator&, std::uint64_t)> hook;

 private:
  static inline OrcTest* current_ = nullptr;
  std::optional<Code> bounce_;
};

std::string name_of_case(const testing::TestParamInfo<OrcTest::ParamType>& info);

#define WEIR_ORC_SUITE(suite)                                                         \
  INSTANTIATE_TEST_SUITE_P(                                                           \
      Orc, suite,                                                                     \
      testing::Combine(testing::Values(Collector::kThroughput, Collector::kLowPause), \
                       testing::Values(OptLevel::kO0, OptLevel::kO2)),                \
      name_of_case)

}  // namespace weir::test
