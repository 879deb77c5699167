#include "src/runtime/fork.h"

#include <pthread.h>

#include <mutex>
#include <new>
#include <vector>

#include "src/base/service_thread.h"
#include "src/runtime/runtime.h"

namespace weir::detail {
namespace {

struct ForkedHeap {
  Runtime* runtime;
  bool is_in_callback = false;  // the forking thread holds this heap's lock already
};

// Never destroyed, since a heap may outlast every other static object.
struct ForkedHeaps {
  std::mutex mutex;
  std::vector<ForkedHeap> heaps;
};
ForkedHeaps* forked = nullptr;

void carry_heap(ForkedHeap& heap, ForkStep step) {
  Runtime& runtime = *heap.runtime;
  if (step == ForkStep::kPrepare) heap.is_in_callback = runtime.lock.is_held();
  // The marking thread may be waiting for that lock, in the middle of a step.
  if (!heap.is_in_callback || step == ForkStep::kChild) runtime.collector->hold_background(step);
  if (step == ForkStep::kPrepare) runtime.lock.lock();
  runtime.code.on_fork(step);
  runtime.safepoints.on_fork(step);
  runtime.collector->on_fork(step);
  if (step == ForkStep::kChild) runtime.threads.lose_others();
  if (step != ForkStep::kPrepare) runtime.lock.unlock();
}

template <ForkStep kStep>
void carry_heaps() {
  // A callback on a worker would wait for its own pause. Such a child can only exec or exit.
  if (ServiceThread::is_caller()) return;
  if (kStep == ForkStep::kPrepare) forked->mutex.lock();
  for (ForkedHeap& heap : forked->heaps) carry_heap(heap, kStep);
  if (kStep != ForkStep::kPrepare) forked->mutex.unlock();
}

void install_fork_handlers() {
  if (forked == nullptr) forked = new ForkedHeaps;
  if (pthread_atfork(carry_heaps<ForkStep::kPrepare>, carry_heaps<ForkStep::kParent>,
                     carry_heaps<ForkStep::kChild>) != 0) {
    throw std::bad_alloc();
  }
}

}  // namespace

ForkRegistration::ForkRegistration(Runtime& runtime) : runtime_(runtime) {
  [[maybe_unused]] static const bool is_installed = (install_fork_handlers(), true);
  const std::scoped_lock lock(forked->mutex);
  forked->heaps.push_back({&runtime});
}

ForkRegistration::~ForkRegistration() {
  const std::scoped_lock lock(forked->mutex);
  std::erase_if(forked->heaps,
                [this](const ForkedHeap& heap) { return heap.runtime == &runtime_; });
}

}  // namespace weir::detail
