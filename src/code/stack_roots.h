// The references that emitted frames hold, found through their stack maps.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "src/code/code_registry.h"
#include "weir/detail/frame_record.h"
#include "weir/value.h"

namespace weir::detail {

// A collection uses it in three steps, while the threads stand still:
//
//   roots.gather(registry, newest);                // for each thread, before anything moves
//   for (Slot slot : roots.slots()) update(slot);
//   roots.update_derived();                        // after the slots have their new values
//
// Whoever only reads the slots leaves out the last step.
class StackRoots {
 public:
  // Adds the roots of the thread whose newest record is `newest`, which may be null. Aborts if a
  // frame cannot be walked, since its references would go stale.
  void gather(const CodeRegistry& registry, FrameRecord* newest);

  // Each location once: kRaw for a Ref, kValue for a Value. A slot may hold null or a number.
  std::span<const Slot> slots() const { return slots_; }

  // Moves each derived pointer as far as its base has moved since gather(), or since the last call.
  void update_derived();

  // Forgets all roots, and keeps the memory.
  void clear();

 private:
  class Walker;

  struct DerivedSlot {
    std::uint64_t* pointer;
    const std::uint64_t* base;
    std::uint64_t old_base;
  };

  std::vector<Slot> slots_;
  std::vector<DerivedSlot> derived_;
};

}  // namespace weir::detail
