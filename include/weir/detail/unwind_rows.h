// The unwind data that an emitter leaves in a CodeRange.
#pragma once

#include <cstdint>
#include <vector>

namespace weir::detail {

struct UnwindRows {
  // DWARF call frame instructions. They start at the range's first byte if a call enters it there,
  // and otherwise one byte before.
  std::vector<std::uint8_t> program = {};
  bool is_entry = false;
  // The last byte is usually the next range's to describe. Code that Weir did not emit may end in a
  // call or an instruction of one byte, and keeps it.
  bool has_last_byte = false;
  // Of the length and frame that they were made for. The rows of an edited range are not used.
  std::uint64_t digest = 0;
};

}  // namespace weir::detail
