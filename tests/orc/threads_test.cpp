// Threads and coroutines that stand in LLVM's frames.
#include <atomic>
#include <thread>
#include <vector>

#include "tests/orc/fixture.h"
#include "weir/stack.h"

namespace weir::test {
namespace {

using Threads = OrcTest;
WEIR_ORC_SUITE(Threads);

TEST_P(Threads, StopAtPollsAndAllocationsWhileOthersCollect) {
  define_bounce();
  const Address main = compile(R"(
    declare i64 @bounce(ptr, ptr, i64)
    ; Adds up n Cells of 1, each of which outlives the next one's allocation.
    define i64 @work(ptr %thread, i64 %n) {
    entry:
      %first = call %ref @make(ptr %thread, i64 1)
      br label %loop
    loop:
      %last = phi %ref [ %first, %entry ], [ %cell, %loop ]
      %sum = phi i64 [ 0, %entry ], [ %next, %loop ]
      %cell = call %ref @make(ptr %thread, i64 1)
      %own = call i64 @number(%ref %last)
      %next = add i64 %sum, %own
      %more = icmp ult i64 %next, %n
      br i1 %more, label %loop, label %done
    done:
      ret i64 %next
    }
    ; Sets the word to 1, and waits until it is not.
    define i64 @spin(ptr %thread, ptr %word) {
      call void @weir.use_thread(ptr %thread)
      %cell = call %ref @make(ptr %thread, i64 77)
      store atomic i64 1, ptr %word seq_cst, align 8
      br label %loop
    loop:
      call void @weir.poll()
      %state = load atomic i64, ptr %word seq_cst, align 8
      %more = icmp eq i64 %state, 1
      br i1 %more, label %loop, label %done
    done:
      %own = call i64 @number(%ref %cell)
      ret i64 %own
    }
    define i64 @main(ptr %thread, i64 %n) {
      %sum = call i64 @bounce(ptr %thread, ptr @work, i64 %n)
      ret i64 %sum
    })");
  const Address spin = jit.find("spin");
  std::atomic<std::uint64_t> word = 0;
  const auto start = [this](Address function, auto argument, std::uint64_t expected) {
    return std::jthread([=, this] {
      Mutator own(heap);
      EXPECT_EQ(own.call(function, own.thread(), argument), expected);
    });
  };

  const Parked parked(mutator);
  const std::jthread spinner = start(spin, &word, 77);
  while (word == 0) std::this_thread::yield();
  {
    const std::array workers{start(main, 20, 1020), start(main, 30, 1030)};
  }
  word = 2;
}

class Coroutines : public OrcTest {
 protected:
  Coroutines() {
    define_bounce();
    hook = [this](Mutator& caller, std::uint64_t word) {
      return transfer(caller, *resumer_, word);
    };
  }

  // It yields its thread's word 0 three times, through mixed frames, and then gives 1020. The
  // address of that word is computed once, and so would go stale on another thread.
  void start(const std::string& attribute) {
    const Address main = compile(R"(
      declare i64 @bounce(ptr, ptr, i64)
      define i64 @generate(ptr )" +
                                 attribute + R"( %thread, i64 %offset) {
      entry:
        call void @weir.use_thread(ptr %thread)
        %word = getelementptr i8, ptr %thread, i64 %offset
        br label %loop
      loop:
        %i = phi i64 [ 0, %entry ], [ %next, %loop ]
        %seen = load volatile i64, ptr %word
        %cell = call %ref @make(ptr %thread, i64 1)
        %ignored = call i64 @hook(ptr %thread, i64 %seen)
        %garbage = call %ref @weir.allocate(ptr @Cell)
        %slot = getelementptr i8, %ref %cell, i64 8
        store %ref %garbage, %ref %slot
        %step = call i64 @number(%ref %cell)
        %next = add i64 %i, %step
        %more = icmp ult i64 %next, 3
        br i1 %more, label %loop, label %done
      done:
        ret i64 0
      }
      define i64 @main(ptr )" + attribute +
                                 R"( %thread, i64 %offset) {
        call void @weir.use_thread(ptr %thread)
        %cell = call %ref @make(ptr %thread, i64 20)
        %rest = call i64 @bounce(ptr %thread, ptr @generate, i64 %offset)
        call void @collect(ptr %thread)
        %own = call i64 @number(%ref %cell)
        %sum = add i64 %rest, %own
        ret i64 %sum
      })");
    stack_ = make_stack(mutator, {.memory = memory_});
    stack_->restart(mutator, [this, main](Mutator& first, std::uint64_t) {
      const std::uint64_t sum =
          first.call(main, first.thread(), std::int64_t{Mutator::word_offset(0)});
      return Stack::Exit{*resumer_, sum};
    });
  }

  std::uint64_t resume(Mutator& caller, std::uint64_t own_word) {
    caller.word(0) = own_word;
    heap.collect();
    resumer_ = &Stack::current(caller);
    return transfer(caller, *stack_);
  }

  // The thread is gone afterwards.
  void on_another_thread(const std::function<void(Mutator&)>& body) {
    const Parked parked(mutator);
    std::jthread([&] {
      Mutator other(heap);
      body(other);
    });
  }

 private:
  std::vector<std::byte> memory_ = std::vector<std::byte>(256 << 10);
  std::unique_ptr<Stack> stack_;
  Stack* resumer_ = nullptr;
};
WEIR_ORC_SUITE(Coroutines);

TEST_P(Coroutines, AreTracedWhileSuspendedAndStayOnTheirThread) {
  start("");
  EXPECT_EQ(resume(mutator, 1), 1U);
  on_another_thread([&](Mutator& other) {
    EXPECT_THAT([&] { resume(other, 9); },
                IsRefusedWith("'main' does not say where it keeps the Thread"));
  });
  EXPECT_EQ(resume(mutator, 2), 2U);
  EXPECT_EQ(resume(mutator, 3), 3U);
  EXPECT_EQ(resume(mutator, 4), 1020U);
}

TEST_P(Coroutines, MoveBetweenThreadsIfTheThreadIsMovable) {
  start(R"("weir-movable-thread")");
  EXPECT_EQ(resume(mutator, 1), 1U);
  on_another_thread([&](Mutator& other) { EXPECT_EQ(resume(other, 2), 2U); });
  EXPECT_EQ(resume(mutator, 3), 3U);
  on_another_thread([&](Mutator& other) { EXPECT_EQ(resume(other, 4), 1020U); });
}

}  // namespace
}  // namespace weir::test
