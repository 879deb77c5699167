// Weak slots, ephemerons and finalizers, in the same order for every kind of collection.
#pragma once

#include <deque>
#include <utility>
#include <vector>

#include "src/base/native_memory.h"
#include "src/gc/parts/weak_holder.h"
#include "src/object/type_table.h"
#include "src/roots/finalizers.h"
#include "src/space/space.h"
#include "src/threads/pause.h"
#include "weir/value.h"
#include "weir/weak_table.h"

namespace weir::detail {

// The old addresses of the objects that a trace has newly reached, while ephemerons wait for keys.
struct ReachedLog {
  std::vector<Ref> objects;
  bool is_incomplete = false;  // for lack of memory

  [[gnu::noinline]] void add(Ref object) {
    if (!is_incomplete) is_incomplete = !try_append(objects, object);
  }
};

// Reference discovery: what a worker notes for reference processing as it traces.
struct Discovered {
  std::vector<WeakHolder> weak_holders;  // some twice
  ReachedLog* reached = nullptr;

  // False if the object has weak slots, and there is no memory to note that. The worker then takes
  // them for strong ones, and leaves them to a later collection.
  [[nodiscard]] bool defer_weak_slots(Ref object, const TypeRecord& record, Span window) {
    return !record.has_weak_slots() || try_append(weak_holders, WeakHolder{object, window});
  }
};

// Takes the weak holders of the first worker that has any.
template <class Worker>
std::vector<WeakHolder> take_weak_holders_of(std::deque<Worker>& workers) {
  for (Worker& worker : workers) {
    if (!worker.discovered.weak_holders.empty())
      return std::exchange(worker.discovered.weak_holders, {});
  }
  return {};
}

// A trace that has reached all that is strongly reachable, and can be taken further by one thread.
// survivor() gives null for an object that it has not reached.
class Tracer : public WeakSweep {
 public:
  virtual Extent extent() const = 0;
  // Reaches an object, and says where it is now. What it refers to is reached by drain().
  virtual Ref retain(Ref object) = 0;
  virtual void drain() = 0;
  // Some of those that have been discovered; none once all are taken.
  virtual std::vector<WeakHolder> take_weak_holders() = 0;
  // Where retain() and drain() note what they reach, or null.
  virtual void log_reached(ReachedLog* log) = 0;
  // Tells of a weak slot that keeps its reference.
  virtual void remember(Slot slot, Ref target) = 0;

 protected:
  ~Tracer() = default;
};

// 1. Reaches the values of ephemerons whose keys are reached, until nothing changes.
// 2. Clears the weak slots whose objects are not reached, and enqueues their weak references.
// 3. Queues the finalizers of objects that are not reached, reaches those, and repeats 1 and 2.
// 4. Clears the ephemerons whose keys are still not reached.
class ReferenceProcessor {
 public:
  ReferenceProcessor(Space& space, const ObjectModel& model, const WeakTypes& types,
                     Finalizers& finalizers, Value cleared)
      : space_(space), model_(model), types_(types), finalizers_(finalizers), cleared_(cleared) {}

  void process(Pause& pause, Tracer& tracer) const;
  // Steps 2 and 4 for one holder, if the order of the steps cannot matter to its objects. The
  // values of its ephemerons are reached if their keys are.
  void clear_unreached(Pause& pause, Tracer& tracer, const WeakHolder& holder) const;

 private:
  class Run;

  Space& space_;
  const ObjectModel& model_;
  const WeakTypes& types_;
  Finalizers& finalizers_;
  Value cleared_;  // HeapOptions::cleared_weak
};

}  // namespace weir::detail
