// How large the heap should be, and when memory outside it calls for a collection.
#pragma once

#include <cstdint>

#include "src/space/occupancy.h"

namespace weir::detail {

// After a full collection or a cycle. `pending_bytes` are about to be allocated.
std::uint64_t capacity_for(std::uint64_t live_bytes, std::uint64_t pending_bytes,
                           const Occupancy& heap);
// One step of growth, when the live size is not known.
std::uint64_t grown_capacity(std::uint64_t pending_bytes, const Occupancy& heap);

// What is known of the memory that regions waste.
struct Fragmentation {
  Accounting accounting = Accounting::kByRegion;  // at present
  std::uint64_t region_bytes = 0;                 // of the regions in use, whole
  std::uint64_t page_bytes = 0;                   // what the heap would be charged by page
};

// After a collection of the old generation, or before the heap grows.
Accounting choose_accounting(const Fragmentation& use, std::uint64_t pending_bytes,
                             const Occupancy& heap);

// The memory that objects own outside the heap.
struct ExternalBaseline {
  std::uint64_t after_any_bytes = 0;  // after the last collection of any kind
  std::uint64_t live_bytes = 0;       // as the last full collection or marking found
};

bool external_wants_young(std::uint64_t external_bytes, const ExternalBaseline& baseline);
bool external_wants_old(std::uint64_t external_bytes, const ExternalBaseline& baseline,
                        std::uint64_t heap_live_bytes);

}  // namespace weir::detail
