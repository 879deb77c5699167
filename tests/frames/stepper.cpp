#include "tests/frames/stepper.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <bit>
#include <csignal>
#include <cstring>
#include <optional>
#include <utility>

// Calls function(argument), with 0x5a00 + n in the callee-saved register whose DWARF number is n.
extern "C" void weir_test_call_marked(const void* argument, void (*function)(const void*));
extern "C" const char weir_test_marked_return[];

#if defined(__x86_64__)
extern "C" const char weir_test_step_again[];
asm(R"(
  .pushsection .text
  .globl weir_test_call_marked, weir_test_marked_return
weir_test_call_marked:
  .cfi_startproc
  .irp reg, rbx, rbp, r12, r13, r14, r15, rax
  push %\reg
  .cfi_adjust_cfa_offset 8
  .cfi_rel_offset %\reg, 0
  .endr
  mov $0x5a03, %ebx
  mov $0x5a06, %ebp
  .irp n, 12, 13, 14, 15
  mov $0x5a00 + \n, %r\n
  .endr
  pushfq
  orq $0x100, (%rsp)
  popfq
  call *%rsi
weir_test_marked_return:
  pushfq
  andq $~0x100, (%rsp)
  popfq
  .irp reg, rax, r15, r14, r13, r12, rbp, rbx
  pop %\reg
  .endr
  ret
  .cfi_endproc
  .globl weir_test_step_again
weir_test_step_again:
  int3
  .popsection
)");
#else
asm(R"(
  .pushsection .text
  .p2align 2
  .globl weir_test_call_marked, weir_test_marked_return
weir_test_call_marked:
  .cfi_startproc
  sub sp, sp, 256
  .cfi_def_cfa_offset 256
  .irp n, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30
  str x\n, [sp, 8 * \n]
  .cfi_rel_offset x\n, 8 * \n
  mov x\n, 0x5a00 + \n
  .endr
  .irp n, 8, 9, 10, 11, 12, 13, 14, 15
  str d\n, [sp, 8 * \n]
  mov x9, 0x5a40 + \n
  fmov d\n, x9
  .endr
  blr x1
weir_test_marked_return:
  .irp n, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30
  ldr x\n, [sp, 8 * \n]
  .endr
  .irp n, 8, 9, 10, 11, 12, 13, 14, 15
  ldr d\n, [sp, 8 * \n]
  .endr
  add sp, sp, 256
  ret
  .cfi_endproc
  .popsection
)");
#endif

namespace weir::test {
namespace {

constexpr std::uint64_t kMarkBase = 0x5a00;
constexpr int kFirstVectorColumn = 64;
#if defined(__x86_64__)
constexpr bool kUsesBreakpoints = false;
constexpr std::array kMarkedColumns = {3, 6, 12, 13, 14, 15};
std::uintptr_t pc_of(const ucontext_t& context) {
  return static_cast<std::uintptr_t>(context.uc_mcontext.gregs[REG_RIP]);
}
#else
constexpr bool kUsesBreakpoints = true;
constexpr std::array kMarkedColumns = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28,
                                       29, 72, 73, 74, 75, 76, 77, 78, 79};
std::uintptr_t pc_of(const ucontext_t& context) { return context.uc_mcontext.pc; }
#endif

std::uintptr_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

// Code whose instructions are judged. The handler allocates nothing, so the outcomes have room.
class Watched {
 public:
  explicit Watched(std::span<const std::uint8_t> code)
      : start_(const_cast<std::uint8_t*>(code.data())),
        original_(code.begin(), code.end()),
        outcomes_(code.size()) {
    if (!kUsesBreakpoints || code.empty()) return;
    protect(PROT_READ | PROT_WRITE | PROT_EXEC);
    constexpr std::array<std::uint8_t, 4> kBreakpoint = {0x00, 0x00, 0x20, 0xd4};
    for (std::size_t offset = 0; offset < code.size(); offset += 4) write(offset, kBreakpoint);
  }
  Watched(const Watched&) = delete;
  Watched& operator=(const Watched&) = delete;
  ~Watched() {
    if (!kUsesBreakpoints || original_.empty()) return;
    write(0, original_);
    protect(PROT_READ | PROT_EXEC);
  }

  bool contains(std::uintptr_t pc) const { return pc - address_of(start_) < original_.size(); }
  void record(std::uintptr_t pc, Unwound outcome) {
    const std::size_t offset = pc - address_of(start_);
    outcomes_[offset] = std::max(outcomes_[offset].value_or(outcome), outcome);
    if (kUsesBreakpoints) write(offset, std::span(original_).subspan(offset, 4));
  }
  void report(Steps& steps, const void* origin) const {
    for (std::size_t offset = 0; offset < outcomes_.size(); offset++) {
      if (const std::optional<Unwound> outcome = outcomes_[offset]) {
        steps.at[address_of(start_ + offset) - address_of(origin)] = *outcome;
      }
    }
  }

 private:
  void protect(int protection) {
    const std::size_t in_page = address_of(start_) % static_cast<std::size_t>(getpagesize());
    EXPECT_EQ(mprotect(start_ - in_page, in_page + original_.size(), protection), 0);
  }
  void write(std::size_t offset, std::span<const std::uint8_t> bytes) {
    char* const place = reinterpret_cast<char*>(start_ + offset);
    std::memcpy(place, bytes.data(), bytes.size());
    __builtin___clear_cache(place, place + bytes.size());
  }

