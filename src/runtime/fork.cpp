#include "src/runtime/fork.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <mutex>

#include <vector>

#include "src/base/service_thread.h"
#include "src/runtime/runtime.h"

namespace weir::detail {
namespace {

// A pause may be in a callback that waits for another heap, which the fork has taken. So after this
// long the fork lets go of all, and starts again.
constexpr std::chrono::milliseconds kForkTurn(20);
constexpr std::chrono::milliseconds kBetweenForkTurns(1);
// ... or for a lock of the embedder's that the forking thread holds. So after this long the fork
// goes ahead, and the child does without that heap.
constexpr std::chrono::seconds kMaxForkWait(5);

struct ForkedHeap {
  Runtime* runtime;

  bool is_held = false;
};

// Never destroyed, since a heap may outlast every other static object.
struct ForkedHeaps {
  std::mutex mutex;
  std::vector<ForkedHeap> heaps;
};
ForkedHeaps* forked = nullptr;

void carry_inner_locks(Runtime& runtime, ForkStep step) {
  runtime.code.on_fork(step);
  runtime.safepoints.on_fork(step);
  runtime.collector->on_fork(step);
}

bool try_hold(ForkedHeap& heap) {
  Runtime& runtime = *heap.runtime;
  if (runtime.lock.is_lost()) return true;
  const Clock::time_point deadline = Clock::now() + kForkTurn;
  if (!runtime.collector->try_hold_background(deadline)) return false;
  heap.is_held = try_lock_until(runtime.lock, deadline);
  if (heap.is_held) {
    carry_inner_locks(runtime, ForkStep::kPrepare);
  } else {
    runtime.collector->release_background(ForkStep::kParent);
  }
  return heap.is_held;
}

void release_all(ForkStep step) {
  const bool is_child = step == ForkStep::kChild;
  for (ForkedHeap& heap : forked->heaps) {
    Runtime& runtime = *heap.runtime;
    if (!std::exchange(heap.is_held, false)) {
      if (is_child) runtime.lock.lose();
      continue;
    }
    runtime.collector->release_background(step);
    carry_inner_locks(runtime, step);
    if (is_child) runtime.threads.lose_others();
    runtime.lock.unlock();
  }
}

// A callback would wait for its own pause, or for another fork that waits for that pause. Its child
// can only exec or exit.
thread_local bool is_forking_in_callback = false;

void before_fork() {
  is_forking_in_callback = ServiceThread::is_caller() || HeapLock::is_any_held();
  if (is_forking_in_callback) return;
  forked->mutex.lock();
  for (const Clock::time_point deadline = Clock::now() + kMaxForkWait; Clock::now() < deadline;) {
    if (std::ranges::all_of(forked->heaps, try_hold)) return;
    release_all(ForkStep::kParent);
    std::this_thread::sleep_for(kBetweenForkTurns);
  }
  std::ranges::for_each(forked->heaps, try_hold);
}

template <ForkStep kStep>
void after_fork() {
  if (is_forking_in_callback) return;
  release_all(kStep);
  forked->mutex.unlock();
}

// As the library is loaded, since a fork during a first use would leave that half done in the
// child. It comes after the code loader's, so that a fork takes the heaps' locks first.
[[gnu::constructor(102)]] void install_fork_handlers() {
  if (forked != nullptr) return;
  forked = new ForkedHeaps;
  if (pthread_atfork(before_fork, after_fork<ForkStep::kParent>, after_fork<ForkStep::kChild>) !=
      0) {
    fatal("there is no memory to register the handlers of fork");
  }
}

}  // namespace

ForkRegistration::ForkRegistration(Runtime& runtime) : runtime_(runtime) {
  install_fork_handlers();  // for a heap that an even earlier constructor makes
  const std::scoped_lock lock(forked->mutex);
  forked->heaps.push_back({&runtime});
}

ForkRegistration::~ForkRegistration() {
  const std::scoped_lock lock(forked->mutex);
  std::erase_if(forked->heaps,
                [this](const ForkedHeap& heap) { return heap.runtime == &runtime_; });
}

}  // namespace weir::detail
