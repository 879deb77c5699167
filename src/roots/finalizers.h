// The objects that have finalizers.
#pragma once

#include <deque>
#include <utility>
#include <vector>

#include "src/base/native_memory.h"
#include "weir/mutator.h"
#include "weir/weak_table.h"

namespace weir::detail {

// Used under the heap's lock.
struct Finalizers {
  struct Entry {
    Ref object;
    Mutator::Finalizer run;
  };

  std::vector<Entry> young;  // and any that `old` had no memory for
  std::vector<Entry> old;
  std::deque<Entry> queue;  // found unreachable, and roots until they have run

  // Unlike making a new queue, this needs no memory.
  void clear() {
    young.clear();
    old.clear();
    queue.clear();
  }

  // Follows moves. The dead have gone to the queue by now.
  void sweep(const WeakSweep& sweep) {
    if (!sweep.is_young_only()) {
      for (Entry& entry : old) entry.object = sweep.survivor(entry.object);
    }
    for (Entry& entry : young) {
      entry.object = sweep.survivor(entry.object);
      if (!sweep.is_young(entry.object)) move_out(entry, old);
    }
    drop_moved(young);
  }

  // Moves an entry to the end of `list`, if there is memory for that, and leaves a gap.
  template <class List>
  static bool move_out(Entry& entry, List& list) {
    if (!try_append(list, std::move(entry))) return false;
    entry = {};
    return true;
  }
  static void drop_moved(std::vector<Entry>& entries) {
    std::erase_if(entries, [](const Entry& entry) { return !entry.object; });
  }
};

}  // namespace weir::detail
