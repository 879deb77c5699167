// A stepper reads Snapshots, runs each on the CPU, and writes what became of it. One signal's
// handler loads the registers by returning, and the signal that ends the code saves them.
#pragma once

#include <sys/mman.h>
#include <ucontext.h>

#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "snapshot.h"

namespace weir::executor_test {

enum class Into : std::uint8_t { kContext, kSnapshot };

inline void copy_bytes(Into into, void* in_context, void* in_snapshot, std::size_t size_bytes) {
  into == Into::kContext ? std::memcpy(in_context, in_snapshot, size_bytes)
                         : std::memcpy(in_snapshot, in_context, size_bytes);
}

// The ISA's part.
void copy_registers(Into into, mcontext_t& context, Snapshot& snapshot);

inline Snapshot current;
inline sigjmp_buf after_run;

inline void on_signal(int signal, siginfo_t*, void* context) {
  mcontext_t& registers = static_cast<ucontext_t*>(context)->uc_mcontext;
  if (signal == SIGUSR1) return copy_registers(Into::kContext, registers, current);
  copy_registers(Into::kSnapshot, registers, current);
  current.signal = signal;
  siglongjmp(after_run, 1);
}

inline int serve(std::uint8_t trap_byte) {
  constexpr std::uint64_t kLargestPageBytes = 0x10000;
  static std::array<char, 1 << 17> handler_stack;
  const stack_t stack{handler_stack.data(), 0, handler_stack.size()};
  struct sigaction action = {};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  if (sigaltstack(&stack, nullptr) != 0) return 1;
  for (const int signal : {SIGUSR1, SIGSEGV, SIGBUS, SIGILL, SIGTRAP})
    sigaction(signal, &action, nullptr);

  auto* const code = reinterpret_cast<char*>(kCodePage);
  auto* const data = reinterpret_cast<char*>(kDataPage);
  for (char* const page : {data - kLargestPageBytes, data}) {
    const int access = PROT_READ | PROT_WRITE | (page == data ? 0 : PROT_EXEC);
    if (mmap(page, kLargestPageBytes, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != page) return 1;
    std::memset(page, trap_byte, kLargestPageBytes);
  }
  while (std::fread(&current, sizeof current, 1, stdin) == 1) {
    std::memset(code, trap_byte, kPageBytes);
    std::memcpy(code + (kStart - kCodePage), current.code.data(), current.code_bytes);
    __builtin___clear_cache(code, data);
    std::memcpy(data, current.data.data(), kPageBytes);
    if (sigsetjmp(after_run, 1) == 0) std::raise(SIGUSR1);
    std::memcpy(current.data.data(), data, kPageBytes);
    if (std::fwrite(&current, sizeof current, 1, stdout) != 1 || std::fflush(stdout) != 0) return 1;
  }
  return 0;
}

}  // namespace weir::executor_test
