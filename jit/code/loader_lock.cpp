#include "jit/code/loader_lock.h"

#include <pthread.h>

namespace weir::detail {
namespace {

constinit std::mutex loader_mutex;

// fork() runs the oldest handler last. A heap's handler, or the embedder's, may wait for a thread
// that is loading code, so this one is registered before the program's constructors run.
[[gnu::constructor(101)]] void hold_loader_lock_across_forks() {
  const auto unlock = [] { loader_mutex.unlock(); };
  pthread_atfork([] { loader_mutex.lock(); }, unlock, unlock);
}

}  // namespace

std::unique_lock<std::mutex> lock_loader() { return std::unique_lock(loader_mutex); }

}  // namespace weir::detail
