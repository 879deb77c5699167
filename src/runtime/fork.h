// Carries the process's heaps across fork().
#pragma once

namespace weir::detail {

class Runtime;

// A fork is no safepoint, and waits for no mutator: the caller's references stay valid, and a
// thread that blocks without parking delays nothing. It takes the heap's locks, so it waits for a
// pause that is under way, and for one step of the marking thread, but for 5 seconds at most. The
// child detaches the other threads.
class ForkRegistration {
 public:
  explicit ForkRegistration(Runtime& runtime);
  ForkRegistration(const ForkRegistration&) = delete;
  ForkRegistration& operator=(const ForkRegistration&) = delete;
  ~ForkRegistration();

 private:
  Runtime& runtime_;
};

}  // namespace weir::detail
