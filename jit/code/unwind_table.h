// Unwind data, which lets C++ exceptions, backtrace() and debuggers cross emitted frames.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "weir/code_info.h"
#include "weir/value.h"

namespace weir::detail {

// An .eh_frame section for the ranges that have a frame, known to the C++ unwinder while it lives.
class UnwindTable {
 public:
  // `info` must outlive it, unchanged.
  UnwindTable(Address start, const CodeInfo& info);
  UnwindTable(const UnwindTable&) = delete;
  UnwindTable& operator=(const UnwindTable&) = delete;
  ~UnwindTable();

  // Empty if no range has a frame. Its addresses are absolute, so a copy is valid anywhere.
  std::span<const std::uint8_t> bytes() const { return bytes_; }

 private:
  std::vector<std::uint8_t> bytes_;
  // libgcc's `struct object`. Old programs reserve it too, so it cannot outgrow 7 words.
  std::array<void*, 8> libgcc_record_{};
};

}  // namespace weir::detail
