// The objects that have finalizers.
#pragma once

#include <deque>
#include <utility>
#include <vector>

#include "weir/mutator.h"
#include "weir/weak_table.h"

namespace weir::detail {

// Used under the heap's lock.
struct Finalizers {
  struct Entry {
    Ref object;
    Mutator::Finalizer run;
  };

  std::vector<Entry> young;
  std::vector<Entry> old;
  std::deque<Entry> queue;  // found unreachable, and roots until they have run

  // Follows moves. The dead have gone to the queue by now.
  void sweep(const WeakSweep& sweep) {
    if (!sweep.is_young_only()) {
      for (Entry& entry : old) entry.object = sweep.survivor(entry.object);
    }
    for (Entry& entry : std::exchange(young, {})) {
      entry.object = sweep.survivor(entry.object);
      (sweep.is_young(entry.object) ? young : old).push_back(std::move(entry));
    }
  }
};

}  // namespace weir::detail
