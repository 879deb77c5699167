// What follows a cycle's marking, in steps that are short enough to run beside the mutators.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "src/gc/low_pause/collection_set_chooser.h"
#include "src/gc/parts/marker.h"
#include "src/space/allocator.h"

namespace weir::detail {

// Turns dead objects into fillers, frees dead regions, offers the others for evacuation, and gives
// back the memory that lies beyond the capacity.
class Sweeper {
 public:
  Sweeper(HeapLock& lock, Space& space, Allocator& allocator, Marker& marker,
          CollectionSetChooser& chooser)
      : lock_(lock),
        space_(space),
        allocator_(allocator),
        marker_(marker),
        chooser_(chooser),
        dead_regions_(with_room_for<Region*>(space.region_count())) {}

  // In the pause in which the marks have become final.
  void begin(Pause& /*pause*/) {
    swept_count_ = 0;
    region_count_ = marker_.regions().size();
  }
  // Any thread may ask.
  double swept_part() const {
    return static_cast<double>(swept_count_.load(std::memory_order_relaxed)) /
           static_cast<double>(region_count_ + 1);
  }

  // ---- The steps, in order. The first and the last give false once they have nothing to do.

  // The last call ends the marking.
  bool sweep_next_region();
  // These two under the heap's lock.
  void free_dead_regions();
  void plan_to_uncommit();
  bool uncommit_some();

 private:
  void sweep(Region& region);

  HeapLock& lock_;
  Space& space_;
  Allocator& allocator_;
  Marker& marker_;
  CollectionSetChooser& chooser_;

  std::uint64_t unwanted_bytes_ = 0;
  std::size_t region_count_ = 0;
  std::atomic<std::size_t> swept_count_{0};
  std::vector<Region*> dead_regions_;
};

}  // namespace weir::detail
