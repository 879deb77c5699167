// All that the heap knows of a thread.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "src/space/tlab.h"
#include "src/threads/stack_record.h"

namespace weir::detail {

// The thread itself uses its record while it runs, and a pause while it does not.
struct ThreadRecord : TlabOwner {
  static constexpr std::uint64_t kQueueEntries = 512;
  static constexpr std::uint64_t kEmptyQueueIndex = kQueueEntries * kWordBytes;
  static constexpr std::size_t kFirstHandleCells = 256;

  ThreadRecord() {
    stack = &own_stack.block();
    stack->thread = this;
  }

  // The calling thread has one record for each heap, linked by `next_of_caller`.
  static ThreadRecord*& first_of_caller();

  static ThreadRecord& of(Thread thread) {
    return static_cast<ThreadRecord&>(*thread.address().as<ThreadBlock>());
  }
  Thread thread() { return Thread(Address::of(static_cast<ThreadBlock*>(this))); }
  StackRecord& current_stack() const { return StackRecord::of(*stack); }
  Scopes& scopes() const { return stack->scopes; }

  // Whether the caller is this thread, attached and not parked.
  bool is_running_caller() const {
    return state == ThreadState::kRunning && id == std::this_thread::get_id();
  }
  // Aborts unless it is, and names the misuse.
  void require_running() const {
    if (!is_running_caller()) fail_not_running();
  }
  [[noreturn]] void fail_not_running() const;
  // On this thread, before it stops for a pause, parks, pauses, or takes the slow path of a switch.
  // Throws an Error, which says that it cannot `deed`, inside a NoCollectScope.
  void prepare_to_stop(std::string_view deed);

  std::string name;
  std::thread::id id;

  std::vector<std::uint64_t> queue_memory;
  StackRecord own_stack{kFirstHandleCells};
  bool has_switched = false;
  Exceptions* exceptions = nullptr;  // the C++ runtime's, from the first switch
  Address sp_at_attach;
  Span system_bounds;  // under HeapOptions::verify, once they are needed
  ThreadRecord* next_of_caller = nullptr;
  std::uint64_t hash_state = 0;
  std::uint64_t allocation_count = 0;  // under StressOptions::collect_every
  bool is_lost = false;                // in a forked child, which does not have the thread

  // These three belong to Safepoints.
  Interrupts interrupts;    // while there are any, the poll word stays set
  bool is_counted = false;  // a pause has to wait for it
  bool is_waiting = false;  // for the end of a pause

 private:
  void check_place(Address sp);
};

}  // namespace weir::detail
