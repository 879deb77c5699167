// Finds memory for an object that inline allocation could not place, collecting if it has to.
#pragma once

#include <cstdint>

#include "src/gc/garbage_collector.h"
#include "src/gc/policy/overhead.h"

namespace weir::detail {

class SlowAllocation {
 public:
  SlowAllocation(const HeapParts& heap, GarbageCollector& collector)
      : heap_(heap), collector_(collector) {}

  // A safepoint. Tries ever harder to make room, and gives nothing if all has failed.
  // Inside a NoCollectScope it is no safepoint, and only grows the heap.
  Block allocate(ThreadRecord& thread, const AllocationRequest& request);
  // Under the heap's lock: makes the thread's next allocation collect, if memory outside the heap
  // calls for that.
  void note_external_growth(ThreadRecord& thread);

  // A safepoint, which comes before any other pause. See Threads::needs_repair.
  void repair_after_fork();

 private:
  Block allocate_by_growing(ThreadRecord& thread, AllocationRequest request);
  Block make_room(TimedPause& pause, ThreadRecord& thread, const AllocationRequest& request);
  bool is_over_overhead_limit();
  void stress(ThreadRecord& thread);

  HeapParts heap_;
  GarbageCollector& collector_;
  Overhead overhead_;
  std::uint64_t stress_count_ = 0;  // young collections since stress last collected old regions
};

}  // namespace weir::detail
