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

  // A statepoint as lowering leaves it, with further deopt operands.
  void link_statepoint(std::string_view function_attributes, std::string_view operands,
                       int flags = 0) {
    jit.add(detail::concat(R"(
      declare void @collect(ptr)
      declare token @llvm.experimental.gc.statepoint.p0(i64, i32, ptr, i32, i32, ...)
      define void @odd(ptr %thread) )",
                           function_attributes, R"( gc "statepoint-example" {
        call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(
            i64 0, i32 0, ptr elementtype(void (ptr)) @collect, i32 1, i32 )",
                           flags, R"(, ptr %thread,
            i32 0, i32 0) [ "deopt"(i32 )",
                           detail::kStatepointMark, ", i32 0", operands, R"() ]
        ret void
      })"),
            OptLevel::kLowered);
    jit.find("odd");
  }
};
INSTANTIATE_TEST_SUITE_P(Orc, Refusals,
                         testing::Values(std::tuple(Collector::kThroughput, OptLevel::kO2)),
                         name_of_case);

TEST_P(Refusals, NoUnwindData) {
  EXPECT_THAT([&] { link_statepoint("nounwind", ""); },
              IsRefusedWith("the frame of 'odd' cannot be described: it has no unwind data"));
}

TEST_P(Refusals, ALiveValueInARegisterThatTheCallClobbers) {
  EXPECT_THAT([&] { link_statepoint("uwtable", ", ptr %thread", kDeoptLiveIn); },
              IsRefusedWith("the frame of 'odd' cannot be described: it keeps a live value in"));
}

TEST_P(Refusals, AConstantForAWordOfData) {
  EXPECT_THAT(
      [&] { link_statepoint("uwtable", ", i64 3"); },
      IsRefusedWith("the frame of 'odd' cannot be described: its stack map lists a constant"));
}

TEST_P(Refusals, ASignedReturnAddress) {
  if (kHostIsa != Isa::kA64) {
    EXPECT_NO_THROW(link_statepoint(R"(uwtable "sign-return-address"="all")", ""));
    return;
  }
  EXPECT_THAT([&] { link_statepoint(R"(uwtable "sign-return-address"="all")", ""); },
              IsRefusedWith("the frame of 'odd' cannot be described: it signs its return address"));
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
  EXPECT_THAT(compile_wide, testing::AllOf(IsRefusedWith("'main'"), IsRefusedWith("i128 %wide"),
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
              testing::AllOf(IsRefusedWith("'main'"), IsRefusedWith("%cursor = phi")));
}

}  // namespace
}  // namespace weir::test
