// StackFrame, on LLVM's frames.
#include <bit>

#include "tests/orc/fixture.h"
#include "weir/stack_frame.h"

namespace weir::test {
namespace {

class Walks : public OrcTest {
 protected:
  Walks() { define_bounce(); }

  // main, bounce, inner, and then the hook. It gives 1000 + 20 + 300 + what the hook does.
  const char* const text = R"(
    declare i64 @bounce(ptr, ptr, i64)
    define private i64 @inner(ptr %thread, i64 %n) {
      call void @weir.use_thread(ptr %thread)
      %cell = call %ref @make(ptr %thread, i64 300)
      %narrow = trunc i64 %n to i8
      %rest = call i64 @hook(ptr %thread, i64 %n) "statepoint-id"="17"
          [ "deopt"(i64 %n, i8 %narrow, i64 -5, double 2.5, %ref %cell, %ref null, %ref %cell) ]
      %own = call i64 @number(%ref %cell)
      %sum = add i64 %rest, %own
      ret i64 %sum
    }
    define i64 @main(ptr %thread, i64 %n) {
      %cell = call %ref @make(ptr %thread, i64 20)
      %rest = call i64 @bounce(ptr %thread, ptr @inner, i64 %n)
      %own = call i64 @number(%ref %cell)
      %sum = add i64 %rest, %own
      ret i64 %sum
    })";
};
WEIR_ORC_SUITE(Walks);

TEST_P(Walks, NameEachFrameAndReadItsWords) {
  hook = [&](Mutator&, std::uint64_t) {
    const StackFrame inner = *StackFrame::newest(mutator);
    heap.collect();
    EXPECT_EQ(inner.name(), "inner");
    EXPECT_EQ(inner.site_word(), 17U);
    EXPECT_EQ(inner.data_count(), 7U);
    EXPECT_EQ(inner.data(0), 0x1ffU);
    EXPECT_EQ(inner.data(1), 0xffU);
    EXPECT_EQ(inner.data(2), -std::uint64_t{5});
    EXPECT_EQ(std::bit_cast<double>(inner.data(3)), 2.5);
    EXPECT_EQ(number_of(Ref(Address(inner.data(4)))), 300U);
    EXPECT_EQ(inner.data(5), 0U);
    EXPECT_EQ(inner.data(6), inner.data(4));
    EXPECT_FALSE(inner.has_landing_pad());

    const StackFrame bounce = *inner.caller();
    EXPECT_EQ(bounce.name(), "bounce");
    const StackFrame main = *bounce.caller();
    EXPECT_EQ(main.name(), "main");
    EXPECT_EQ(main.code(), jit.find("main"));
    EXPECT_EQ(main.site_word(), std::nullopt);
    EXPECT_EQ(main.value_count(), 1U);
    EXPECT_EQ(number_of(mutator.codec().unbox(main.value(0))), 20U);
    EXPECT_TRUE(main.is_entered_from_cpp());
    EXPECT_FALSE(main.caller());
    return 4;
  };
  EXPECT_EQ(run(text, 0x1ff), 1324U);
}

TEST_P(Walks, ReplaceAReference) {
  hook = [&](Mutator&, std::uint64_t) {
    const Ref other = mutator.allocate(cell);
    other.at<std::uint64_t>(16) = 50;
    StackFrame::newest(mutator)->caller()->caller()->set_value(0, mutator.codec().box(other));
    heap.collect();
    return 0;
  };
  EXPECT_EQ(run(text, 0), 1350U);
}

TEST_P(Walks, RedirectTheNewestFrameAndAnOlderOne) {
  hook = [&](Mutator&, std::uint64_t) {
    StackFrame::newest(mutator)->redirect([&](const Deoptimization& at) {
      heap.collect();
      return CallResult{at.result.word + 2 * number_of(Ref(Address(at.frame.data(4))))};
    });
    const auto finish_main = [&](const Deoptimization& at) {
      heap.collect();
      return CallResult{at.result.word + 3 * number_of(mutator.codec().unbox(at.frame.value(0)))};
    };
    EXPECT_EQ(deoptimize(heap, jit.find("main"), finish_main), 1U);
    return 4;
  };
  EXPECT_EQ(run(text, 0), 1664U);
}

}  // namespace
}  // namespace weir::test
