// Atomic access to raw addresses, and fences, in forms that ThreadSanitizer understands.
#pragma once

#include <atomic>

#include "weir/detail/sanitizers.h"
#include "weir/value.h"

namespace weir::detail {

// An object is published by a fence and read through an address dependency. ThreadSanitizer sees
// neither, so under it the ordinary accesses to a slot carry that order themselves.
#if defined(WEIR_THREAD_SANITIZER)
inline constexpr int kSlotLoadOrder = __ATOMIC_ACQUIRE;
inline constexpr int kSlotStoreOrder = __ATOMIC_RELEASE;

inline void store_store_fence() {}
inline void store_load_fence() {
  std::atomic<int> word{0};
  word.exchange(1, std::memory_order_seq_cst);
}
#else
inline constexpr int kSlotLoadOrder = __ATOMIC_RELAXED;
inline constexpr int kSlotStoreOrder = __ATOMIC_RELAXED;

inline void store_store_fence() { std::atomic_thread_fence(std::memory_order_release); }
inline void store_load_fence() { std::atomic_thread_fence(std::memory_order_seq_cst); }
#endif

template <class T, int kOrder = __ATOMIC_RELAXED>
T atomic_read(Address address) {
  return __atomic_load_n(address.as<T>(), kOrder);
}

template <class T, int kOrder = __ATOMIC_RELAXED>
void atomic_write(Address address, T bits) {
  __atomic_store_n(address.as<T>(), bits, kOrder);
}

}  // namespace weir::detail
