#include "src/base/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>

namespace weir::detail {

std::uint64_t page_bytes() { return static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE)); }

std::uint32_t usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return 1;
  return static_cast<std::uint32_t>(CPU_COUNT(&cores));
}

std::uint64_t last_level_cache_bytes() {
  return static_cast<std::uint64_t>(
      std::max({sysconf(_SC_LEVEL3_CACHE_SIZE), sysconf(_SC_LEVEL2_CACHE_SIZE), 0L}));
}

}  // namespace weir::detail
