// Runtime calls of each kind of C signature. Every callee collects.
#include <cstdarg>

#include "tests/orc/fixture.h"

namespace weir::test {
namespace {

struct TwoWords {
  std::uint64_t low, high;
};
struct FourWords {
  std::array<std::uint64_t, 4> words;
};

class Exits : public OrcTest {
 protected:
  Exits() { caller = &mutator; }

  // Runs `body`, which computes %result, while a Cell holds 1000. Gives their sum.
  std::uint64_t run_around(auto* callee, const std::string& declaration, const std::string& body) {
    jit.define("callee", Address::of(callee));
    return run(declaration + R"( "weir-runtime"
      declare i32 @__gxx_personality_v0(...)
      define i64 @main(ptr %thread) personality ptr @__gxx_personality_v0 {
      entry:
        call void @weir.use_thread(ptr %thread)
        %memory = alloca [4 x i64]
        %cell = call %ref @make(ptr %thread, i64 1000)
      )" + body +
               R"(
        %held = call i64 @number(%ref %cell)
        %sum = add i64 %result, %held
        ret i64 %sum
      })");
  }

  static std::uint64_t collecting(auto result) {
    caller->heap().collect();
    return static_cast<std::uint64_t>(result);
  }

  static inline Mutator* caller = nullptr;
};
WEIR_ORC_SUITE(Exits);

TEST_P(Exits, PassTheThreadFourWordsAndFloats) {
  const auto callee = +[](Thread thread, std::int8_t a, double x, std::uint64_t b, float y,
                          std::uint64_t c, std::uint64_t d) {
    EXPECT_EQ(thread, caller->thread());
    EXPECT_EQ(std::tuple(a, x, b, y, c, d), std::tuple(-1, 2.5, 3U, 4.5F, 5U, 6U));
    return static_cast<double>(collecting(7));
  };
  EXPECT_EQ(run_around(callee,
                       "declare double @callee(ptr, i8 signext, double, i64, float, i64, i64)", R"(
    %float = call double @callee(ptr %thread, i8 -1, double 2.5, i64 3, float 4.5, i64 5, i64 6)
    %result = fptoui double %float to i64)"),
            1007U);
}

TEST_P(Exits, PassNothing) {
  EXPECT_EQ(
      run_around(
          +[] { return collecting(7); }, "declare i64 @callee()", "%result = call i64 @callee()"),
      1007U);
}

TEST_P(Exits, PassWordsFloatsAndAReferenceOnTheStack) {
  using W = std::uint64_t;
  using D = double;
  const auto callee = +[](W a, W b, W c, W d, W e, W f, W g, W h, W i, D j, D k, D l, D m, D n, D o,
                          D p, D q, D r, Ref object) {
    EXPECT_THAT((std::array{a, b, c, d, e, f, g, h, i}),
                testing::ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9));
    EXPECT_THAT((std::array{j, k, l, m, n, o, p, q, r}),
                testing::ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9));
    const Root kept(caller->heap(), object);
    collecting(0);
    return kept.ref();
  };
  std::string types, arguments;
  for (const std::string type : {"i64", "double"}) {
    for (int i = 1; i <= 9; ++i) {
      types += type + ", ";
      arguments += type + " " + std::to_string(i) + (type == "i64" ? ", " : ".0, ");
    }
  }
  EXPECT_EQ(run_around(callee, "declare %ref @callee(" + types + "%ref)",
                       "%same = call %ref @callee(" + arguments + R"(%ref %cell)
                        call void @collect(ptr %thread)
                        %result = call i64 @number(%ref %same))"),
            2000U);
}

std::uint64_t add_varying(Thread thread, int count, ...) {
  std::va_list list;
  va_start(list, count);
  double sum = 0;
  for (int i = 0; i < count; ++i) {
    sum += static_cast<double>(va_arg(list, std::int64_t));
    sum += va_arg(list, double);
  }
  va_end(list);
  Mutator::of(thread).heap().collect();
  return static_cast<std::uint64_t>(sum);
}

TEST_P(Exits, PassVaryingArguments) {
  EXPECT_EQ(run_around(add_varying, "declare i64 @callee(ptr, i32, ...)", R"(
    %result = call i64 (ptr, i32, ...) @callee(ptr %thread, i32 2, i64 1, double 20.5, i64 300, double 0.5))"),
            1322U);
}

TEST_P(Exits, GiveAStructInRegistersAfterAnInvoke) {
  const auto callee = +[](Thread) { return TwoWords{collecting(50), 8}; };
  EXPECT_EQ(run_around(callee, "declare {i64, i64} @callee(ptr)", R"(
      %pair = invoke {i64, i64} @callee(ptr %thread) to label %next unwind label %pad
    pad:
      %exception = landingpad {ptr, i32} catch ptr null
      ret i64 0
    next:
      %same = phi {i64, i64} [ %pair, %entry ]
      %low = extractvalue {i64, i64} %same, 0
      %high = extractvalue {i64, i64} %same, 1
      %result = sub i64 %low, %high)"),
            1042U);
}

TEST_P(Exits, PassAndGiveAStructInMemory) {
  const auto callee =
      +[](Thread, FourWords given) { return FourWords{{0, 0, 0, collecting(given.words[3] + 1)}}; };
  // AArch64 passes the address of a copy.
  const std::string by_value = kHostIsa == Isa::kX64 ? "ptr byval([4 x i64]) align 8" : "ptr";
  EXPECT_EQ(
      run_around(callee, "declare void @callee(ptr sret([4 x i64]), ptr, " + by_value + ")", R"(
    %given = alloca [4 x i64]
    store [4 x i64] [i64 1, i64 2, i64 3, i64 4], ptr %given
    call void @callee(ptr sret([4 x i64]) %memory, ptr %thread, )" + by_value + R"( %given)
    %last = getelementptr i64, ptr %memory, i64 3
    %result = load i64, ptr %last)"),
      1005U);
}

}  // namespace
}  // namespace weir::test
