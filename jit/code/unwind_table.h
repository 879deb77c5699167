// Unwind data, which lets C++ exceptions, backtrace() and debuggers cross emitted frames.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "jit/code/byte_writer.h"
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

  // A debugger's section for many blocks is one common entry, and then each block's range entries.
  // Those can be copied and moved freely, and then must be pointed to the common one again.
  static constexpr std::uint32_t kCommonEntryBytes = 20;
  static void put_common_entry(ByteWriter& out);
  void put_range_entries(ByteWriter& out) const;
  static void point_to_common_entry(std::span<std::uint8_t> section);

  // These two need a section.
  template <class Visit>
  void for_each_range_entry(const Visit& visit) const {
    // An entry starts with the length of the rest, and then a word that is 0 in a common entry.
    for (std::uint8_t* entry = section(); word_at(entry) != 0; entry += 4 + word_at(entry)) {
      if (word_at(entry + 4) != 0) visit(entry);
    }
  }
  // Makes it describe no code, even to an unwinder that is searching it.
  void void_entries();

 private:
  static std::uint32_t word_at(const std::uint8_t* place);

  std::unique_ptr<std::uint8_t[]> section_;
};

}  // namespace weir::detail
