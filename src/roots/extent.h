// How much of a table outside the heap a collection has to visit.
#pragma once

#include <cstdint>

#include "src/space/space.h"

namespace weir::detail {

enum class Extent : std::uint8_t {
  kSuspects,       // the entries that a concurrent marking has set aside as unmarked
  kYoung,          // those of young objects
  kCollectionSet,  // ... and of the old regions that are being evacuated
  kAll,
};

// Calls `visit(index)` for each region whose entries lie in the extent.
template <class Visit>
void for_each_region_in(Extent extent, Space& space, Visit&& visit) {
  if (extent < Extent::kCollectionSet) return;
  for (std::uint32_t index = 0; index < space.open_region_count(); ++index) {
    if (extent == Extent::kAll || is_from_space(space.state(space.region(index)))) visit(index);
  }
}

}  // namespace weir::detail
