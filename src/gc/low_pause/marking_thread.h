// The background thread that works on the concurrent cycle.
#pragma once

#include <atomic>
#include <condition_variable>
#include <thread>

#include "src/gc/low_pause/concurrent_cycle.h"

namespace weir::detail {

// It starts when it is first woken, and is parked between cycles.
class MarkingThread {
 public:
  MarkingThread(ConcurrentCycle& cycle, Safepoints& safepoints, Threads& threads)
      : cycle_(cycle), safepoints_(safepoints), threads_(threads) {}
  MarkingThread(const MarkingThread&) = delete;
  MarkingThread& operator=(const MarkingThread&) = delete;
  ~MarkingThread() { end(); }

  // If no thread can be started, the cycle advances only in pauses.
  void wake();
  // For good. If the thread has started, the caller is not a running mutator.
  void end();

 private:
  void serve();

  ConcurrentCycle& cycle_;
  Safepoints& safepoints_;
  Threads& threads_;

  std::thread thread_;
  Mutex mutex_;
  std::condition_variable woken_;
  bool has_work_ = false;
  std::atomic<bool> is_ending_{false};
};

}  // namespace weir::detail
