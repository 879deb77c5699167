// Code objects whose code is only a registration, for tests that make very many or load none.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "weir/code_info.h"
#include "weir/detail/code_holder.h"
#include "weir/heap.h"

namespace weir::test_support {

// Gives each block an address of its own, so one of these serves one heap. Threads may share it.
class FakeCode {
 public:
  static constexpr std::uint32_t kSizeBytes = 200;

  // As make_code_object. The object holds `token` until its code is unloaded.
  Ref make_object(Mutator& mutator, ConstantPool& constants, std::shared_ptr<void> token) {
    const Address start(next_start_ += kSizeBytes);
    return detail::make_code_owner(mutator, std::make_unique<Holder>(start, std::move(token)),
                                   start, kSizeBytes, constants);
  }

 private:
  class Holder final : public detail::CodeHolder {
   public:
    Holder(Address start, std::shared_ptr<void> token) : start_(start), token_(std::move(token)) {}

    void take_code(Heap& heap) override {
      registration_ = heap.register_code(
          start_, {.fingerprint = heap.config().fingerprint(), .size_bytes = kSizeBytes});
    }

   private:
    Address start_;
    std::shared_ptr<void> token_;
    Registration registration_;
  };

  std::atomic<std::uint64_t> next_start_ = std::uint64_t{1} << 60;  // where no real code lies
};

}  // namespace weir::test_support
