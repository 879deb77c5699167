// Lets a native table refer to objects without keeping them alive.
#pragma once

#include "weir/value.h"

namespace weir {

// What Heap::add_weak_table's hook is given, once in each pause that moves or frees objects. The
// hook must not read objects, call the heap or throw. A thread that takes an object out of such a
// table calls Mutator::keep_alive on it.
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
