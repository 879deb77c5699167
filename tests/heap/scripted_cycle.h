// Takes the marking thread's place, so that a test decides when a cycle advances.
#pragma once

#include <cstdint>

#include "src/gc/low_pause/low_pause.h"
#include "src/runtime/runtime.h"
#include "weir/heap.h"

namespace weir::test {

// Unlike under HeapOptions::manual_marking, the collector still begins cycles and paces allocation.
class ScriptedCycle {
 public:
  // The heap is a low-pause one that has not begun a cycle yet.
  explicit ScriptedCycle(Mutator& mutator)
      : self_(detail::ThreadRecord::of(mutator.thread())),
        collector_(dynamic_cast<detail::LowPauseCollector&>(*mutator.heap().runtime().collector)) {
    collector_.marking_thread().end();
  }

  // Does up to so many of the marking thread's steps. May collect.
  void run(std::uint64_t steps = ~std::uint64_t{0}) {
    collector_.cycle().work(self_, [&] { return steps-- != 0; });
  }
  bool is_active() const { return collector_.cycle().is_active(); }
  std::uint64_t marked_bytes() const { return collector_.cycle().marked_bytes(); }
  detail::ConcurrentCycle& cycle() const { return collector_.cycle(); }
  detail::RememberedCards& remembered() const { return collector_.remembered(); }

 private:
  detail::ThreadRecord& self_;
  detail::LowPauseCollector& collector_;
};

}  // namespace weir::test
