// Unwind data, which lets C++ exceptions, backtrace() and debuggers cross emitted frames.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "jit/code/unwinders.h"
#include "weir/code_info.h"
#include "weir/value.h"

namespace weir::detail {

// An .eh_frame section for the ranges that have a frame, known to the C++ unwinder while it lives.
class UnwindTable {
 public:
  // `info` must outlive it, unchanged. `is_padded` says that no code ends just before `start`.
  UnwindTable(Address start, const CodeInfo& info, bool is_padded);

  // Empty if no range has a frame. Its addresses are absolute, so a copy is valid anywhere.
  std::span<const std::uint8_t> bytes() const { return bytes_; }

 private:
  std::vector<std::uint8_t> bytes_;
  FrameRegistration registration_;
};

}  // namespace weir::detail
