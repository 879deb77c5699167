// Makes unwind data known to the process's unwinders: libgcc's, LLVM's libunwind, or both.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace weir::detail {

class FrameRegistration {
 public:
  // `section` is an .eh_frame that ends with a zero length, or is empty. It must outlive this.
  explicit FrameRegistration(std::span<const std::uint8_t> section);
  FrameRegistration(const FrameRegistration&) = delete;
  FrameRegistration& operator=(const FrameRegistration&) = delete;
  ~FrameRegistration();

 private:
  const std::uint8_t* section_;
  // libgcc's `struct object`. Old programs reserve it too, so it cannot outgrow 7 words.
  std::array<void*, 8> libgcc_record_{};
};

}  // namespace weir::detail
