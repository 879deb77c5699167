#include "src/base/machine.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "weir/detail/message.h"
#include "weir/error.h"

namespace weir::detail {

PageSizes& page_sizes() {
  static PageSizes sizes = [] {
    PageSizes read{static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE)), 0};
    std::ifstream("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size") >> read.huge_page_bytes;
    return read;
  }();
  return sizes;
}

// Not from sysconf, which on AMD's processors adds up all the caches of a socket.
std::uint64_t last_level_cache_bytes() {
  static const std::uint64_t size_bytes = [] {
    constexpr int kMostCaches = 4;
    std::uint64_t largest_kib = 0;
    for (int i = 0; i < kMostCaches; ++i) {
      std::uint64_t size_kib = 0;
      std::ifstream(concat("/sys/devices/system/cpu/cpu0/cache/index", i, "/size")) >> size_kib;
      largest_kib = std::max(largest_kib, size_kib);
    }
    return largest_kib << 10;
  }();
  return size_bytes;
}

void require_supported_processor() {
#if defined(__x86_64__)
  __builtin_cpu_init();  // a heap may be made before main
  if (!__builtin_cpu_supports("popcnt")) {
    throw Error(
        "this processor lacks the popcnt instruction, which the heap needs; in a virtual "
        "machine, choose a CPU model of x86-64-v2 or later",
        Error::Kind::kSystem);
  }
#endif
}

}  // namespace weir::detail
