// What a heap has done so far.
#pragma once

#include <chrono>
#include <cstdint>

namespace weir {

struct Statistics {
  std::uint64_t max_bytes = 0;
  std::uint64_t capacity_bytes = 0;   // what the heap may use before it has to grow
  std::uint64_t committed_bytes = 0;  // used at some time, and not given back to the system
  std::uint64_t used_bytes = 0;       // objects, dead or alive, and the threads' buffers
  std::uint64_t live_bytes = 0;       // as the last full collection or marking found
  std::uint64_t external_bytes = 0;   // see Mutator::set_external_bytes
  std::uint64_t allocated_bytes = 0;  // in all; a buffer in use counts as full

  std::uint64_t young_collections = 0;  // mixed ones included
  std::uint64_t mixed_collections = 0;  // those that also evacuated old regions
  std::uint64_t full_collections = 0;
  std::uint64_t concurrent_cycles = 0;  // markings that reached their end
  std::uint64_t failed_allocations = 0;

  // A pause lasts from the request to stop until the threads may go on. A pacing hold, which
  // delays allocation so that marking can keep up, counts as a pause too.
  std::uint64_t pauses = 0;
  std::uint64_t pacing_holds = 0;
  std::chrono::nanoseconds pause_total{};
  std::chrono::nanoseconds pause_max{};  // since Heap::reset_pause_max

  // The work of young collections, in all. These do not depend on the clock.
  std::uint64_t cards_searched = 0;  // card table bytes or queue entries read to find dirty cards
  std::uint64_t cards_scanned = 0;
  std::uint64_t copied_objects = 0;
  std::uint64_t copied_bytes = 0;
  std::uint64_t promoted_bytes = 0;         // by copying or in place
  std::uint64_t regions_kept_in_place = 0;  // for pins, high survival or lack of copy space

  std::uint64_t satb_entries = 0;          // logged references that have reached the collector
  std::uint64_t work_stack_overflows = 0;  // regions that were scanned again for that reason

  // What ambiguous roots held in place, among the objects that the last collection could have
  // freed.
  std::uint64_t ambiguous_objects = 0;
  std::uint64_t ambiguous_bytes = 0;
};

}  // namespace weir
