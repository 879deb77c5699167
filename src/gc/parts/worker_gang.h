// The threads that help in a pause, and fault in pages between two.
#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdint>

#include <vector>

#include "src/base/function_ref.h"
#include "src/base/locks.h"
#include "src/base/service_thread.h"
#include "src/space/populator.h"

namespace weir::detail {

// The pausing thread is worker 0. The others start when they are first needed.
class WorkerGang {
 public:
  using Job = FunctionRef<void(std::uint32_t worker)>;

  WorkerGang(std::uint32_t count, Populator& populator)
      : count_(count), populator_(populator), threads_(count - 1) {}
  WorkerGang(const WorkerGang&) = delete;
  WorkerGang& operator=(const WorkerGang&) = delete;
  ~WorkerGang();

  std::uint32_t count() const { return count_; }
  // In a forked child.
  void forget_threads();

  // Runs `job(worker)` on up to `wanted` workers. One that wakes after worker 0 has finished stays
  // out, so a busy machine does not lengthen the pause. Jobs must therefore claim their work.
  void run(std::uint32_t wanted, Job job);

  // Runs `job(i)` for each i below `limit`, claimed in ascending order.
  template <class Function>
  void for_each(std::size_t limit, Function&& job) {
    std::atomic<std::size_t> next{0};
    run(static_cast<std::uint32_t>(std::min<std::size_t>(limit / 2, count_)), [&](std::uint32_t) {
      for (std::size_t i = next++; i < limit; i = next++) job(i);
    });
  }

  // Has a worker run the populator, for as long as no pause wants it. Under the heap's lock.
  void populate_when_idle();
  // After the step under way, until that is called again.
  void stop_populating() { may_populate_.store(false, std::memory_order_relaxed); }

 private:
  void start_threads(std::uint32_t wanted);
  void serve();

  std::uint32_t count_;
  Populator& populator_;
  std::vector<ServiceThread> threads_;

  Mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable finished_;
  const Job* job_ = nullptr;
  std::uint32_t vacancies_ = 0;
  std::atomic<std::uint32_t> busy_{0};
  std::atomic<bool> may_populate_ = false;
  bool has_pages_ = false;  // to fault in
  bool is_ending_ = false;
};

}  // namespace weir::detail
