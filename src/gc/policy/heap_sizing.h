// How large the heap should be, and when memory outside it calls for a collection.
#pragma once

#include <cstdint>

#include "src/space/occupancy.h"

namespace weir::detail {

// What a full collection or a cycle has found, and what the program did since the one before.
struct OldOutcome {
  std::uint64_t live_bytes = 0;
  std::uint64_t traced_bytes = 0;  // of those, all but large objects that have no slots
  std::uint64_t previous_live_bytes = 0;
  std::uint64_t allocated_bytes = 0;
  std::uint64_t promoted_bytes = 0;
};

// How much may be promoted before the next such collection.
std::uint64_t headroom_for(const OldOutcome& outcome);
// `pending_bytes` are about to be allocated.
std::uint64_t capacity_for(std::uint64_t live_bytes, std::uint64_t headroom_bytes,
                           std::uint64_t pending_bytes, const Occupancy& heap);
// After a young collection: with room for the next, as far as what the heap holds justifies that.
// Roots take no room in the heap, so the part that they call for is justified in any case.
std::uint64_t capacity_for_young(std::uint64_t young_bytes, std::uint64_t for_roots_bytes,
                                 const Occupancy& heap);
// One step of growth, when the live size is not known.
std::uint64_t grown_capacity(std::uint64_t pending_bytes, const Occupancy& heap);
// How much of `committed_bytes` goes back to the system, after the capacity has been set.
std::uint64_t unwanted_bytes(std::uint64_t committed_bytes, const Occupancy& heap);
// How much free memory is faulted in before allocation reaches it.
std::uint64_t lead_bytes(const Occupancy& heap);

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
