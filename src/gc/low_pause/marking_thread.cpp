#include "src/gc/low_pause/marking_thread.h"

#include <memory>
#include <utility>

namespace weir::detail {

void MarkingThread::wake() {
  const Lock lock(mutex_);
  if (is_ending_) return;
  needs_waking_ =
      !thread_.has_started() && !thread_.start<&MarkingThread::serve>("weir marker", *this);
  has_work_ = true;
  woken_.notify_one();
}

void MarkingThread::end() {
  {
    const Lock lock(mutex_);
    is_ending_ = true;
    needs_waking_ = false;
  }
  woken_.notify_one();
  thread_.join();
}

void MarkingThread::forget_thread() {
  thread_.forget();
  std::construct_at(&mutex_);
  std::construct_at(&woken_);
  needs_waking_ = !is_ending_;
}

bool MarkingThread::wait_for_work() {
  Lock lock(mutex_);
  woken_.wait(lock, [this] { return std::exchange(has_work_, false) || is_ending_; });
  return !is_ending_;
}

void MarkingThread::serve() {
  ThreadRecord* self = nullptr;
  const auto attach = [&] { self = &threads_.attach("the marking thread", nullptr); };
  while (wait_for_work()) {
    if (self == nullptr && !try_allocating(attach)) {
      needs_waking_ = true;
      continue;
    }
    safepoints_.unpark(*self);
    cycle_.work(*self, [this] { return !is_ending_; });
    safepoints_.park(*self);
  }
  if (self != nullptr) threads_.detach(*self);
}

}  // namespace weir::detail
