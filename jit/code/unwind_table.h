// Unwind data, which lets C++ exceptions, backtrace() and debuggers cross emitted frames.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "weir/code_info.h"
#include "weir/value.h"

namespace weir::detail {

// An .eh_frame section for the ranges that have a frame. It stays in place when this is moved.
class UnwindTable {
 public:
  // `is_padded` says that no code ends just before `start`.
  UnwindTable(Address start, const CodeInfo& info, bool is_padded);

  static bool covers_all_of(const CodeInfo& info);

  // Null if no range has a frame.
  std::uint8_t* section() const { return section_.get(); }
  // The section without its end mark. Its addresses are absolute, so a copy is valid anywhere.
  std::span<const std::uint8_t> entries() const;

  // These two need a section.
  void for_each_range_entry(void (*visit)(void* fde)) const;
  // Makes it describe no code, even to an unwinder that is searching it.
  void void_entries();

 private:
  std::unique_ptr<std::uint8_t[]> section_;
};

}  // namespace weir::detail
