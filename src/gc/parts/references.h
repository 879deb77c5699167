// Weak slots, ephemerons and finalizers, in the same order for every kind of collection.
#pragma once

#include <deque>
#include <utility>
#include <vector>

#include "src/object/type_table.h"
#include "src/roots/finalizers.h"
#include "src/space/space.h"
#include "src/threads/pause.h"
#include "weir/value.h"
#include "weir/weak_table.h"

namespace weir::detail {

// Reference discovery: what a worker notes for reference processing as it traces.
struct Discovered {
  std::vector<Ref> weak_holders;        // scanned objects that have weak slots; some twice
  std::vector<Ref>* reached = nullptr;  // if set, takes each newly reached object's old address
};

// Moves every worker's weak holders to the first one's list, and gives those.
template <class Worker>
Discovered& merge_discovered(std::deque<Worker>& workers) {
  std::vector<Ref>& all = workers[0].discovered.weak_holders;
  for (std::size_t i = 1; i < workers.size(); ++i) {
    const std::vector<Ref> holders = std::exchange(workers[i].discovered.weak_holders, {});
    all.insert(all.end(), holders.begin(), holders.end());
  }
  return workers[0].discovered;
}

// A trace that has reached all that is strongly reachable, and can be taken further by one thread.
// survivor() gives null for an object that it has not reached.
class Tracer : public WeakSweep {
 public:
  // Reaches an object, and says where it is now. What it refers to is reached by drain().
  virtual Ref retain(Ref object) = 0;
  virtual void drain() = 0;
  // Every worker's weak holders, gathered with those of the worker that retain() and drain() use.
  virtual Discovered& discovered() = 0;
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
                     Finalizers& finalizers)
      : space_(space), model_(model), types_(types), finalizers_(finalizers) {}

  void process(Pause& pause, Tracer& tracer) const;
  // An ephemeron's value, if its key is reached and the value is not. Otherwise null.
  Ref value_to_reach(Ref holder, const Tracer& tracer) const;

 private:
  class Run;

  Space& space_;
  const ObjectModel& model_;
  const WeakTypes& types_;
  Finalizers& finalizers_;
};

}  // namespace weir::detail
