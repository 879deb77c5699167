// The background thread that works on the concurrent cycle.
#pragma once

#include <atomic>
#include <condition_variable>

#include "src/base/service_thread.h"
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

  void wake();
  // Making a thread may wait for milliseconds while another faults pages in, so it had better not
  // be done in a pause.
  void start_early() {
    if (!was_started_early_.load(std::memory_order_relaxed) && !was_started_early_.exchange(true))
      wake();
  }
  // If the system has refused it, or a fork has left it behind. Meanwhile the cycle advances only
  // in pauses.
  bool needs_waking() const { return needs_waking_.load(std::memory_order_relaxed); }
  bool is_running() const { return !needs_waking() && !is_ending_.load(std::memory_order_relaxed); }
  // In a forked child.
  void forget_thread();
  // For good. If the thread has started, the caller is not a running mutator.
  void end();

 private:
  bool wait_for_work();
  void serve();

  ConcurrentCycle& cycle_;
  Safepoints& safepoints_;
  Threads& threads_;

  ServiceThread thread_;
  Mutex mutex_;
  std::condition_variable woken_;
  bool has_work_ = false;
  std::atomic<bool> was_started_early_{false};
  std::atomic<bool> needs_waking_{false};
  std::atomic<bool> is_ending_{false};
};

}  // namespace weir::detail
