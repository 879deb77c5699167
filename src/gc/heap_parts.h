// What a collector is given to work on.
#pragma once

#include <string_view>

#include "src/gc/timed_pause.h"
#include "src/roots/root_set.h"
#include "src/roots/weak_tables.h"
#include "src/threads/threads.h"
#include "weir/heap_options.h"

namespace weir::detail {

// Only a collector sees all of these. It hands each of its own parts the few that the part uses.
struct HeapParts {
  const HeapOptions& options;
  HeapLock& lock;
  Space& space;
  const TypeTable& types;
  const ObjectModel& model;
  Allocator& allocator;
  Safepoints& safepoints;
  Threads& threads;
  RootSet& roots;
  WeakTables& weak_tables;
  Observer& observer;

  // A safepoint for the caller.
  TimedPause pause(std::string_view cause) const { return {safepoints, observer, space, cause}; }

  // Runs `collect(TimedPause&)`, unless another thread is about to pause. Then it waits that out,
  // and gives false.
  template <class Collect>
  bool try_pause(ThreadRecord& caller, std::string_view cause, Collect&& collect) const {
    const Clock::time_point start = Clock::now();
    if (!safepoints.try_stop_world(caller)) return false;
    TimedPause pause(safepoints, observer, space, cause, start, std::adopt_lock);
    collect(pause);
    return true;
  }

  // Outside a pause: runs `batch` for as long as `has_work`. If the caller is a running mutator, it
  // reaches a safepoint between two.
  void work_in_batches(FunctionRef<bool()> has_work, FunctionRef<void()> batch) const {
    if (!has_work() || lock.is_held()) return;
    ThreadRecord* const caller = safepoints.running_caller();
    for (batch(); has_work(); batch()) {
      if (caller != nullptr) safepoints.yield(*caller);
    }
  }

  // Whether every allocation has to take the slow path.
  bool must_hide_tlabs() const {
    return options.stress.collect_every != 0 || observer.watches_objects();
  }
  void update_tlab_visibility(Pause& pause) const {
    for (ThreadRecord& thread : pause.threads()) {
      thread.hides_tlab = must_hide_tlabs();
      if (thread.hides_tlab) thread.tlab_end = {};
    }
  }

  // Outside a collection: runs each part's check.
  void check(Pause& pause) const {
    space.check();
    types.check();
    allocator.check();
    threads.check(pause);
    roots.pins.check();
  }
};

}  // namespace weir::detail
