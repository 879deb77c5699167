#include "src/base/service_thread.h"

#include <csignal>

#include "src/base/cores.h"

namespace weir::detail {
namespace {

thread_local bool is_service_thread = false;

// Those that report a fault of the thread itself stay open, for the host's crash handler.
sigset_t asynchronous_signals() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT}) {
    sigdelset(&signals, fault);
  }
  return signals;
}

}  // namespace

// A thread inherits its signal mask, so there is no moment at which it could take a signal.
bool ServiceThread::start() {
  const sigset_t blocked = asynchronous_signals();
  sigset_t before;
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  pthread_t handle{};
  const bool has_thread = pthread_create(&handle, nullptr, run, this) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (!has_thread) return false;

  // If the system refuses this, the thread works all the same.
  const cpu_set_t cores = process_cores();
  pthread_setaffinity_np(handle, sizeof cores, &cores);
  handle_ = handle;
  return true;
}

void* ServiceThread::run(void* self) {
  const auto& thread = *static_cast<const ServiceThread*>(self);
  is_service_thread = true;
  pthread_setname_np(pthread_self(), thread.name_);
  thread.serve_(thread.owner_);
  return nullptr;
}

void ServiceThread::join() {
  if (handle_) pthread_join(*handle_, nullptr);
  forget();
}

bool ServiceThread::is_caller() { return is_service_thread; }

}  // namespace weir::detail
