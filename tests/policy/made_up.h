// Measurements that are made up, for the tests of policies.
#pragma once

#include "src/gc/policy/measurements.h"
#include "src/space/occupancy.h"

namespace weir::detail {

inline Occupancy heap_of(std::uint64_t capacity_mib, std::uint64_t occupied_mib,
                         std::uint64_t max_mib = 1000) {
  return {kMiB, 4 * kMiB, max_mib * kMiB, capacity_mib * kMiB, occupied_mib * kMiB};
}

// Of small objects, whose work is their size.
inline YoungOutcome traced(std::uint64_t allocated_mib, std::uint64_t survived_mib) {
  return {.allocated_bytes = allocated_mib * kMiB,
          .survived_bytes = survived_mib * kMiB,
          .work = {.young_copy = survived_mib * kMiB}};
}

}  // namespace weir::detail
