// Lets a native table refer to objects without keeping them alive.
#pragma once

#include "weir/value.h"

namespace weir {

// What Heap::add_weak_table's hook is given. The hook runs in a pause, once for each collection
// that moves or frees objects. A low-pause cycle may also run it with a sweep in which nothing
// moves or dies, to learn what the table holds. The hook must not read objects, call the heap or
// throw. A thread that takes an object out of such a table calls Mutator::keep_alive on it.
class WeakSweep {
 public:
  // Where the object will be when the pause ends, or null if it is dead.
  virtual Ref survivor(Ref object) const = 0;
  // Whether only young objects can have moved or died.
  virtual bool is_young_only() const = 0;
  // Whether a result of survivor() is still young. A large table can keep those apart.
  virtual bool is_young(Ref survivor) const = 0;

 protected:
  ~WeakSweep() = default;
};

}  // namespace weir
