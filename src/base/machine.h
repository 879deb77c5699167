// Facts about the machine.
#pragma once

#include <cstdint>

namespace weir::detail {

inline constexpr std::uint64_t kCacheLineBytes = 64;

std::uint64_t page_bytes();
// How many cores the process may keep busy; at least 1.
std::uint32_t usable_cores();
// 0 if it is unknown.
std::uint64_t last_level_cache_bytes();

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
