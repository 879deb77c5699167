// All that the heap knows of a thread.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "src/space/tlab.h"
#include "src/threads/handle_stack.h"
#include "src/threads/native_stack.h"

namespace weir {
class Mutator;
}

namespace weir::detail {

// The thread itself uses its record while it runs, and a pause while it does not.
struct ThreadRecord : TlabOwner {
  static constexpr std::uint64_t kQueueEntries = 512;
  static constexpr std::uint64_t kEmptyQueueIndex = kQueueEntries * kWordBytes;

  static ThreadRecord& of(Thread thread) {
    return static_cast<ThreadRecord&>(*thread.address().as<ThreadBlock>());
  }
  Thread thread() { return Thread(Address::of(static_cast<ThreadBlock*>(this))); }

  // Whether the caller is this thread, attached and not parked.
  bool is_running_caller() const {
    return state == ThreadState::kRunning && id == std::this_thread::get_id();
  }
  // Aborts unless it is, and names the misuse.
  void require_running() const {
    if (!is_running_caller()) fail_not_running();
  }
  [[noreturn]] void fail_not_running() const;
  // On this thread, before it stops for a pause, parks, or pauses. Throws an Error, which says
  // that it cannot `deed`, inside a NoCollectScope.
  void prepare_to_stop(std::string_view deed);

  Mutator* mutator = nullptr;  // null for the marking thread
  std::string name;
  std::thread::id id;

  std::vector<std::uint64_t> queue_memory;
  HandleStack handles;
  std::unique_ptr<NativeStack> native_stack;  // under HeapOptions::conservative_stacks
  std::uint32_t no_collect_depth = 0;
  std::uint64_t hash_state = 0;
  std::uint64_t allocation_count = 0;  // under StressOptions::collect_every
  bool is_handling_exhaustion = false;
  bool is_lost = false;  // in a forked child, which does not have the thread

  // These three belong to Safepoints.
  using Interrupts = std::list<std::function<void(Mutator&)>>;
  Interrupts interrupts;    // while there are any, the poll word stays set
  bool is_counted = false;  // a pause has to wait for it
  bool is_waiting = false;  // for the end of a pause
};

}  // namespace weir::detail
