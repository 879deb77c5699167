// The attached threads, and the protocol that stops them.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "src/heap/mapping.h"
#include "src/object/object_model.h"
#include "weir/detail/thread_block.h"

namespace weir {
class Mutator;
}

namespace weir::detail {

class Runtime;

// All that the heap knows of a thread. The thread itself uses it while it runs, and a pause while
// it does not.
struct ThreadRecord : ThreadBlock {
  static constexpr std::uint64_t kQueueEntries = 512;
  static constexpr std::uint64_t kEmptyQueueIndex = kQueueEntries * kWordBytes;

  static ThreadRecord& of(Thread thread) {
    return static_cast<ThreadRecord&>(*thread.address().as<ThreadBlock>());
  }
  Thread thread() { return Thread(Address::of(static_cast<ThreadBlock*>(this))); }

  // Aborts unless the caller is this thread, attached and not parked.
  void check_running() const {
    if (state != ThreadState::kRunning || id != std::this_thread::get_id()) fail_not_running();
  }
  [[noreturn]] void fail_not_running() const;
  // Lets inline allocation use the buffer, unless that is hidden.
  void show_tlab() { tlab_end = hides_tlab ? Address() : tlab.end; }

  Runtime* runtime = nullptr;
  Mutator* mutator = nullptr;  // null for the marking thread
  std::string name;
  std::thread::id id;

  // The whole buffer. While tlab_end is null instead of its end, allocations take the slow path.
  Span tlab;
  bool hides_tlab = false;
  Span last_outside_tlab;  // the newest object, if it is not in the buffer

  std::vector<std::uint64_t> queue_memory;
  Mapping handles;
  std::uint64_t hash_state = 0;
  std::uint64_t allocation_count = 0;  // under StressOptions::collect_every
  bool is_handling_exhaustion = false;

  // These two belong to Threads.
  bool is_counted = false;  // a pause has to wait for it
  bool is_waiting = false;  // for the end of a pause
};

// A pause begins when no thread is counted as running. Would-be pausers take turns, and every
// waiting thread gets to run between two pauses, so nobody starves.
class Threads {
 public:
  // A pause holds `heap_lock` throughout, which keeps out threads that are not attached.
  Threads(Runtime& runtime, std::recursive_mutex& heap_lock, std::chrono::milliseconds timeout)
      : runtime_(runtime), heap_lock_(heap_lock), timeout_(timeout) {}

  // The calling thread joins, parked. Throws an Error if it is attached already.
  ThreadRecord& attach(std::string name, Mutator* mutator);
  // It must be running. Its record stays, so that a late call from it can be reported.
  void detach(ThreadRecord& thread);
  void park(ThreadRecord& thread);
  void unpark(ThreadRecord& thread);
  // Waits out a pause, if one is wanted.
  void yield(ThreadRecord& thread) {
    if (thread.poll.load(std::memory_order_relaxed) != 0) wait_out_pause(thread);
  }

  // Any thread may stop the others. Stops may nest, unless one of them collects.
  void stop_world();
  // Says that the current stop collects.
  void begin_collecting();
  // Stops the others, unless another thread is about to; then waits that out and gives false.
  bool try_stop_world(ThreadRecord& thread);
  void resume_world();
  // Whether the calling thread is the one that has stopped the others.
  bool is_stopper() const { return stopper_.load() == std::this_thread::get_id(); }
  // Aborts if it is. `deed` completes "the thread ...".
  void forbid_in_pause(const ThreadRecord& thread, std::string_view deed) const;

  // Under the heap's lock.
  const std::vector<std::unique_ptr<ThreadRecord>>& attached() const { return attached_; }

 private:
  using Lock = std::unique_lock<std::mutex>;

  bool is_stop_wanted() const { return serving_ != next_ticket_; }
  ThreadRecord* find_caller() const;
  void wait_out_pause(ThreadRecord& thread);
  void count(ThreadRecord& thread);
  void uncount(ThreadRecord& thread);
  void wait_until_released(Lock& lock, ThreadRecord& thread);
  void take_turn(Lock& lock, ThreadRecord* caller);
  [[noreturn]] void fail_to_stop() const;

  Runtime& runtime_;
  std::recursive_mutex& heap_lock_;  // taken before mutex_
  std::chrono::milliseconds timeout_;

  std::mutex mutex_;
  std::condition_variable all_stopped_;
  std::condition_variable resumed_;
  std::vector<std::unique_ptr<ThreadRecord>> attached_;
  std::deque<std::unique_ptr<ThreadRecord>> detached_;
  std::uint64_t attach_count_ = 0;
  std::uint32_t running_ = 0;
  std::uint64_t next_ticket_ = 0;
  std::uint64_t serving_ = 0;

  std::atomic<std::thread::id> stopper_;
  ThreadRecord* stopper_record_ = nullptr;  // if it was running
  std::uint32_t stop_depth_ = 0;
  bool is_collecting_ = false;
};

// Keeps the world stopped for a scope.
class StoppedWorld {
 public:
  explicit StoppedWorld(Threads& threads) : threads_(threads) { threads.stop_world(); }
  StoppedWorld(Threads& threads, std::adopt_lock_t) : threads_(threads) {}
  StoppedWorld(const StoppedWorld&) = delete;
  StoppedWorld& operator=(const StoppedWorld&) = delete;
  ~StoppedWorld() { threads_.resume_world(); }

 private:
  Threads& threads_;
};

}  // namespace weir::detail
