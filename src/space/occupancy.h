// How full a heap is: all that a policy knows of its space.
#pragma once

#include <algorithm>
#include <cstdint>

#include "src/base/span.h"

namespace weir::detail {

// What max_bytes and the capacity are spent on.
enum class Accounting : std::uint8_t {
  // A region in use counts whole, and all lie in the core of the reserved range. That bounds the
  // resident size by itself, so huge pages may be used. A heap starts this way.
  kByRegion,
  // Only pages that hold something count, and regions may lie in the surplus too. So large objects,
  // medium ones and pins cost what they hold, at the price of small pages.
  kByPage,
};

struct Occupancy {
  std::uint64_t region_bytes = 0;
  std::uint64_t min_bytes = 0;
  std::uint64_t max_bytes = 0;
  std::uint64_t capacity_bytes = 0;  // what the heap may use before it has to grow
  std::uint64_t occupied_bytes = 0;  // what is charged against those; see Accounting

  std::uint64_t free_bytes() const { return excess(capacity_bytes, occupied_bytes); }
  // Rounds up to regions, within the heap's limits and no lower than what is occupied.
  std::uint64_t nearest_capacity(std::uint64_t wanted_bytes) const {
    const std::uint64_t at_least = std::max({wanted_bytes, min_bytes, occupied_bytes});
    return align_up(std::min(at_least, max_bytes), region_bytes);
  }
};

}  // namespace weir::detail
