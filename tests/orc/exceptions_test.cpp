// C++ exceptions through LLVM's frames, and into its landing pads.
#include <exception>

#include "tests/orc/fixture.h"

namespace weir::test {
namespace {

struct Thrown {
  std::uint64_t word;
};

class Exceptions : public OrcTest {
 protected:
  Exceptions() {
    define_bounce();
    hook = [this](Mutator&, std::uint64_t word) -> std::uint64_t {
      heap.collect();
      throw Thrown{word};
    };
  }
  ~Exceptions() override {
    EXPECT_EQ(mutator.block().frame_link, nullptr);
    EXPECT_EQ(std::uncaught_exceptions(), 0);
  }

  // @thrower(thread, n) throws n from under a frame of LLVM's and one of asmjit's.
  Address compile_with_thrower(const std::string& text) {
    return compile(R"(
      declare i32 @__gxx_personality_v0(...)
      declare ptr @__cxa_begin_catch(ptr) "gc-leaf-function"
      declare void @__cxa_end_catch() "gc-leaf-function"
      declare i64 @bounce(ptr, ptr, i64)
      define i64 @innermost(ptr %thread, i64 %n) {
        call void @weir.use_thread(ptr %thread)
        %cell = call %ref @make(ptr %thread, i64 %n)
        %never = call i64 @hook(ptr %thread, i64 %n)
        %own = call i64 @number(%ref %cell)
        ret i64 %own
      }
      define i64 @thrower(ptr %thread, i64 %n) noinline {
        %never = call i64 @bounce(ptr %thread, ptr @innermost, i64 %n)
        ret i64 %never
      })" + text);
  }

  void expect_throws(Address function, std::uint64_t word) {
    EXPECT_THAT([&] { mutator.call(function, mutator.thread(), word); },
                testing::Throws<Thrown>(testing::Field(&Thrown::word, word)));
  }
};
WEIR_ORC_SUITE(Exceptions);

TEST_P(Exceptions, CrossMixedFramesAndAnAdapter) {
  jit.define("fail", Address::of(+[](std::uint64_t word) { throw Thrown{word}; }));
  const Address main = compile_with_thrower(R"(
    declare void @fail(i64) noreturn "weir-runtime"
    define void @adapted(ptr %thread, i64 %n) {
      call void @weir.use_thread(ptr %thread)
      call void @fail(i64 %n)
      unreachable
    }
    define i64 @main(ptr %thread, i64 %n) {
      %never = call i64 @thrower(ptr %thread, i64 %n)
      ret i64 %never
    })");
  expect_throws(main, 7);
  expect_throws(jit.find("adapted"), 8);
  heap.collect();
}

// The catcher's callers hold references, some in registers that the unwinder has to restore.
TEST_P(Exceptions, AreCaughtByLlvmWhichThenCollects) {
  const Address main = compile_with_thrower(R"(
    define i64 @catcher(ptr %thread, i64 %n) personality ptr @__gxx_personality_v0 {
      call void @weir.use_thread(ptr %thread)
      %never = invoke i64 @thrower(ptr %thread, i64 %n) to label %returned unwind label %pad
    returned:
      ret i64 0
    pad:
      %caught = landingpad {ptr, i32} catch ptr null
      %exception = extractvalue {ptr, i32} %caught, 0
      %thrown = call ptr @__cxa_begin_catch(ptr %exception)
      %word = load i64, ptr %thrown
      call void @__cxa_end_catch()
      %cell = call %ref @make(ptr %thread, i64 %word)
      call void @collect(ptr %thread)
      %own = call i64 @number(%ref %cell)
      ret i64 %own
    }
    define i64 @main(ptr %thread, i64 %n) {
      %cell = call %ref @make(ptr %thread, i64 20)
      %rest = call i64 @bounce(ptr %thread, ptr @catcher, i64 %n)
      %own = call i64 @number(%ref %cell)
      %sum = add i64 %rest, %own
      ret i64 %sum
    })");
  EXPECT_EQ(mutator.call(main, mutator.thread(), 3), 1023U);
}

TEST_P(Exceptions, RunACleanupThatCollectsAndGoOn) {
  static std::uint64_t cleanups;
  cleanups = 0;
  jit.define("clean_up", Address::of(+[](Thread thread) {
               Mutator::of(thread).heap().collect();
               ++cleanups;
             }));
  const Address main = compile_with_thrower(R"(
    declare void @clean_up(ptr) "weir-runtime"
    define i64 @main(ptr %thread, i64 %n) personality ptr @__gxx_personality_v0 {
      call void @weir.use_thread(ptr %thread)
      %never = invoke i64 @hook(ptr %thread, i64 %n) to label %returned unwind label %pad
    returned:
      ret i64 0
    pad:
      %exception = landingpad {ptr, i32} cleanup
      call void @clean_up(ptr %thread)
      resume {ptr, i32} %exception
    })");
  expect_throws(main, 7);
  EXPECT_EQ(cleanups, 1U);
}

TEST_P(Exceptions, AreCaughtByCppBetweenTwoRunsOfFrames) {
  const Address main = compile_with_thrower(R"(
    define i64 @main(ptr %thread) {
      call void @weir.use_thread(ptr %thread)
      %cell = call %ref @make(ptr %thread, i64 20)
      %ignored = call i64 @hook(ptr %thread, i64 0)
      %own = call i64 @number(%ref %cell)
      ret i64 %own
    })");
  hook = [&, throwing = hook](Mutator& caller, std::uint64_t word) {
    if (word != 0) return throwing(caller, word);
    expect_throws(jit.find("thrower"), 5);
    heap.collect();
    return word;
  };
  EXPECT_EQ(mutator.call(main, mutator.thread()), 20U);
}

}  // namespace
}  // namespace weir::test
