// Turns a fault or an endless loop in a Machine's code into the end of its run.
#pragma once

#include <array>
#include <csignal>
#include <ctime>
#include <mutex>
#include <vector>

#include "verify/sandbox/machine.h"

namespace weir::testing {

// Takes over the fault signals and SIGVTALRM for its lifetime. A fault anywhere else goes to the
// handler that was there before. Handlers belong to the process, so threads take turns.
class Containment {
 public:
  explicit Containment(Machine& machine);
  Containment(const Containment&) = delete;
  Containment& operator=(const Containment&) = delete;
  ~Containment();

 private:
  static constexpr std::array kSignals{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGVTALRM};

  static void on_signal(int signal, siginfo_t* info, void* context);

  std::unique_lock<std::mutex> turn_;
  MachineState& state_;
  std::vector<char> signal_stack_;
  stack_t old_stack_{};
  std::array<struct sigaction, kSignals.size()> old_actions_{};
  timer_t watchdog_{};
};

}  // namespace weir::testing
