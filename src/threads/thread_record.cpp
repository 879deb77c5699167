#include "src/threads/thread_record.h"

#include "weir/detail/message.h"

namespace weir::detail {
namespace {

[[noreturn]] void fail_on_other_stack(const ThreadRecord& thread) {
  fatal("\"", thread.name, "\" reached a safepoint on another stack than that of \"",
        thread.current_stack().name(),
        "\": call weir::switch_to just before each switch of stacks");
}

}  // namespace

void ThreadRecord::fail_not_running() const {
  if (is_lost)
    fatal("the Mutator of \"", name, "\" was used in a forked child, which lacks that thread");
  if (state == ThreadState::kDetached) {
    fatal("\"", name, "\" used the heap after it detached; a Thread outlived its Mutator");
  }
  if (state == ThreadState::kParked) {
    fatal("\"", name, "\" used the heap while it was parked; unpark it first");
  }
  fatal("the Mutator of \"", name, "\" was used by another thread; each thread needs its own");
}

// Not inline, since a stack that moves must not keep the address of a thread's variable.
[[gnu::noinline]] ThreadRecord*& ThreadRecord::first_of_caller() {
  thread_local ThreadRecord* first = nullptr;
  return first;
}

void ThreadRecord::prepare_to_stop(std::string_view deed) {
  if (scopes().no_collect_depth != 0)
    refuse("\"", name, "\" cannot ", deed, " inside a NoCollectScope");
  check_place(Address::of(__builtin_frame_address(0)));
  StackRecord& running = current_stack();
  if (running.native && !running.native->capture(running.frames())) fail_on_other_stack(*this);
}

// A thread that has never told of a switch may use other stacks unseen, if their scopes nest.
void ThreadRecord::check_place(Address sp) {
  const StackRecord& running = current_stack();
  const bool has_record_below =
      frame_link != nullptr && !is_entry_record(frame_link) && Address::of(frame_link) < sp;
  Span bounds = running.memory();
  if (&running == &own_stack && running.is_verified && (has_switched || has_record_below)) {
    // The main thread's stack may have grown.
    if (!system_bounds.contains(sp)) system_bounds = system_stack();
    if (system_bounds.contains(sp_at_attach)) bounds = system_bounds;
  }
  if (bounds.is_empty()) return;
  if (has_switched && !bounds.contains(sp)) fail_on_other_stack(*this);
  if (has_record_below && bounds.contains(sp) && bounds.contains(Address::of(frame_link))) {
    fatal("\"", name, "\" has emitted frames below its stack pointer: ", kFramesLeftBehind);
  }
}

}  // namespace weir::detail
