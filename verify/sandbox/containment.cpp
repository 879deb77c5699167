#include "verify/sandbox/containment.h"

#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "weir/error.h"

namespace weir::testing {
namespace {

// The watchdog counts the thread's own CPU time, so a busy machine does not trip it.
constexpr long kTickNanoseconds = 10'000'000;
constexpr int kTicksAllowed = 2;

// A signal handler has no other way to its state.
std::mutex containment_turn;
std::atomic<Containment*> current_containment;
thread_local bool is_contained_thread = false;

auto& program_counter(void* context) {
#if defined(__aarch64__)
  return static_cast<ucontext_t*>(context)->uc_mcontext.pc;
#else
  return static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP];
#endif
}

}  // namespace

Containment::Containment(Machine& machine)
    : turn_(containment_turn), state_(machine.state()), signal_stack_(128 << 10) {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGVTALRM;
  event._sigev_un._tid = gettid();
  if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &watchdog_) != 0) {
    throw Error("the checker cannot create its watchdog timer", Error::Kind::kSystem);
  }
  current_containment = this;
  is_contained_thread = true;

  // The code under test may have wrecked its stack pointer.
  const stack_t stack{.ss_sp = signal_stack_.data(), .ss_size = signal_stack_.size()};
  sigaltstack(&stack, &old_stack_);
  struct sigaction action{};
  action.sa_sigaction = &on_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  sigfillset(&action.sa_mask);
  for (std::size_t i = 0; i < kSignals.size(); ++i) {
    sigaction(kSignals[i], &action, &old_actions_[i]);
  }

  const itimerspec period{{0, kTickNanoseconds}, {0, kTickNanoseconds}};
  timer_settime(watchdog_, 0, &period, nullptr);
}

Containment::~Containment() {
  timer_delete(watchdog_);
  // Ignoring a signal discards it, should a last tick be pending.
  std::signal(SIGVTALRM, SIG_IGN);
  for (std::size_t i = 0; i < kSignals.size(); ++i) {
    sigaction(kSignals[i], &old_actions_[i], nullptr);
  }
  sigaltstack(&old_stack_, nullptr);
  is_contained_thread = false;
  current_containment = nullptr;
}

void Containment::on_signal(int signal, siginfo_t* info, void* context) {
  Containment* const self = current_containment;
  if (self == nullptr) return;
  MachineState& state = self->state_;
  const bool is_in_code = is_contained_thread && state.native_sp && !state.is_in_gate;

  if (signal == SIGVTALRM) {
    if (!is_in_code) return;
    state.ticks = state.ticks + 1;
    if (state.ticks <= kTicksAllowed) return;
  } else if (!is_in_code) {
    // Not ours. The instruction faults again, into the earlier handler.
    const auto index = std::ranges::find(kSignals, signal) - kSignals.begin();
    sigaction(signal, &self->old_actions_[static_cast<std::size_t>(index)], nullptr);
    return;
  }

  auto& pc = program_counter(context);
  state.ending = signal == SIGVTALRM ? Ending::kTimedOut : Ending::kFaulted;
  state.signal = signal;
  state.fault_pc = Address(static_cast<std::uint64_t>(pc));
  state.fault_address = Address::of(info->si_addr);
  pc = static_cast<std::remove_reference_t<decltype(pc)>>(state.abandon.bits());
}

}  // namespace weir::testing
