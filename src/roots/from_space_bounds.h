// Where from-space lies, for sieving roots.
#pragma once

#include <cstdint>

#include "src/space/space.h"
#include "src/space/word_sieve.h"

namespace weir::detail {

// Fewer words are read one by one in about the time that finding the bounds takes.
inline constexpr std::uint64_t kMinBoundedWords = 4096;

// The gap is the one that has the most regions in use, since roots point into no others.
inline Bounds from_space_bounds(Space& space) {
  Bounds bounds;
  std::uint32_t most_between = 0;
  std::uint32_t between = 0;
  space.for_each_used([&](const Region& region) {
    if (!is_from_space(space.state(region))) {
      ++between;
      return;
    }
    if (bounds.hull.is_empty()) {
      bounds.hull.begin = region.bottom;
    } else if (between > most_between) {
      most_between = between;
      bounds.gap = {bounds.hull.end, region.bottom};
    }
    bounds.hull.end = space.extent(region).end;
    between = 0;
  });
  return bounds;
}

}  // namespace weir::detail
