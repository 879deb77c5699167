// The threads that help in a pause.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace weir::detail {

// The pausing thread is worker 0. The others start when they are first needed.
class Workers {
 public:
  explicit Workers(std::uint32_t count) : count_(count) {}
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  std::uint32_t count() const { return count_; }

  // Runs `job(worker)` on up to `wanted` workers. One that wakes after worker 0 has finished stays
  // out, so a busy machine does not lengthen the pause. Jobs must therefore claim their work.
  void run(std::uint32_t wanted, const std::function<void(std::uint32_t)>& job);

  // Runs `job(i)` for each i below `limit`, claimed in ascending order.
  template <class Job>
  void for_each(std::size_t limit, Job&& job) {
    std::atomic<std::size_t> next{0};
    run(static_cast<std::uint32_t>(std::min<std::size_t>(limit / 2, count_)), [&](std::uint32_t) {
      for (std::size_t i = next++; i < limit; i = next++) job(i);
    });
  }

 private:
  void start_threads(std::uint32_t wanted);
  void serve();

  std::uint32_t count_;
  std::vector<std::thread> threads_;

  std::mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable finished_;
  const std::function<void(std::uint32_t)>* job_ = nullptr;
  std::uint32_t vacancies_ = 0;
  std::atomic<std::uint32_t> busy_{0};
  bool is_ending_ = false;
};

// Spins for some tens of microseconds, which is what a sleep and a wake-up would cost.
template <class Condition>
bool spin_until(Condition&& condition) {
  for (int i = 0; i < 2000; ++i) {
    if (condition()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    __asm__ volatile("isb");
#endif
  }
  return false;
}

}  // namespace weir::detail
