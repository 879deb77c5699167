#include "src/threads/thread_record.h"

#include "weir/detail/message.h"

namespace weir::detail {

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

void ThreadRecord::prepare_to_stop(std::string_view deed) {
  if (no_collect_depth != 0) refuse("\"", name, "\" cannot ", deed, " inside a NoCollectScope");
  if (native_stack && !native_stack->capture(frame_link)) {
    fatal("\"", name,
          "\" reached a safepoint on another stack than its own; conservative_stacks does not "
          "follow a switch of stacks");
  }
}

}  // namespace weir::detail
