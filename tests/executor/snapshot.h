// What the test and a stepper send each other: the state before some instructions, and after.
#pragma once

#include <array>
#include <cstdint>

namespace weir::executor_test {

// A page of traps, with the instructions in its middle, and then a page of data.
inline constexpr std::uint64_t kPageBytes = 4096;
inline constexpr std::uint64_t kCodePage = 0x1000'0000'f000;
inline constexpr std::uint64_t kStart = kCodePage + kPageBytes / 2;
inline constexpr std::uint64_t kDataPage = kCodePage + kPageBytes;

struct Snapshot {
  std::array<std::uint64_t, 32> general;
  std::uint64_t pc;
  std::uint64_t flags;  // rflags or pstate
  std::array<std::array<std::uint64_t, 8>, 32> vectors;
  std::array<std::uint64_t, 8> masks;
  std::array<std::uint64_t, 20> x87;
  std::array<std::uint8_t, kPageBytes> data;

  std::array<std::uint8_t, 16> code;
  std::uint32_t code_bytes;
  std::int32_t signal;  // that ended the run
};

}  // namespace weir::executor_test
