// Facts about the machine.
#pragma once

#include <cstdint>

namespace weir::detail {

inline constexpr std::uint64_t kCacheLineBytes = 64;

struct PageSizes {
  std::uint64_t page_bytes;
  std::uint64_t huge_page_bytes;  // of a transparent one; 0 if that is unknown
};
// Read once. A test changes them to stand in for another kernel.
PageSizes& page_sizes();
inline std::uint64_t page_bytes() { return page_sizes().page_bytes; }

// 0 if it is unknown.
std::uint64_t last_level_cache_bytes();

// Throws an Error if the processor lacks an instruction that the heap is compiled to use.
void require_supported_processor();

// Spins for some tens of microseconds, which is what a sleep and a wake-up would cost.
template <class Condition>
bool spin_until(Condition&& condition) {
  constexpr int kSpins = 2000;
  for (int i = 0; i < kSpins; ++i) {
    if (condition()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    __asm__ volatile("isb");
#endif
  }
  return false;
}

}  // namespace weir::detail
