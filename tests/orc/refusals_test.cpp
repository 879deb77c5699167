// Frames that cannot be described. The heap and the JIT stay usable.
#include "jit/llvm/object_format.h"
#include "tests/orc/fixture.h"
#include "weir/detail/message.h"

namespace weir::test {
namespace {

constexpr int kDeoptLiveIn = 2;  // a flag of a statepoint

class Refusals : public OrcTest {
 protected:
  ~Refusals() override {
    jit.add(with_prelude(R"(
      define i64 @afterwards(ptr %thread) {
        call void @weir.use_thread(ptr %thread)
        %cell = call %ref @make(ptr %thread, i64 5)
        call void @collect(ptr %thread)
        %own = call i64 @number(%ref %cell)
        ret i64 %own
      })"));
    EXPECT_EQ(mutator.call(jit.find("afterwards"), mutator.thread()), 5U);
  }

  // A function with one statepoint, much as lowering leaves it.
  struct Odd {
    std::string attributes = "uwtable";
    std::string local = "i64";
    std::string thread_home = "i32 0";
    std::string data = "ptr %thread";
    int flags = 0;
  };
  // Gives the reason for which it does not link, if any.
  std::string link(const Odd& odd) {
    const Unit unit = jit.add(
        detail::concat(R"(
      declare void @collect(ptr)
      declare token @llvm.experimental.gc.statepoint.p0(i64, i32, ptr, i32, i32, ...)
      define void @odd(ptr %thread, ptr byval(i64) %passed) )",
                       odd.attributes, R"( gc "statepoint-example" {
        %local = alloca )",
                       odd.local, R"(
        store volatile i8 0, ptr %local
        call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(
            i64 17, i32 0, ptr elementtype(void (ptr)) @collect, i32 1, i32 )",
                       odd.flags, R"(,
            ptr %thread, i32 0, i32 0)
            [ "deopt"(i32 )",
                       detail::kStatepointMark, ", ", odd.thread_home, ", ", odd.data, R"() ]
        ret void
      })"),
        OptLevel::kLowered);
    std::string reason;
    try {
      jit.find("odd");
    } catch (const Error& error) {
      reason = error.what();
    }
    jit.remove(unit);
    return reason;
  }
  static auto says(const std::string& why) {
    return testing::HasSubstr("the frame of 'odd' cannot be described: " + why);
  }
};
INSTANTIATE_TEST_SUITE_P(Orc, Refusals,
                         testing::Values(std::tuple(Collector::kThroughput, OptLevel::kO2)),
                         name_of_case);

TEST_P(Refusals, EachOddFrameIsNamed) {
  EXPECT_EQ(link({}), "");
  EXPECT_THAT(link({.attributes = "nounwind"}), says("it has no unwind data"));
  EXPECT_THAT(link({.flags = kDeoptLiveIn}), says("it keeps a live value in DWARF register"));
  EXPECT_THAT(
      link({.data = "i64 3"}),
      testing::AllOf(says("its stack map lists a constant"),
                     testing::ContainsRegex("at the call that returns to offset [1-9][0-9]*, "
                                            "with the statepoint-id 17")));
  EXPECT_EQ(link({.thread_home = "ptr %passed"}), "");
  EXPECT_THAT(link({.local = "i64, align 64", .thread_home = "ptr %passed"}),
              says("it reaches its live words from two registers"));
  if (kHostIsa != Isa::kA64) return;

  EXPECT_THAT(link({.attributes = R"(uwtable "sign-return-address"="all")"}),
              says("it signs its return address"));
  Odd scalable{.attributes = R"(uwtable "target-features"="+sve")", .local = "<vscale x 2 x i64>"};
  EXPECT_THAT(link(scalable), says("its size is not fixed"));
  scalable.attributes += R"( "frame-pointer"="all")";
  EXPECT_EQ(link(scalable), "");
}

TEST_P(Refusals, ADeoptOperandThatIsWiderThanAWord) {
  const auto compile_wide = [&] {
    compile(R"(
      define void @main(ptr %thread, i128 %wide) {
        call void @weir.use_thread(ptr %thread)
        call void @collect(ptr %thread) [ "deopt"(i128 %wide) ]
        ret void
      })");
  };
  EXPECT_THAT(compile_wide, testing::AllOf(IsRefusedWith("@main"), IsRefusedWith("i128 %wide"),
                                           IsRefusedWith("a number of up to 64 bits")));
}

TEST_P(Refusals, AMovableThreadInAPhi) {
  const auto compile_cursor = [&] {
    compile(R"(
      define void @main(ptr "weir-movable-thread" %thread) {
      entry:
        call void @weir.use_thread(ptr %thread)
        br label %loop
      loop:
        %cursor = phi ptr [ %thread, %entry ], [ %next, %loop ]
        call void @collect(ptr %thread)
        %next = getelementptr i8, ptr %cursor, i64 8
        %word = load volatile i64, ptr %next
        %more = icmp ne i64 %word, 0
        br i1 %more, label %loop, label %done
      done:
        ret void
      })");
  };
  EXPECT_THAT(compile_cursor,
              testing::AllOf(IsRefusedWith("@main"), IsRefusedWith("%cursor = phi")));
}

}  // namespace
}  // namespace weir::test
