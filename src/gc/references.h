// Weak slots, ephemerons and finalizers, in the same order for every kind of collection.
#pragma once

#include <deque>
#include <utility>
#include <vector>

#include "weir/value.h"
#include "weir/weak_table.h"

namespace weir::detail {

class Runtime;

// What a worker notes for reference processing as it traces.
struct Findings {
  std::vector<Ref> weak_holders;        // scanned objects that have weak slots; some twice
  std::vector<Ref>* reached = nullptr;  // if set, takes each newly reached object's old address
};

// Moves every worker's weak holders to the first one's findings, and gives those.
template <class Worker>
Findings& gather_findings(std::deque<Worker>& workers) {
  std::vector<Ref>& all = workers[0].findings.weak_holders;
  for (std::size_t i = 1; i < workers.size(); ++i) {
    const std::vector<Ref> holders = std::exchange(workers[i].findings.weak_holders, {});
    all.insert(all.end(), holders.begin(), holders.end());
  }
  return workers[0].findings;
}

// A trace that has reached all that is strongly reachable, and can be taken further by one thread.
// survivor() gives null for an object that it has not reached.
class Tracer : public WeakSweep {
 public:
  // Reaches an object, and says where it is now. What it refers to is reached by drain().
  virtual Ref retain(Ref object) = 0;
  virtual void drain() = 0;
  // Every worker's weak holders, gathered with those of the worker that retain() and drain() use.
  virtual Findings& findings() = 0;
  // Tells of a weak slot that keeps its reference.
  virtual void remember(Slot slot, Ref target) = 0;

 protected:
  ~Tracer() = default;
};

// 1. Reaches the values of ephemerons whose keys are reached, until nothing changes.
// 2. Clears the weak slots whose objects are not reached, and enqueues their weak references.
// 3. Queues the finalizers of objects that are not reached, reaches those, and repeats 1 and 2.
// 4. Clears the ephemerons whose keys are still not reached.
void process_references(Runtime& runtime, Tracer& tracer);

}  // namespace weir::detail
