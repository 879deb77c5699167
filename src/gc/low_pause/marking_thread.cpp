#include "src/gc/low_pause/marking_thread.h"

#include <pthread.h>

#include <system_error>
#include <utility>

namespace weir::detail {

void MarkingThread::wake() {
  if (is_ending_) return;
  try {
    if (!thread_.joinable()) thread_ = std::thread([this] { serve(); });
  } catch (const std::system_error&) {
    return;
  }
  const Lock lock(mutex_);
  has_work_ = true;
  woken_.notify_one();
}

void MarkingThread::end() {
  {
    const Lock lock(mutex_);
    is_ending_ = true;
  }
  woken_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void MarkingThread::serve() {
  pthread_setname_np(pthread_self(), "weir marker");
  ThreadRecord& self = threads_.attach("the marking thread", nullptr);
  for (;;) {
    {
      Lock lock(mutex_);
      woken_.wait(lock, [this] { return std::exchange(has_work_, false) || is_ending_; });
    }
    if (is_ending_) break;
    safepoints_.unpark(self);
    cycle_.work(self, [this] { return !is_ending_; });
    safepoints_.park(self);
  }
  threads_.detach(self);
}

}  // namespace weir::detail
