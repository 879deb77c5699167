#include "src/heap/threads.h"

#include <algorithm>

#include "weir/detail/message.h"

namespace weir::detail {
namespace {

constexpr std::uint64_t kMaxHandles = 1 << 24;
// The records of this many detached threads are kept.
constexpr std::size_t kMaxDetached = 1024;

}  // namespace

void ThreadRecord::fail_not_running() const {
  if (state == ThreadState::kDetached) {
    fatal("\"", name, "\" used the heap after it detached; a Thread outlived its Mutator");
  }
  if (state == ThreadState::kParked) {
    fatal("\"", name, "\" used the heap while it was parked; unpark it first");
  }
  fatal("the Mutator of \"", name, "\" was used by another thread; each thread needs its own");
}

// ---- A thread's own steps

ThreadRecord& Threads::attach(std::string name, Mutator* mutator) {
  auto thread = std::make_unique<ThreadRecord>();
  thread->runtime = &runtime_;
  thread->id = std::this_thread::get_id();
  thread->state = ThreadState::kParked;
  thread->mutator = mutator;
  // The marking thread needs no handles, and would have nobody to tell that they were refused.
  if (mutator != nullptr) {
    thread->handles = Mapping::anywhere(kMaxHandles * sizeof(Value), "a thread's handles");
    thread->handle_top = thread->handles.begin().as<Value>();
    thread->handle_end = thread->handle_top + kMaxHandles;
  }
  thread->queue_memory.resize(2 * ThreadRecord::kQueueEntries);
  thread->satb_buffer = thread->queue_memory.data();
  thread->card_queue_buffer = thread->satb_buffer + ThreadRecord::kQueueEntries;
  thread->satb_index = thread->card_queue_index = ThreadRecord::kEmptyQueueIndex;

  const std::scoped_lock heap_lock(heap_lock_);
  const Lock lock(mutex_);
  if (const ThreadRecord* twin = find_caller()) {
    refuse("this thread is already attached to the heap, as \"", twin->name, "\"");
  }
  if (is_stopper()) refuse("a thread cannot attach while it has the heap paused");
  thread->hash_state = ++attach_count_ << 32;
  thread->name = name.empty() ? concat("thread ", attach_count_) : std::move(name);
  return *attached_.emplace_back(std::move(thread));
}

void Threads::detach(ThreadRecord& thread) {
  forbid_in_pause(thread, "detached");
  const std::scoped_lock heap_lock(heap_lock_);
  const Lock lock(mutex_);
  uncount(thread);

  // Send whatever still runs with this Thread to a slow path, which reports it.
  thread.state = ThreadState::kDetached;
  thread.mutator = nullptr;
  thread.poll.store(1, std::memory_order_relaxed);
  thread.tlab_top = thread.tlab_end = {};
  thread.satb_active = 1;
  thread.satb_index = thread.card_queue_index = 0;
  thread.queue_memory = std::vector<std::uint64_t>();
  thread.handles = {};

  const auto place = std::ranges::find(attached_, &thread, &std::unique_ptr<ThreadRecord>::get);
  detached_.push_back(std::move(*place));
  attached_.erase(place);
  if (detached_.size() > kMaxDetached) detached_.pop_front();
}

void Threads::park(ThreadRecord& thread) {
  thread.check_running();
  forbid_in_pause(thread, "parked");
  const Lock lock(mutex_);
  thread.state = ThreadState::kParked;
  thread.poll.store(1, std::memory_order_relaxed);
  thread.tlab_end = {};
  uncount(thread);
}

void Threads::unpark(ThreadRecord& thread) {
  if (thread.state != ThreadState::kParked) {
    fatal("\"", thread.name, "\" was unparked, but was not parked");
  }
  forbid_in_pause(thread, "unparked");
  Lock lock(mutex_);
  if (is_stop_wanted()) {
    wait_until_released(lock, thread);
  } else {
    count(thread);
  }
  thread.state = ThreadState::kRunning;
  thread.poll.store(is_stop_wanted() ? 1 : 0, std::memory_order_relaxed);
  thread.show_tlab();
}

void Threads::wait_out_pause(ThreadRecord& thread) {
  if (is_stopper()) return;
  Lock lock(mutex_);
  if (!is_stop_wanted()) return;
  uncount(thread);
  wait_until_released(lock, thread);
}

void Threads::count(ThreadRecord& thread) {
  thread.is_counted = true;
  ++running_;
}

void Threads::uncount(ThreadRecord& thread) {
  thread.is_counted = false;
  if (--running_ == 0) all_stopped_.notify_one();
}

void Threads::wait_until_released(Lock& lock, ThreadRecord& thread) {
  thread.is_waiting = true;
  resumed_.wait(lock, [&] { return !thread.is_waiting; });
}

// ---- Stopping the others

ThreadRecord* Threads::find_caller() const {
  const std::thread::id caller = std::this_thread::get_id();
  for (const auto& thread : attached_) {
    if (thread->id == caller) return thread.get();
  }
  return nullptr;
}

void Threads::forbid_in_pause(const ThreadRecord& thread, std::string_view deed) const {
  if (is_stopper())
    fatal("\"", thread.name, "\" ", deed, " inside a callback that runs in a pause");
}

void Threads::stop_world() {
  if (is_stopper()) {
    // Even at its end, a collection may have a block that is still waiting for its header.
    if (is_collecting_) fatal("the heap was paused again inside a callback of a collection");
    ++stop_depth_;
    return;
  }
  Lock lock(mutex_);
  ThreadRecord* const caller = find_caller();
  take_turn(lock, caller != nullptr && caller->is_counted ? caller : nullptr);
}

void Threads::begin_collecting() {
  if (stop_depth_ > 1) fatal("the heap was collected inside a callback of a heap walk or a dump");
  is_collecting_ = true;
}

bool Threads::try_stop_world(ThreadRecord& thread) {
  Lock lock(mutex_);
  if (is_stop_wanted()) {
    uncount(thread);
    wait_until_released(lock, thread);
    return false;
  }
  take_turn(lock, &thread);
  return true;
}

void Threads::take_turn(Lock& lock, ThreadRecord* caller) {
  if (caller != nullptr) {
    uncount(*caller);
    // Send an allocation in a callback to the slow path, which reports it.
    caller->tlab_end = {};
  }
  const std::uint64_t ticket = next_ticket_++;
  resumed_.wait(lock, [&] { return serving_ == ticket; });
  for (const auto& thread : attached_) thread->poll.store(1, std::memory_order_relaxed);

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
}

void Threads::resume_world() {
  if (--stop_depth_ != 0) return;
  heap_lock_.unlock();
  {
    const Lock lock(mutex_);
    stopper_ = std::thread::id();
    ++serving_;
    is_collecting_ = false;
    if (stopper_record_ != nullptr) {
      count(*stopper_record_);
      stopper_record_->show_tlab();
    }
    for (const auto& thread : attached_) {
      if (std::exchange(thread->is_waiting, false)) count(*thread);
      if (thread->state == ThreadState::kRunning) thread->poll.store(0, std::memory_order_relaxed);
    }
  }
  resumed_.notify_all();
}

void Threads::fail_to_stop() const {
  std::string late;
  for (const auto& thread : attached_) {
    if (thread->is_counted) late += concat(late.empty() ? "\"" : ", \"", thread->name, "\"");
  }
  fatal(late, " did not reach a safepoint within ", timeout_.count(),
        " ms; a loop lacks a poll, or the thread blocks without being parked");
}

}  // namespace weir::detail
