// Tells AddressSanitizer and ThreadSanitizer of the switches that weir::transfer makes. They are
// there if the embedder is built with one, whether or not Weir is.
#pragma once

#include <cstddef>

#include "src/base/span.h"

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* bottom,
                                                  std::size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, const void** old_bottom,
                                                   std::size_t* old_size);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* begin, std::size_t size);
[[gnu::weak]] void* __tsan_get_current_fiber();
[[gnu::weak]] void* __tsan_create_fiber(unsigned flags);
[[gnu::weak]] void __tsan_destroy_fiber(void* fiber);
[[gnu::weak]] void __tsan_switch_to_fiber(void* fiber, unsigned flags);
}
// NOLINTEND(bugprone-reserved-identifier)

namespace weir::detail {

class SanitizedStack {
 public:
  static bool is_needed() {
    return __sanitizer_start_switch_fiber != nullptr || __tsan_switch_to_fiber != nullptr;
  }

  // For a stack that is about to be given an entry.
  void begin(Span memory) {
    bottom_ = memory.begin.as<const void>();
    size_bytes_ = memory.size_bytes();
    if (__tsan_create_fiber != nullptr) own_fiber_ = __tsan_create_fiber(0);
    fiber_ = own_fiber_;
  }
  // For one whose frames will never end.
  void forget(Span memory) {
    if (__asan_unpoison_memory_region != nullptr)
      __asan_unpoison_memory_region(memory.begin.as<void>(), memory.size_bytes());
    if (own_fiber_ != nullptr) __tsan_destroy_fiber(own_fiber_);
    own_fiber_ = fiber_ = fake_stack_ = nullptr;
  }

  // Just before the switch, and in the same function.
  [[gnu::always_inline]] void leave_for(SanitizedStack& next, bool is_for_ever) {
    next.previous_ = this;
    if (__sanitizer_start_switch_fiber != nullptr) {
      __sanitizer_start_switch_fiber(is_for_ever ? nullptr : &fake_stack_, next.bottom_,
                                     next.size_bytes_);
    }
    if (__tsan_switch_to_fiber == nullptr) return;
    fiber_ = __tsan_get_current_fiber();
    __tsan_switch_to_fiber(next.fiber_, 0);
  }
  // Just after it.
  void arrive() {
    if (__sanitizer_finish_switch_fiber == nullptr) return;
    __sanitizer_finish_switch_fiber(fake_stack_, &previous_->bottom_, &previous_->size_bytes_);
  }

 private:
  SanitizedStack* previous_ = nullptr;
  const void* bottom_ = nullptr;
  std::size_t size_bytes_ = 0;
  void* fake_stack_ = nullptr;
  void* fiber_ = nullptr;
  void* own_fiber_ = nullptr;
};

}  // namespace weir::detail
