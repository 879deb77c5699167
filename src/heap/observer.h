// Keeps the statistics, and tells the listeners and the log.
#pragma once

#include <functional>
#include <list>
#include <mutex>
#include <string_view>

#include "weir/listener.h"
#include "weir/statistics.h"

namespace weir::detail {

// Everything here is guarded by the heap's lock, which also makes listeners run one at a time.
class Observer {
 public:
  struct Entry {
    Listener* listener;
    bool watches_objects;
  };

  Observer(std::recursive_mutex& heap_lock, std::function<void(std::string_view)> log)
      : heap_lock_(heap_lock), log_(std::move(log)) {}

  Statistics statistics;  // the counters; Heap::statistics adds the sizes
  std::list<Entry> listeners;

  // Whether anybody reads a PauseInfo's sizes.
  bool is_watched() const { return log_ || !listeners.empty(); }
  bool watches_objects() const;

  // These take the lock themselves.
  void begin(Phase phase);
  void end(Phase phase);
  void report(const PauseInfo& pause);
  void allocated(Ref object, const Type& type, std::uint64_t size_bytes);

  // In a pause.
  void moved(Ref from, Ref to) const;
  void freed(Ref object) const;

 private:
  std::recursive_mutex& heap_lock_;
  std::function<void(std::string_view)> log_;
  Clock::time_point birth_ = Clock::now();
};

class PhaseScope {
 public:
  PhaseScope(Observer& observer, Phase phase) : observer_(observer), phase_(phase) {
    observer.begin(phase);
  }
  PhaseScope(const PhaseScope&) = delete;
  PhaseScope& operator=(const PhaseScope&) = delete;
  ~PhaseScope() { observer_.end(phase_); }

 private:
  Observer& observer_;
  Phase phase_;
};

}  // namespace weir::detail
