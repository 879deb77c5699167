// The objects that have finalizers.
#pragma once

#include <deque>
#include <optional>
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
    bool is_held = false;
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

  // The entries from this index on do not run until release(). What their objects refer to is still
  // being marked, and may have weak slots to clear.
  void hold_from(std::size_t index) {
    for (; index < queue.size(); ++index) queue[index].is_held = true;
  }
  void release() {
    for (Entry& entry : queue) entry.is_held = false;
  }
  // Those that are held lie together, so any other is at an end.
  std::optional<Entry> take_ready() {
    if (queue.empty() || (queue.front().is_held && queue.back().is_held)) return std::nullopt;
    const bool is_last = queue.front().is_held;
    Entry entry = std::move(is_last ? queue.back() : queue.front());
    is_last ? queue.pop_back() : queue.pop_front();
    return entry;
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
