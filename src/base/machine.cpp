#include "src/base/machine.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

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

std::uint64_t last_level_cache_bytes() {
#if defined(_SC_LEVEL3_CACHE_SIZE)  // an extension of glibc
  return static_cast<std::uint64_t>(
      std::max({sysconf(_SC_LEVEL3_CACHE_SIZE), sysconf(_SC_LEVEL2_CACHE_SIZE), 0L}));
#else
  return 0;
#endif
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
