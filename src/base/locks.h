// Mutexes with ranks. A thread takes locks in ascending order of rank, so no two threads deadlock.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>

#include "src/base/check.h"
#include "weir/detail/atomics.h"

namespace weir::detail {

enum class LockRank : std::uint8_t {
  kCycleTurnstile,  // held by whoever waits for the next one, so that it is not overtaken
  kCycleStep,       // held by the marking thread in each step, for a fork to wait on
  kHeap,            // HeapLock
  kSafepoints,      // who is attached, and who is running
  kLeaf,            // guards one structure, and no lock is taken while it is held
};

// Checks the order of the calling thread's locks. It is empty unless checks are on.
class LockOrder {
 public:
  static void will_take(LockRank rank) {
    if constexpr (kChecksAreOn) {
      WEIR_CHECK(held_ < bit(rank), "locks are taken in ascending order of rank");
      // A callback of one heap may use another, so heap locks are not recorded.
      if (rank != LockRank::kHeap) held_ |= bit(rank);
    }
  }
  static void has_released(LockRank rank) {
    if constexpr (kChecksAreOn) held_ &= ~bit(rank);
  }

 private:
  static constexpr std::uint32_t bit(LockRank rank) { return 1U << static_cast<int>(rank); }

  static inline thread_local std::uint32_t held_ = 0;
};

// What a fork does to a lock: it is taken before, released in the parent, and made anew in the
// child.
enum class ForkStep : std::uint8_t { kPrepare, kParent, kChild };

template <class Lockable>
void carry_across_fork(Lockable& lockable, ForkStep step) {
  if (step == ForkStep::kPrepare) lockable.lock();
  if (step == ForkStep::kParent) lockable.unlock();
  if (step != ForkStep::kChild) return;
#if defined(WEIR_THREAD_SANITIZER)
  lockable.unlock();  // or it would go on counting as held
#endif
  std::construct_at(&lockable);
}

// For a fork, which must not wait for ever. False if the time has run out.
template <class Lockable>
bool try_lock_until(Lockable& lockable, std::chrono::steady_clock::time_point deadline) {
  constexpr std::chrono::microseconds kRetryAfter(20);
  for (; !lockable.try_lock(); std::this_thread::sleep_for(kRetryAfter)) {
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

// Taken only through a Lock, or by a fork.
class Mutex {
 public:
  explicit Mutex(LockRank rank = LockRank::kLeaf) : rank_(rank) {}

  void on_fork(ForkStep step) { carry_across_fork(mutex_, step); }
  // In place of ForkStep::kPrepare.
  bool try_lock() { return mutex_.try_lock(); }

 private:
  friend class Lock;
  std::mutex mutex_;
  LockRank rank_;
};

// Holds a Mutex for a scope. It is a std::unique_lock so that a condition variable can wait on it.
class Lock : public std::unique_lock<std::mutex> {
 public:
  explicit Lock(Mutex& mutex) : unique_lock(mutex.mutex_, std::defer_lock), rank_(mutex.rank_) {
    lock();
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() {
    if (owns_lock()) LockOrder::has_released(rank_);
  }

  void lock() {
    LockOrder::will_take(rank_);
    unique_lock::lock();
  }
  void unlock() {
    unique_lock::unlock();
    LockOrder::has_released(rank_);
  }

 private:
  LockRank rank_;
};

// Guards what mutators share of one heap. A pause holds it throughout, and a running thread never
// holds it across a safepoint. Its holder may take it again, since the embedder's callbacks may
// read the statistics or drop a root.
class HeapLock {
 public:
  void lock() {
    if (!is_held()) {
      require_usable();
      LockOrder::will_take(LockRank::kHeap);
      if (!mutex_.try_lock()) {
        was_contended_.store(true, std::memory_order_relaxed);
        mutex_.lock();
      }
      become_holder();
    }
    ++depth_;
  }
  // For a fork, which keeps an order of its own.
  bool try_lock() {
    if (!is_held()) {
      if (is_lost_ || !mutex_.try_lock()) return false;
      become_holder();
    }
    ++depth_;
    return true;
  }
  void unlock() {
    WEIR_CHECK(is_held(), "only its holder releases the heap's lock");
    if (--depth_ != 0) return;
    --held_count_;
    holder_.store({}, std::memory_order_relaxed);
    mutex_.unlock();
  }

  // Whether a thread has had to wait since this was last asked. The lock is not fair, so one that
  // takes it again and again should then stand back.
  bool take_contention() { return was_contended_.exchange(false, std::memory_order_relaxed); }
  bool was_contended() const { return was_contended_.load(std::memory_order_relaxed); }

  // In the child of a fork that could not wait for it.
  void lose() { is_lost_ = true; }
  bool is_lost() const { return is_lost_; }
  void require_usable() const {
    if (is_lost_)
      fatal(
          "the heap was used in a child that was forked in the middle of a collection, which took "
          "too long to wait for");
  }

  // By the calling thread.
  bool is_held() const {
    return holder_.load(std::memory_order_relaxed) == std::this_thread::get_id();
  }
  // The same, for that of any heap.
  static bool is_any_held() { return held_count_ != 0; }

 private:
  void become_holder() {
    holder_.store(std::this_thread::get_id(), std::memory_order_relaxed);
    ++held_count_;
  }

  static inline thread_local std::uint32_t held_count_ = 0;

  std::mutex mutex_;
  std::atomic<std::thread::id> holder_;
  std::atomic<bool> was_contended_ = false;
  std::uint32_t depth_ = 0;
  bool is_lost_ = false;
};

}  // namespace weir::detail
