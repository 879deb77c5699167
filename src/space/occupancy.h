// How full a heap is: all that a policy knows of its space.
#pragma once

#include <algorithm>
#include <cstdint>

#include "src/base/span.h"

namespace weir::detail {

struct Occupancy {
  std::uint64_t region_bytes = 0;
  std::uint64_t min_bytes = 0;
  std::uint64_t max_bytes = 0;
  std::uint64_t capacity_bytes = 0;  // what the heap may use before it has to grow
  std::uint64_t occupied_bytes = 0;  // the regions that are not free

  std::uint64_t free_bytes() const { return excess(capacity_bytes, occupied_bytes); }
  // Rounds up to regions, within the heap's limits and no lower than what is occupied.
  std::uint64_t nearest_capacity(std::uint64_t wanted_bytes) const {
    const std::uint64_t at_least = std::max({wanted_bytes, min_bytes, occupied_bytes});
    return align_up(std::min(at_least, max_bytes), region_bytes);
  }
};

}  // namespace weir::detail
