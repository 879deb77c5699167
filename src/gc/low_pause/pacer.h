// Holds allocation back, a little at a time, so that the low-pause collector keeps up with it.
#pragma once

#include <chrono>

#include "src/gc/low_pause/concurrent_cycle.h"
#include "src/gc/low_pause/marking_thread.h"

namespace weir::detail {

// Each function runs on an allocating thread, and is a safepoint for it.
class Pacer {
 public:
  // The pauses that it may ask for.
  class Collections {
   public:
    // A young or mixed one. If it `needs_cycle` it begins one, unless the last is not over.
    virtual void collect_for_room(TimedPause& pause, bool needs_cycle) = 0;

   protected:
    ~Collections() = default;
  };

  Pacer(const HeapParts& heap, LowPausePolicy& policy, ConcurrentCycle& cycle,
        const MarkingThread& marking_thread, const CollectionSetChooser& chooser,
        const Refiner& refiner, Collections& collections)
      : heap_(heap),
        policy_(policy),
        cycle_(cycle),
        marking_thread_(marking_thread),
        chooser_(chooser),
        refiner_(refiner),
        collections_(collections) {}

  void pace(ThreadRecord& thread, const AllocationRequest& request);

 private:
  bool lacks_room(const AllocationRequest& request, std::uint64_t reserves) const;
  void wait_for_room(ThreadRecord& thread, const AllocationRequest& request);
  bool is_outrun() const;
  void catch_up(ThreadRecord& thread);
  // False if another thread's pause came first.
  bool collect(ThreadRecord& thread, bool needs_cycle);
  void help_cycle(ThreadRecord& thread);
  void stall(ThreadRecord& thread);

  HeapParts heap_;
  LowPausePolicy& policy_;
  ConcurrentCycle& cycle_;
  const MarkingThread& marking_thread_;
  const CollectionSetChooser& chooser_;
  const Refiner& refiner_;
  Collections& collections_;
  Clock::time_point next_catching_up_;
  bool is_waiting_futile_ = false;  // a whole cycle has failed to make room
};

}  // namespace weir::detail
