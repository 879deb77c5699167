// A thread of Weir's own, which stays out of its host's way.
#pragma once

#include <pthread.h>

#include <optional>

namespace weir::detail {

// It takes no asynchronous signal, and may run on all of process_cores(), whichever thread starts
// it.
class ServiceThread {
 public:
  ServiceThread() = default;
  ServiceThread(const ServiceThread&) = delete;
  ServiceThread& operator=(const ServiceThread&) = delete;

  // Runs `(owner.*kServe)()`. False if the system refuses. `name` has at most 15 characters.
  template <auto kServe, class Owner>
  [[nodiscard]] bool start(const char* name, Owner& owner) {
    name_ = name;
    owner_ = &owner;
    serve_ = [](void* self) { (static_cast<Owner*>(self)->*kServe)(); };
    return start();
  }
  bool has_started() const { return handle_.has_value(); }
  // Does nothing unless it has started.
  void join();
  // In a forked child, which has no such thread.
  void forget() { handle_.reset(); }

  // Whether the calling thread is one.
  static bool is_caller();

 private:
  bool start();
  static void* run(void* self);

  std::optional<pthread_t> handle_;
  const char* name_ = nullptr;
  void* owner_ = nullptr;
  void (*serve_)(void*) = nullptr;
};

}  // namespace weir::detail