  std::uint8_t* start_;
  std::vector<std::uint8_t> original_;
  std::vector<std::optional<Unwound>> outcomes_;
};

struct Walk {
  bool has_vectors = true;  // LLVM's _Unwind_GetGR reads none
  std::uintptr_t last_pc = 0;
  bool found_marks = false;
};

Walk walk_stack(bool has_vectors) {
  Walk result{has_vectors};
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* argument) {
        Walk& walk = *static_cast<Walk*>(argument);
        const std::uintptr_t pc = _Unwind_GetIP(context);
        if (pc != 0) walk.last_pc = pc;
        if (pc != address_of(weir_test_marked_return)) return _URC_NO_REASON;
        walk.found_marks = std::ranges::all_of(kMarkedColumns, [&](int column) {
          return (column >= kFirstVectorColumn && !walk.has_vectors) ||
                 _Unwind_GetGR(context, column) == kMarkBase + static_cast<unsigned>(column);
        });
        return _URC_NO_REASON;
      },
      &result);
  return result;
}

// glibc's backtrace() always runs libgcc's unwinder, perhaps on entries that LLVM's finds for it.
std::uintptr_t end_of_backtrace() {
  std::array<void*, 128> frames{};
  const int count = backtrace(frames.data(), frames.size());
  return address_of(frames.at(static_cast<std::size_t>(count - 1)));
}

struct Stepping {
  Watched code;
  Watched trampoline;
  bool has_vectors = !unwinder_is_llvm();
  std::uintptr_t walk_end = walk_stack(has_vectors).last_pc;
  std::uintptr_t backtrace_end = end_of_backtrace();

  Unwound unwind() const {
    const Walk walk = walk_stack(has_vectors);
    if (walk.found_marks && walk.last_pc == walk_end && end_of_backtrace() == backtrace_end) {
      return Unwound::kToMain;
    }
    // LLVM's libunwind does not report the frame that it has no entry for.
    const bool stopped = !walk.found_marks && (!has_vectors || code.contains(walk.last_pc));
    return stopped ? Unwound::kStopped : Unwound::kWrongly;
  }
};

Stepping* stepping = nullptr;

#if defined(__x86_64__)
// C++ that the code calls runs at full speed: it returns to a breakpoint, which resumes stepping.
[[gnu::no_sanitize_address]] void step_over_calls(ucontext_t& context) {
  constexpr greg_t kTrapFlag = 0x100;
  static greg_t return_address = 0;
  static bool was_in_code = false;
  greg_t* const registers = context.uc_mcontext.gregs;
  if (pc_of(context) == address_of(weir_test_step_again) + 1) {
    registers[REG_RIP] = return_address;
    registers[REG_EFL] |= kTrapFlag;
  }
  const bool is_in_code = stepping->code.contains(pc_of(context));
  const bool has_left = std::exchange(was_in_code, is_in_code) && !is_in_code;
  greg_t& top = *std::bit_cast<greg_t*>(registers[REG_RSP]);
  if (has_left && stepping->code.contains(static_cast<std::uintptr_t>(top))) {
    return_address = std::exchange(top, static_cast<greg_t>(address_of(weir_test_step_again)));
    registers[REG_EFL] &= ~kTrapFlag;
  }
}
#else
void step_over_calls(ucontext_t& /*context*/) {}
#endif

void on_step(int /*signal*/, siginfo_t* /*info*/, void* context) {
  step_over_calls(*static_cast<ucontext_t*>(context));
  const std::uintptr_t pc = pc_of(*static_cast<ucontext_t*>(context));
  for (Watched* watched : {&stepping->code, &stepping->trampoline}) {
    if (watched->contains(pc)) watched->record(pc, stepping->unwind());
  }
}

}  // namespace

std::vector<std::uint64_t> Steps::offsets(Unwound outcome) const {
  std::vector<std::uint64_t> found;
  for (const auto& [offset, unwound] : at) {
    if (unwound == outcome) found.push_back(offset);
  }
  return found;
}

bool Steps::visited(std::uint64_t begin, std::uint64_t end) const {
  return at.lower_bound(begin) != at.lower_bound(end);
}

Steps unwind_at_each_step(std::span<const std::uint8_t> code, const std::function<void()>& run,
                          std::span<const std::uint8_t> trampoline) {
  Stepping state{Watched(code), Watched(trampoline)};
  stepping = &state;
  struct sigaction action{};
  struct sigaction previous{};
  action.sa_sigaction = on_step;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGTRAP, &action, &previous);
  weir_test_call_marked(
      &run, [](const void* function) { (*static_cast<const std::function<void()>*>(function))(); });
  sigaction(SIGTRAP, &previous, nullptr);
  stepping = nullptr;

  Steps steps;
  state.code.report(steps, code.data());
  state.trampoline.report(steps, code.data());
  return steps;
}

bool unwinder_is_llvm() {
  Dl_info library{};
  dladdr(dlsym(RTLD_DEFAULT, "_Unwind_RaiseException"), &library);
  return library.dli_fname != nullptr && std::strstr(library.dli_fname, "libunwind") != nullptr;
}

}  // namespace weir::test
