#include "src/threads/safepoints.h"

#include <algorithm>

#include "src/base/machine.h"
#include "weir/detail/message.h"

namespace weir::detail {

// ---- A thread's own steps

void Safepoints::enroll(ThreadList& newcomer) {
  const Lock lock(mutex_);
  if (const ThreadRecord* twin = find_caller()) {
    refuse("this thread is already attached to the heap, as \"", twin->name, "\"");
  }
  if (is_stopper()) refuse("a thread cannot attach while it has the heap paused");
  threads_.splice(threads().end(), newcomer);
}

void Safepoints::withdraw(ThreadRecord& thread, ThreadList& leavers) {
  const Lock lock(mutex_);
  uncount(thread);
  thread.state = ThreadState::kDetached;
  thread.poll.store(1, std::memory_order_relaxed);
  const auto is_it = [&](const ThreadRecord& other) { return &other == &thread; };
  leavers.splice(leavers.end(), threads_, std::ranges::find_if(threads(), is_it));
}

void Safepoints::withdraw_others(ThreadList& leavers,
                                 FunctionRef<void(ThreadRecord&, bool)> leave) {
  // The old ones count waiters that will never wake.
  std::construct_at(&all_stopped_);
  std::construct_at(&resumed_);
  next_ticket_ = serving_;
  stopper_ = std::thread::id();

  for (auto next = threads().begin(); next != threads_.end();) {
    const auto place = next++;
    ThreadRecord& thread = *place;
    if (thread.id == std::this_thread::get_id()) continue;
    const bool was_running = thread.is_counted;
    if (was_running) uncount(thread);
    thread.state = ThreadState::kDetached;
    thread.poll.store(1, std::memory_order_relaxed);
    leavers.splice(leavers.end(), threads_, place);
    leave(thread, was_running);
  }
  ThreadRecord* const caller = find_caller();
  if (caller != nullptr && caller->is_counted) set_poll(*caller, false);
}

ThreadRecord* Safepoints::running_caller() {
  const Lock lock(mutex_);
  ThreadRecord* const caller = find_caller();
  return caller != nullptr && caller->is_running_caller() ? caller : nullptr;
}

void Safepoints::park(ThreadRecord& thread) {
  thread.require_running();
  forbid_in_pause(thread, "parked");
  thread.prepare_to_stop("park");
  const Lock lock(mutex_);
  thread.state = ThreadState::kParked;
  thread.poll.store(1, std::memory_order_relaxed);
  thread.tlab_end = {};
  thread.switch_key = SwitchKey::kNone;
  uncount(thread);
}

void Safepoints::unpark(ThreadRecord& thread) {
  if (thread.state != ThreadState::kParked) {
    fatal("\"", thread.name, "\" was unparked, but was not parked");
  }
  forbid_in_pause(thread, "unparked");
  heap_lock_.require_usable();
  Lock lock(mutex_);
  if (is_stop_wanted()) {
    wait_until_released(lock, thread);
  } else {
    count(thread);
  }
  thread.state = ThreadState::kRunning;
  set_poll(thread, is_stop_wanted());
  thread.show_tlab();
}

void Safepoints::wait_out_pause(ThreadRecord& thread) {
  heap_lock_.require_usable();
  if (is_stopper() || thread.scopes().no_collect_depth != 0) return;
  thread.prepare_to_stop("stop");
  Lock lock(mutex_);
  if (!is_stop_wanted()) return;
  uncount(thread);
  wait_until_released(lock, thread);
}

void Safepoints::stand_aside(ThreadRecord& thread) {
  constexpr std::uint64_t kMostPausesMissed = 8;
  if (thread.poll.load(std::memory_order_relaxed) == 0) return;
  park(thread);
  {
    Lock lock(mutex_);
    const std::uint64_t last = serving_ + kMostPausesMissed;
    resumed_.wait(lock, [&] { return !is_stop_wanted() || serving_ >= last; });
  }
  unpark(thread);
}

void Safepoints::count(ThreadRecord& thread) {
  WEIR_CHECK(!thread.is_counted, "a thread is counted once");
  thread.is_counted = true;
  ++running_;
}

void Safepoints::uncount(ThreadRecord& thread) {
  WEIR_CHECK(thread.is_counted, "only a running thread stops");
  thread.is_counted = false;
  if (--running_ == 0) all_stopped_.notify_one();
}

void Safepoints::wait_until_released(Lock& lock, ThreadRecord& thread) {
  WEIR_CHECK(!heap_lock_.is_held(), "no thread waits for a pause with the lock that it needs");
  thread.is_waiting = true;
  resumed_.wait(lock, [&] { return !thread.is_waiting; });
}

// ---- Interrupts

void Safepoints::set_poll(ThreadRecord& running, bool must_stop) {
  running.poll.store(must_stop || !running.interrupts.empty() ? 1 : 0, std::memory_order_relaxed);
}

void Safepoints::add_interrupts(ThreadRecord& thread, Interrupts& added) {
  const Lock lock(mutex_);
  thread.interrupts.splice(thread.interrupts.end(), added);
  thread.poll.store(1, std::memory_order_relaxed);
}

Interrupts Safepoints::take_interrupt(ThreadRecord& thread) {
  Interrupts oldest;
  if (thread.poll.load(std::memory_order_relaxed) == 0 || is_stopper() ||
      thread.scopes().no_collect_depth != 0)
    return oldest;
  const Lock lock(mutex_);
  if (thread.interrupts.empty()) return oldest;
  oldest.splice(oldest.end(), thread.interrupts, thread.interrupts.begin());
  set_poll(thread, is_stop_wanted());
  return oldest;
}

Interrupts Safepoints::take_all_interrupts(ThreadRecord& thread) {
  const Lock lock(mutex_);
  return std::exchange(thread.interrupts, {});
}

// ---- Stopping the others

ThreadRecord* Safepoints::find_caller() {
  const std::thread::id caller = std::this_thread::get_id();
  for (ThreadRecord& thread : threads_) {
    if (thread.id == caller) return &thread;
  }
  return nullptr;
}

void Safepoints::forbid_in_pause(const ThreadRecord& thread, std::string_view deed) const {
  if (is_stopper())
    fatal("\"", thread.name, "\" ", deed, " inside a callback that runs in a pause");
}

void Safepoints::stop_world() {
  heap_lock_.require_usable();
  if (is_stopper()) {
    // Even at its end, a collection may have a block that is still waiting for its header.
    if (is_collecting_) fatal("the heap was paused again inside a callback of a collection");
    ++stop_depth_;
    return;
  }
  Lock lock(mutex_);
  ThreadRecord* caller = find_caller();
  if (caller != nullptr && !caller->is_counted) caller = nullptr;
  if (caller != nullptr) {
    lock.unlock();
    caller->prepare_to_stop("pause the heap");
    lock.lock();
  }
  take_turn(lock, caller);
}

void Safepoints::begin_collecting() {
  if (stop_depth_ > 1) fatal("the heap was collected inside a callback of a heap walk or a dump");
  is_collecting_ = true;
}

bool Safepoints::try_stop_world(ThreadRecord& thread) {
  thread.prepare_to_stop("pause the heap");
  Lock lock(mutex_);
  if (is_stop_wanted()) {
    uncount(thread);
    wait_until_released(lock, thread);
    return false;
  }
  take_turn(lock, &thread);
  return true;
}

void Safepoints::take_turn(Lock& lock, ThreadRecord* caller) {
  if (caller != nullptr) {
    uncount(*caller);
    // Send an allocation in a callback to the slow path, which reports it.
    caller->tlab_end = {};
  }
  const std::uint64_t ticket = next_ticket_++;
  resumed_.wait(lock, [&] { return serving_ == ticket; });
  for (ThreadRecord& thread : threads_) thread.poll.store(1, std::memory_order_relaxed);

  // Most threads stop within microseconds, and one that has slept may find its core taken.
  if (running_ != 0) {
    lock.unlock();
    spin_until([&] { return running_.load(std::memory_order_relaxed) == 0; });
    lock.lock();
  }
  // Count slices, and not the clock, so that time under a debugger is no timeout.
  constexpr std::chrono::milliseconds kSlice(50);
  for (auto waited = kSlice; !all_stopped_.wait_for(lock, kSlice, [&] { return running_ == 0; });
       waited += kSlice) {
    if (timeout_.count() != 0 && waited >= timeout_) fail_to_stop();
  }
  stopper_ = std::this_thread::get_id();
  stopper_record_ = caller;
  stop_depth_ = 1;
  lock.unlock();
  heap_lock_.lock();
  for (ThreadRecord& thread : threads_) {
    if (thread.switch_key != SwitchKey::kNone) thread.switch_key = SwitchKey::kNone;
  }
}

void Safepoints::resume_world() {
  if (--stop_depth_ != 0) return;
  {
    const Lock lock(mutex_);
    stopper_ = std::thread::id();
    ++serving_;
    is_collecting_ = false;
    if (stopper_record_ != nullptr) {
      count(*stopper_record_);
      stopper_record_->show_tlab();
    }
    for (ThreadRecord& thread : threads_) {
      if (std::exchange(thread.is_waiting, false)) count(thread);
      if (thread.state == ThreadState::kRunning) set_poll(thread, false);
    }
  }
  // Only now, or a fork could find a thread that is neither in its pause nor counted as running.
  heap_lock_.unlock();
  resumed_.notify_all();
}

void Safepoints::check() {
  const Lock lock(mutex_);
  WEIR_CHECK(is_stopper() && running_ == 0, "no thread runs in a pause");
  for (const ThreadRecord& thread : threads()) {
    WEIR_CHECK(!thread.is_counted && thread.poll.load(std::memory_order_relaxed) != 0,
               "a pause has stopped every thread");
  }
}

void Safepoints::fail_to_stop() const {
  std::string late;
  for (const ThreadRecord& thread : threads_) {
    if (thread.is_counted) late += concat(late.empty() ? "\"" : ", \"", thread.name, "\"");
  }
  fatal(late, " did not reach a safepoint within ", timeout_.count(),
        " ms; a loop lacks a poll, or the thread blocks without being parked");
}

}  // namespace weir::detail
