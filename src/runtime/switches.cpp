#include "src/runtime/switches.h"

#include <cxxabi.h>

#include <atomic>
#include <utility>

#include "src/code/resume.h"
#include "src/code/thread_words.h"
#include "src/runtime/runtime.h"
#include "weir/detail/message.h"
#include "weir/heap.h"
#include "weir/stack.h"

namespace weir {
namespace detail {
namespace {

// Room for the words of prepare_stack, and for the first few frames.
constexpr std::uint64_t kMinEntryStackBytes = 4 * kKiB;

SwitchKey new_key() {
  static std::atomic<std::uint64_t> next{static_cast<std::uint64_t>(SwitchKey::kFirst)};
  return SwitchKey{next.fetch_add(1, std::memory_order_relaxed)};
}

Thread thread_of(ThreadBlock* block) { return Thread(Address::of(block)); }

ThreadRecord& running_user_of(const Mutator& mutator, const StackRecord& stack,
                              const char* function) {
  ThreadRecord& thread = ThreadRecord::of(mutator.thread());
  thread.require_running();
  if (stack.heap != &mutator.heap())
    refuse(function, ": the stack of \"", stack.name(), "\" belongs to another heap");
  if (!stack.object && &stack != &thread.own_stack)
    refuse(function, ": the stack of \"", stack.name(), "\" is another thread's own");
  return thread;
}

// The last step that can fail.
void move_to_thread(StackRecord& stack, ThreadRecord& thread) {
  const std::optional<std::string> obstacle =
      stack.scopes().is_handling_exhaustion
          ? "it is inside on_exhaustion"
          : move_frames(*stack.code, stack.frames(), thread_of(stack.block().thread), thread);
  if (obstacle)
    refuse("switch_to: the stack of \"", stack.name(), "\" cannot change its thread: ", *obstacle);
  stack.block().thread = &thread;
}

// ---- transfer

[[noreturn, gnu::noinline]] void refuse_transfer(const StackRecord& next) {
  refuse("transfer: the stack of \"", next.name(), "\" ",
         next.is_running() ? "is running"
                           : "has no entry, has ended, or was not suspended by a transfer");
}

// Tells Weir of the switch, and gives the sp at which `next` goes on.
[[gnu::always_inline]] inline Address announce_transfer(ThreadBlock& thread, StackBlock& next) {
  if (!next.saved_sp) refuse_transfer(StackRecord::of(next));
  StackRecord& last = StackRecord::of(*thread.stack);
  switch_blocks(thread, next);
  // Or the end of one stack's `catch` would destroy the exception of another.
  Exceptions& current = *static_cast<ThreadRecord&>(thread).exceptions;
  last.exceptions = std::exchange(current, StackRecord::of(next).exceptions);
  return std::exchange(next.saved_sp, {});
}

std::uint64_t plain_transfer(Thread thread, StackBlock* next, std::uint64_t word) {
  ThreadBlock& block = *thread.address().as<ThreadBlock>();
  StackBlock& last = *block.stack;
  return weir_swap_stacks(&last.saved_sp, announce_transfer(block, *next), word);
}

std::uint64_t sanitized_transfer(Thread thread, StackBlock* next, std::uint64_t word) {
  ThreadRecord& self = ThreadRecord::of(thread);
  StackRecord& last = self.current_stack();
  Address* const saved_sp = &last.block().saved_sp;
  const Address next_sp = announce_transfer(self, *next);
  last.sanitized.leave_for(StackRecord::of(*next).sanitized, false);
  const std::uint64_t result = weir_swap_stacks(saved_sp, next_sp, word);
  last.sanitized.arrive();
  return result;
}

// The first frame of a stack that has an entry.
void run_entry(void* context, std::uint64_t word) noexcept {
  StackRecord& stack = *static_cast<StackRecord*>(context);
  stack.sanitized.arrive();
  const Stack::Exit exit = stack.entry(stack.mutator(), word);
  stack.entry = nullptr;
  const Address next_sp = announce_transfer(*stack.block().thread, exit.next.block());
  if (stack.native) stack.native->clear();
  const std::uint64_t last_word = exit.word;
  stack.sanitized.leave_for(StackRecord::of(exit.next).sanitized, true);
  weir_swap_stacks(&stack.ended_sp, next_sp, last_word);
}

}  // namespace

decltype(StackBlock::transfer) transfer_entry() {
  return SanitizedStack::is_needed() ? sanitized_transfer : plain_transfer;
}

// ---- The slow path of a switch

void prepare_switch(ThreadBlock& block, StackBlock& next_block) {
  ThreadRecord& thread = ThreadRecord::of(thread_of(&block));
  thread.require_running();
  StackRecord& last = thread.current_stack();
  StackRecord& next = StackRecord::of(next_block);
  Runtime& runtime = last.heap->runtime();
  running_user_of(*thread.mutator, next, "switch_to");
  runtime.safepoints.forbid_in_pause(thread, "switched stacks");
  if (next.is_running()) refuse("switch_to: the stack of \"", next.name(), "\" is running");

  thread.has_switched = true;
  thread.exceptions = reinterpret_cast<Exceptions*>(abi::__cxa_get_globals());
  thread.prepare_to_stop("switch stacks");
  Stacks& stacks = runtime.weak_tables.stacks;
  stacks.touch(thread, last);
  stacks.touch(thread, next);
  if (next_block.thread != &block) move_to_thread(next, thread);

  if (last.native && last.object) {
    const std::scoped_lock guard(runtime.lock);
    stacks.note_capture(*last.native);
  }
  if (next.native) next.native->clear();

  // These two options have something to do at every switch.
  if (last.native || last.is_verified) {
    last.block().key = SwitchKey::kCold;
    return;
  }
  if (thread.switch_key == SwitchKey::kNone) thread.switch_key = new_key();
  last.block().key = thread.switch_key;
}

}  // namespace detail

using detail::StackRecord;
using detail::ThreadRecord;

// ---- Stack

Stack& Stack::own(const Mutator& mutator) { return ThreadRecord::of(mutator.thread()).own_stack; }

const std::string& Stack::name() const { return StackRecord::of(*this).options.name; }

Mutator& Stack::mutator() const {
  if (!is_running()) detail::refuse("mutator: the stack of \"", name(), "\" is suspended");
  return Mutator::of(detail::thread_of(block_.thread));
}

void Stack::touch(Mutator& mutator) {
  StackRecord& stack = StackRecord::of(*this);
  ThreadRecord& thread = detail::running_user_of(mutator, stack, "touch");
  if (is_running() && block_.thread != &thread)
    detail::refuse("the stack of \"", name(), "\" is running on another thread");
  mutator.heap().runtime().weak_tables.stacks.touch(thread, stack);
}

void Stack::restart(Mutator& mutator, Entry entry) {
  StackRecord& stack = StackRecord::of(*this);
  detail::running_user_of(mutator, stack, "restart");
  if (!stack.object || is_running())
    detail::refuse("restart: the stack of \"", name(), "\" is running, or is a thread's own");
  if (entry && stack.memory().size_bytes() < detail::kMinEntryStackBytes)
    detail::refuse("restart: an entry needs StackOptions::memory, of at least 4 KiB");

  touch(mutator);  // for the slots of its trace callback, which stay
  stack.clear();
  stack.entry = std::move(entry);
  if (!stack.entry) return;
  stack.sanitized.begin(stack.memory());
  block_.saved_sp = detail::prepare_stack(stack.memory().end, detail::run_entry, &stack);
}

// ---- UnwindMark

void UnwindMark::unwind() const {
  StackRecord& stack = StackRecord::of(*stack_);
  if (!stack.is_running()) {
    detail::refuse("unwind: the stack of \"", stack.name(),
                   "\" is suspended; call switch_to before a longjmp to another stack");
  }
  ThreadRecord& thread = ThreadRecord::of(detail::thread_of(stack_->thread));
  thread.require_running();
  thread.frame_link = frame_link_;
  stack_->saved_sp = {};  // in case the jump came from another stack
  // Under call_leaf the mark does not say where the frames end, so their redirects stay for now.
  const Address end_of_newer = frame_link_ == nullptr         ? detail::Span::everything().end
                               : is_entry_record(frame_link_) ? Address()
                                                              : frame_link_->sp;
  stack.unwind_to(scopes_, end_of_newer);
  if (scopes_.no_collect_depth != 0) thread.switch_key = detail::SwitchKey::kNone;
}

}  // namespace weir
