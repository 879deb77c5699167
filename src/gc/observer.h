// Keeps the statistics, and tells the listeners and the log.
#pragma once

#include <exception>
#include <functional>
#include <list>
#include <string_view>

#include "src/base/locks.h"
#include "weir/listener.h"
#include "weir/registration.h"
#include "weir/statistics.h"

namespace weir::detail {

// Everything here is guarded by the heap's lock, which also makes listeners run one at a time.
class Observer {
 public:
  Observer(HeapLock& heap_lock, std::function<void(std::string_view)> log)
      : heap_lock_(heap_lock), log_(std::move(log)) {}

  Statistics statistics;  // the counters; Heap::statistics adds the sizes

  std::size_t listener_count() const { return listeners_.size(); }
  // Whether anybody reads a PauseInfo's sizes.
  bool is_watched() const { return log_ || !listeners_.empty(); }
  bool watches_objects() const;

  // These take the lock themselves.
  Registration add(Listener& listener, bool watches_objects);
  void begin(Phase phase);
  void end(Phase phase);
  void report(const PauseInfo& pause);
  void allocated(Ref object, const Type& type, std::uint64_t size_bytes);

  // In a pause.
  void moved(Ref from, Ref to);
  void freed(Ref object);

 private:
  struct Entry {
    Listener* listener;  // null once it is removed
    bool watches_objects;
  };

  template <class Tell>
  void tell_all(Tell&& tell);
  void drop_removed();

  std::list<Entry> listeners_;
  std::uint32_t telling_depth_ = 0;
  bool has_removed_ = false;
  HeapLock& heap_lock_;
  std::function<void(std::string_view)> log_;
  Clock::time_point birth_ = Clock::now();
};

// Aborts if an exception leaves its scope, since half a collection cannot be undone.
class NoUnwinding {
 public:
  explicit NoUnwinding(Phase phase) : phase_(phase) {}
  NoUnwinding(const NoUnwinding&) = delete;
  NoUnwinding& operator=(const NoUnwinding&) = delete;
  ~NoUnwinding();

 private:
  Phase phase_;
  int exceptions_before_ = std::uncaught_exceptions();
};

class PhaseScope {
 public:
  PhaseScope(Observer& observer, Phase phase) : observer_(observer), phase_(phase), guard_(phase) {
    observer.begin(phase);
  }
  PhaseScope(const PhaseScope&) = delete;
  PhaseScope& operator=(const PhaseScope&) = delete;
  ~PhaseScope() { observer_.end(phase_); }

 private:
  Observer& observer_;
  Phase phase_;
  NoUnwinding guard_;
};

}  // namespace weir::detail
