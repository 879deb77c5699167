// A stop of the world.
#pragma once

#include <mutex>

#include "src/threads/safepoints.h"

namespace weir::detail {

// For as long as it lives every other attached thread stands still, and its maker holds the heap's
// lock. So a function that may run only in a pause takes a `Pause&`, as proof that there is one.
//
// Any thread may make one, attached or not. Pauses may nest, unless one of them collects.
class Pause {
 public:
  explicit Pause(Safepoints& safepoints) : safepoints_(safepoints) { safepoints.stop_world(); }
  // After Safepoints::try_stop_world has succeeded.
  Pause(Safepoints& safepoints, std::adopt_lock_t) : safepoints_(safepoints) {
    WEIR_CHECK(safepoints.is_stopper(), "only the thread that stopped the world has the pause");
  }
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;
  ~Pause() { safepoints_.resume_world(); }

  // Says that this pause collects. Aborts if it lies within another.
  void begin_collecting() { safepoints_.begin_collecting(); }
  // All that are attached.
  Safepoints::ThreadList& threads() { return safepoints_.threads(); }

 private:
  Safepoints& safepoints_;
};

}  // namespace weir::detail
