// Runs code one instruction at a time, and unwinds the stack from a signal at each.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace weir::test {

enum class Unwound : std::uint8_t {
  kToMain,   // with the right callee-saved registers on the way
  kStopped,  // in the watched code
  kWrongly,
};

struct Steps {
  // By offset in the code. Those of the entry trampoline, if it is watched, lie outside it.
  std::map<std::uint64_t, Unwound> at;

  std::vector<std::uint64_t> offsets(Unwound outcome) const;
  bool visited(std::uint64_t begin, std::uint64_t end) const;
};

// Calls `run` with a known value in each callee-saved register, and unwinds from each instruction
// of `code` that it executes. x86-64 has the trap flag. On AArch64 each instruction is replaced by
// a breakpoint until it is first reached, so the code must be in a private mapping.
Steps unwind_at_each_step(std::span<const std::uint8_t> code, const std::function<void()>& run,
                          std::span<const std::uint8_t> trampoline = {});

// Whether _Unwind_Backtrace and exceptions are LLVM's.
bool unwinder_is_llvm();

}  // namespace weir::test
