// Makes unwind data known to the process's unwinders: libgcc's, LLVM's libunwind, or both.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "jit/code/unwind_table.h"

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
// libgcc's. They take the caller's record, so no malloc can fail in them. LLVM's do nothing.
void __register_frame_info(const void* section, void* record);
void __register_frame_info_table(void* sections, void* record);
void* __deregister_frame_info(const void* section_or_sections);
}
// NOLINTEND(bugprone-reserved-identifier)

namespace weir::detail {

// libgcc's `struct object`. Old programs reserve it too, so it cannot outgrow 7 words.
using LibgccRecord = std::array<void*, 8>;

// All that follows needs the loader's lock.

bool has_unwind_data(Address pc);

// These do nothing in a process without it.
void add_to_llvm_libunwind(const UnwindTable& table);
void remove_from_llvm_libunwind(const UnwindTable& table);

// A table that is registered by itself.
class FrameRegistration {
 public:
  // `table` is not empty.
  explicit FrameRegistration(UnwindTable table);
  FrameRegistration(const FrameRegistration&) = delete;
  FrameRegistration& operator=(const FrameRegistration&) = delete;
  ~FrameRegistration();

 private:
  UnwindTable table_;
  LibgccRecord record_{};
};

// An .eh_frame section that the embedder made, and keeps in place. These two take the lock.
class ForeignFrames {
 public:
  // Throws an Error unless the section is a list of entries that ends with a length of 0.
  explicit ForeignFrames(std::span<const std::uint8_t> section);
  ForeignFrames(const ForeignFrames&) = delete;
  ForeignFrames& operator=(const ForeignFrames&) = delete;
  ~ForeignFrames();

 private:
  const std::uint8_t* section_;
  std::vector<void*> range_entries_;
  LibgccRecord record_{};
};

}  // namespace weir::detail
