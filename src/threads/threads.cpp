#include "src/threads/threads.h"

#include <utility>

#include "weir/detail/message.h"

namespace weir::detail {
namespace {

// The records of this many detached threads are kept.
constexpr std::size_t kMaxDetached = 1024;

// Empties a queue, and gives its entries. They stay valid until the next push.
std::span<const std::uint64_t> take_entries(const std::uint64_t* buffer, std::uint64_t& index) {
  const std::uint64_t first = std::exchange(index, ThreadRecord::kEmptyQueueIndex) / kWordBytes;
  return {buffer + first, buffer + ThreadRecord::kQueueEntries};
}

// Sends whatever still runs with this Thread to a slow path, which reports it.
void close(ThreadRecord& thread) {
  thread.mutator = nullptr;
  thread.tlab_end = {};
  thread.satb_active = 1;
  thread.satb_index = thread.card_queue_index = 0;
  thread.queue_memory = std::vector<std::uint64_t>();
  thread.switch_key = SwitchKey::kNone;
  thread.own_stack.handles.free_chunks();
  thread.own_stack.native.reset();
  thread.own_stack.scopes().handle_top = thread.own_stack.scopes().handle_end = nullptr;
  thread.own_stack.is_verified = false;
}

// In a forked child. What a running thread had may have been in the middle of growing, and could
// not be freed safely. What it captured may hold roots, whose pool ends first.
void lose_contents(StackRecord& stack, bool was_changing) {
  std::construct_at(&stack.redirects);
  std::construct_at(&stack.running_interrupts);
  stack.scopes() = {};
  stack.block().frame_link = nullptr;
  if (!was_changing) return;
  std::construct_at(&stack.handles, ThreadRecord::kFirstHandleCells);
  if (stack.native) stack.native->lose_places();
}

// The stack that a lost thread ran is left suspended, and empty.
void lose_stacks(ThreadRecord& thread, bool was_running) {
  StackRecord& running = thread.current_stack();
  lose_contents(running, was_running);
  if (&running == &thread.own_stack) return;
  std::construct_at(&running.options.trace);
  running.block().key = SwitchKey::kCold;
  lose_contents(thread.own_stack, was_running);
  thread.stack = &thread.own_stack.block();
}

// The end of the whole objects at the start of `span`. What follows may be any old bytes.
Address end_of_whole_objects(Span span, const ObjectModel& model, std::uint32_t type_id_limit) {
  while (!span.is_empty()) {
    const Ref object(span.begin);
    const Header header = Header::of(object);
    if (header.type_id() == 0 || header.type_id() >= type_id_limit || header.is_reached()) break;
    const std::uint64_t size_bytes = model.size(object);
    if (size_bytes == 0 || size_bytes > span.size_bytes()) break;
    span.begin += size_bytes;
  }
  return span.begin;
}

}  // namespace

ThreadRecord& Threads::attach(std::string name, Mutator* mutator) {
  Safepoints::ThreadList newcomer;
  ThreadRecord& thread = newcomer.emplace_back();
  thread.id = std::this_thread::get_id();
  thread.state = ThreadState::kParked;
  thread.poll.store(1, std::memory_order_relaxed);
  thread.mutator = mutator;
  thread.sp_at_attach = Address::of(__builtin_frame_address(0));

  thread.queue_memory.resize(2 * ThreadRecord::kQueueEntries);
  thread.satb_buffer = thread.queue_memory.data();
  thread.card_queue_buffer = thread.satb_buffer + ThreadRecord::kQueueEntries;
  thread.satb_index = thread.card_queue_index = ThreadRecord::kEmptyQueueIndex;

  const std::scoped_lock guard(lock_);
  const std::uint64_t number = attach_count_ + 1;
  thread.hash_state = number << 32;
  thread.name = name.empty() ? concat("thread ", number) : std::move(name);
  thread.own_stack.options.name = thread.name;
  thread.satb_active = sink_ != nullptr ? 1 : 0;
  safepoints_.enroll(newcomer);
  thread.next_of_caller = std::exchange(ThreadRecord::first_of_caller(), &thread);
  attach_count_ = number;
  return thread;
}

void Threads::detach(ThreadRecord& thread) {
  if (thread.is_lost) return;
  if (thread.state == ThreadState::kParked) safepoints_.unpark(thread);
  thread.require_running();
  safepoints_.forbid_in_pause(thread, "detached");
  if (&thread.current_stack() != &thread.own_stack) {
    fatal("\"", thread.name, "\" detached while it ran the stack of \"",
          thread.current_stack().name(), "\"; switch back to its own first");
  }
  // While the thread can still destroy what they hold.
  safepoints_.take_all_interrupts(thread).clear();
  thread.own_stack.redirects.clear();
  thread.own_stack.running_interrupts.clear();
  ThreadRecord** link = &ThreadRecord::first_of_caller();
  while (*link != &thread) link = &(*link)->next_of_caller;
  *link = thread.next_of_caller;

  const std::scoped_lock guard(lock_);
  allocator_.retire_tlab(thread);
  flush_card_queue(thread);
  flush_satb_queue(thread);
  safepoints_.withdraw(thread, detached_);

  close(thread);
  if (detached_.size() > kMaxDetached) detached_.pop_front();
}

// ---- fork

void Threads::lose_others() {
  is_in_forked_child_ = true;
  safepoints_.withdraw_others(lost_, [this](ThreadRecord& thread, bool was_running) {
    thread.is_lost = true;
    // Never destroyed, like all else of that thread: they may hold roots, whose pool ends first.
    std::construct_at(&thread.interrupts);
    lose_stacks(thread, was_running);
    if (was_running && thread.mutator != nullptr) {
      needs_repair_ = true;
    } else {
      allocator_.retire_tlab(thread);
      flush_card_queue(thread);
      flush_satb_queue(thread);
    }
    close(thread);
  });
}

// Only a thread's newest object can be unfinished, and nothing refers to that one yet.
bool Threads::repair_lost(Pause& /*pause*/, const ObjectModel& model, std::uint32_t type_id_limit) {
  if (!needs_repair_.exchange(false)) return false;
  for (ThreadRecord& thread : lost_) {
    thread.tlab_top =
        end_of_whole_objects({thread.tlab.begin, thread.tlab_top}, model, type_id_limit);
    const Span outside = std::exchange(thread.uninitialised, {});
    if (!thread.tlab.contains(outside.begin)) write_filler(outside);
    allocator_.retire_tlab(thread);
  }
  return true;
}

// ---- Barrier queues

void Threads::flush_card_queue(ThreadRecord& thread) {
  for (const std::uint64_t card : take_entries(thread.card_queue_buffer, thread.card_queue_index)) {
    cards_.enqueue(Address(card));
  }
}

void Threads::flush_satb_queue(ThreadRecord& thread) {
  const auto entries = take_entries(thread.satb_buffer, thread.satb_index);
  if (!entries.empty() && sink_ != nullptr) sink_->take_in(entries);
}

void Threads::start_logging(Pause& pause, SatbSink& sink) {
  sink_ = &sink;
  for (ThreadRecord& thread : pause.threads()) thread.satb_active = 1;
}

void Threads::stop_logging(Pause& pause) {
  sink_ = nullptr;
  for (ThreadRecord& thread : pause.threads()) thread.satb_active = 0;
}

// ---- Pauses

void Threads::make_walkable(Pause& pause) {
  for (ThreadRecord& thread : pause.threads()) {
    thread.make_tlab_walkable();
    flush_card_queue(thread);
    flush_satb_queue(thread);
  }
}

void Threads::retire_tlabs(Pause& pause) {
  for (ThreadRecord& thread : pause.threads()) allocator_.retire_tlab(thread);
  make_walkable(pause);
}

void Threads::check(Pause& pause) const {
  safepoints_.check();
  for (const ThreadRecord& thread : pause.threads()) {
    WEIR_CHECK(thread.tlab.begin <= thread.tlab_top && thread.tlab_top <= thread.tlab.end,
               "a thread allocates within its buffer");
    WEIR_CHECK(
        std::max(thread.satb_index, thread.card_queue_index) <= ThreadRecord::kEmptyQueueIndex,
        "a thread's queues stay within their buffers");
  }
}

}  // namespace weir::detail
