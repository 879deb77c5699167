// Lets one of several threads at a time use the model.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace weir::test {

// Thread 0 has the first turn.
class Turns {
 public:
  void pass_to(std::uint32_t thread) {
    const std::scoped_lock guard(mutex_);
    holder_ = thread;
    passed_.notify_all();
  }
  void wait(std::uint32_t thread) {
    std::unique_lock guard(mutex_);
    passed_.wait(guard, [&] { return holder_ == thread; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable passed_;
  std::uint32_t holder_ = 0;
};

}  // namespace weir::test
