// The protocol that stops the attached threads.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <list>
#include <string_view>
#include <thread>

#include "src/base/function_ref.h"
#include "src/base/locks.h"
#include "src/threads/thread_record.h"

namespace weir::detail {

// A pause begins when no thread is counted as running. Would-be pausers take turns, and every
// waiting thread gets to run between two pauses, so nobody starves. One that stands aside may miss
// a few turns first.
class Safepoints {
 public:
  using ThreadList = std::list<ThreadRecord>;

  // A pause holds `heap_lock` throughout, which keeps out threads that are not attached.
  Safepoints(HeapLock& heap_lock, std::chrono::milliseconds timeout)
      : heap_lock_(heap_lock), timeout_(timeout) {}

  // ---- Under the heap's lock

  // Takes the caller's record, which is parked. Throws an Error if it has one here already.
  void enroll(ThreadList& newcomer);
  // Moves the caller's record, which is running, to the end of `leavers`.
  void withdraw(ThreadRecord& thread, ThreadList& leavers);
  // In a forked child: the same for all but the caller's, and forgets the pauses that they wanted.
  void withdraw_others(ThreadList& leavers,
                       FunctionRef<void(ThreadRecord&, bool was_running)> leave);
  void on_fork(ForkStep step) { mutex_.on_fork(step); }
  ThreadList& threads() {
    WEIR_CHECK(heap_lock_.is_held(), "threads are listed under the heap's lock");
    return threads_;
  }

  // ---- A thread's own steps

  // Null unless the caller is attached, and not parked.
  ThreadRecord* running_caller();
  void park(ThreadRecord& thread);
  void unpark(ThreadRecord& thread);
  // Waits out a pause, if one is wanted, unless the thread is in a NoCollectScope.
  void yield(ThreadRecord& thread) {
    WEIR_CHECK(thread.is_running_caller(), "only a running thread reaches a safepoint");
    if (thread.poll.load(std::memory_order_relaxed) != 0) wait_out_pause(thread);
  }
  // The same for background work. The next few pauses do not wait for the thread to have run, since
  // on a busy machine it may be milliseconds before it gets a core.
  void stand_aside(ThreadRecord& thread);

  // ---- Interrupts. They travel as lists, so that none is made or destroyed under a lock.

  // Any thread may call it.
  void add_interrupts(ThreadRecord& thread, Interrupts& added);
  // The oldest, if there is one and the thread may run it here.
  Interrupts take_interrupt(ThreadRecord& thread);
  Interrupts take_all_interrupts(ThreadRecord& thread);

  // ---- Stopping the others. A Pause does the rest.

  // Stops the others, unless another thread is about to; then waits that out and gives false.
  [[nodiscard]] bool try_stop_world(ThreadRecord& thread);
  // Whether the calling thread is the one that has stopped the others.
  bool is_stopper() const { return stopper_.load() == std::this_thread::get_id(); }
  // Aborts if it is. `deed` completes "the thread ...".
  void forbid_in_pause(const ThreadRecord& thread, std::string_view deed) const;

  // In a pause.
  void check();

 private:
  friend class Pause;
  void stop_world();
  void begin_collecting();
  void resume_world();

  bool is_stop_wanted() const { return serving_ != next_ticket_; }
  static void set_poll(ThreadRecord& running, bool must_stop);
  ThreadRecord* find_caller();
  void wait_out_pause(ThreadRecord& thread);
  void count(ThreadRecord& thread);
  void uncount(ThreadRecord& thread);
  void wait_until_released(Lock& lock, ThreadRecord& thread);
  void take_turn(Lock& lock, ThreadRecord* caller);
  [[noreturn]] void fail_to_stop() const;

  HeapLock& heap_lock_;
  std::chrono::milliseconds timeout_;

  Mutex mutex_{LockRank::kSafepoints};
  std::condition_variable all_stopped_;
  std::condition_variable resumed_;
  ThreadList threads_;                      // changed under both locks, and read under either
  std::atomic<std::uint32_t> running_ = 0;  // changed under the lock
  std::uint64_t next_ticket_ = 0;
  std::uint64_t serving_ = 0;

  std::atomic<std::thread::id> stopper_;
  ThreadRecord* stopper_record_ = nullptr;  // if it was running
  std::uint32_t stop_depth_ = 0;
  bool is_collecting_ = false;
};

}  // namespace weir::detail
