// No frame steps over a guard of one page.
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <csetjmp>
#include <csignal>

#include "tests/frames/compiler_fixture.h"

namespace weir::test {
namespace {

// A stack above a guard page, with writable memory below that for an unprobed frame to land in.
class GuardedStack {
 public:
  static constexpr std::size_t kBelowBytes = 2 << 20;

  GuardedStack() { EXPECT_EQ(mprotect(memory_ + kBelowBytes, page_bytes_, PROT_NONE), 0); }
  GuardedStack(const GuardedStack&) = delete;
  GuardedStack& operator=(const GuardedStack&) = delete;
  ~GuardedStack() { munmap(memory_, 2 * kBelowBytes); }

  // Calls `function(thread)` with `room_bytes` of stack. True if it faulted in the guard.
  bool hits_guard(Address function, Thread thread, std::size_t room_bytes) {
    std::vector<char> handler_stack(256 << 10);
    const stack_t alternate{.ss_sp = handler_stack.data(), .ss_size = handler_stack.size()};
    stack_t previous_stack{};
    sigaltstack(&alternate, &previous_stack);
    struct sigaction action{};
    struct sigaction previous_action{};
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    action.sa_sigaction = [](int, siginfo_t* info, void*) {
      fault_ = static_cast<char*>(info->si_addr);
      siglongjmp(escape_, 1);
    };
    sigaction(SIGSEGV, &action, &previous_action);

    char* const guard = memory_ + kBelowBytes;
    ucontext_t caller{};
    ucontext_t callee{};
    getcontext(&callee);
    callee.uc_stack = {.ss_sp = guard + page_bytes_, .ss_size = room_bytes};
    callee.uc_link = &caller;
    // glibc passes whole words on both ISAs.
    makecontext(&callee, function.as<void()>(), 1, detail::to_word(thread));
    fault_ = nullptr;
    if (sigsetjmp(escape_, 1) == 0) swapcontext(&caller, &callee);

    sigaction(SIGSEGV, &previous_action, nullptr);
    sigaltstack(&previous_stack, nullptr);
    return fault_ >= guard && fault_ < guard + page_bytes_;
  }

 private:
  static inline sigjmp_buf escape_;
  static inline char* volatile fault_ = nullptr;

  std::size_t page_bytes_ = static_cast<std::size_t>(getpagesize());
  char* memory_ = static_cast<char*>(
      mmap(nullptr, 2 * kBelowBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

class Probes : public testing::TestWithParam<Setting>, public CellHeap {
 public:
  Probes() : CellHeap(moving_heap_options(GetParam())) {}

  // The code's first access below its saved registers is a slow call's.
  void check_sizes(const std::function<Code(std::uint32_t local_bytes)>& emit) {
#if defined(WEIR_ADDRESS_SANITIZER)
    GTEST_SKIP() << "AddressSanitizer cannot follow a jump out of a stack of makecontext's";
#endif
    for (const std::uint32_t bytes :
         {3800U, 3904U, 4000U, 4096U, 8192U, 12000U, 20480U, 70000U, 1000000U}) {
      const Code code = emit(bytes);
      GuardedStack stack;
      for (const std::size_t room : {96U, 112U, 128U, 160U, 1024U, bytes / 2, bytes}) {
        EXPECT_TRUE(stack.hits_guard(code.start(), mutator.thread(), room))
            << bytes << " bytes in " << room;
      }
      EXPECT_FALSE(stack.hits_guard(code.start(), mutator.thread(), bytes + (64 << 10))) << bytes;
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, Probes, testing::ValuesIn(assembler_settings()), setting_name);

void return_at_once() {}

TEST_P(Probes, StopAFunctionAtTheGuard) {
  check_sizes([&](std::uint32_t local_bytes) {
    const std::shared_ptr<Emitter> gc = make_emitter(GetParam().tool, heap.config());
    gc->begin_function("large", FrameInfo::with(local_bytes, {kThread}));
    gc->builder().move(kThread, kArgument[0]);
    gc->call_runtime(Address::of(return_at_once));
    gc->leave();
    gc->end_function();
    return gc->finish();
  });
}

TEST_P(Probes, StopACompiledFunctionAtTheGuard) {
  check_sizes([&](std::uint32_t local_bytes) {
    Compiling<> c(heap.config());
    c.begin("large");
    c.use_stack(local_bytes, 8);
    c.gc.call_runtime({}, Address::of(return_at_once), {});
    c.end();
    return c.gc.finish();
  });
}

TEST_P(Probes, KeepTheCallersScratchRegisters) {
  const std::shared_ptr<Emitter> gc = make_emitter(GetParam().tool, heap.config());
  const Label large = gc->new_label();
  gc->use_registers({}, {});
  gc->begin_function("outer", {});
  gc->builder().move(Reg(11), 41);
  gc->builder().move(kResult, 1);
  gc->leave_to(large);
  gc->end_function();
  gc->bind(large);
  gc->begin_function("large", FrameInfo::with(100000));
  gc->builder().add(kResult, kResult, Reg(11));
  gc->leave();
  gc->end_function();
  const Code code = gc->finish();
  EXPECT_EQ(mutator.call<std::uint64_t>(code.start()), 42U);
}

}  // namespace
}  // namespace weir::test
