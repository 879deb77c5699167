// What follows a cycle's marking, in steps that are short enough to run beside the mutators.
#pragma once

#include <cstdint>
#include <vector>

#include "src/gc/low_pause/collection_set_chooser.h"
#include "src/gc/parts/marker.h"
#include "src/space/allocator.h"

namespace weir::detail {

// Turns dead objects into fillers, frees dead regions, adds the large arrays to the remembered
// sets, and chooses the regions to evacuate.
class Sweeper {
 public:
  Sweeper(HeapLock& lock, Space& space, const ObjectModel& model, Allocator& allocator,
          Marker& marker, RememberedSets& remembered, CollectionSetChooser& chooser)
      : lock_(lock),
        space_(space),
        model_(model),
        allocator_(allocator),
        marker_(marker),
        remembered_(remembered),
        chooser_(chooser),
        dead_regions_(with_room_for<Region*>(space.region_count())),
        array_parts_(with_room_for<Span>(space.region_count())) {}

  // In the pause in which the marks have become final.
  void begin(Pause& pause);

  // ---- The steps, in order. The first and the third give false once they have nothing to do.

  // The last call ends the marking.
  bool sweep_next_region();
  // Under the heap's lock.
  void free_dead_regions();
  bool remember_next_array_slice();
  void end();

  // As in Marker.
  void note_cut(Span cut);
  // For a sweep whose candidates will be given up.
  void skip_arrays() { array_parts_.clear(); }

 private:
  void sweep(Region& region);

  HeapLock& lock_;
  Space& space_;
  const ObjectModel& model_;
  Allocator& allocator_;
  Marker& marker_;
  RememberedSets& remembered_;
  CollectionSetChooser& chooser_;

  std::size_t swept_count_ = 0;
  std::vector<Region*> dead_regions_;
  std::vector<Span> array_parts_;  // what the remembered sets still lack
};

}  // namespace weir::detail
