// Attaches and detaches threads, and takes in what their barriers have queued.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <string>

#include "src/space/allocator.h"
#include "src/threads/pause.h"

namespace weir::detail {

// Where the references go that pre-barriers have logged.
class SatbSink {
 public:
  // Any thread may call it. It never blocks for long, and does no floating-point arithmetic.
  virtual void take_in(std::span<const std::uint64_t> entries) = 0;

 protected:
  ~SatbSink() = default;
};

class Threads {
 public:
  Threads(HeapLock& lock, Safepoints& safepoints, Allocator& allocator, CardTable& cards)
      : lock_(lock), safepoints_(safepoints), allocator_(allocator), cards_(cards) {}

  // The calling thread joins, parked. Throws an Error if it is attached already.
  ThreadRecord& attach(std::string name, Mutator* mutator);
  // Its record stays for a while, so that a late call from it can be reported.
  void detach(ThreadRecord& thread);

  // In a forked child: detaches every thread but the caller.
  void lose_others();
  // The parent's other threads, attached or not, may have owned roots that nobody will destroy.
  bool is_in_forked_child() const { return is_in_forked_child_; }
  // Whether one was running. It may have been half way through an allocation, or between a store
  // and its barrier, so the next pause has to be a full collection.
  bool needs_repair() const { return needs_repair_.load(std::memory_order_relaxed); }
  // Begins that one, by making the regions walkable. False if there was no need.
  bool repair_lost(Pause& pause, const ObjectModel& model, std::uint32_t type_id_limit);

  // The thread itself may call these two, or a pause.
  void flush_card_queue(ThreadRecord& thread);
  void flush_satb_queue(ThreadRecord& thread);

  // Turns every pre-barrier on, those of threads that attach later too, until stop_logging().
  void start_logging(Pause& pause, SatbSink& sink);
  void stop_logging(Pause& pause);

  // Lets regions be walked, and takes in the queues.
  void make_walkable(Pause& pause);
  // The same before a collection, which leaves no thread a buffer.
  void retire_tlabs(Pause& pause);

  void check(Pause& pause) const;

 private:
  HeapLock& lock_;
  Safepoints& safepoints_;
  Allocator& allocator_;
  CardTable& cards_;
  SatbSink* sink_ = nullptr;  // while logging
  Safepoints::ThreadList detached_;
  Safepoints::ThreadList lost_;
  std::uint64_t attach_count_ = 0;
  bool is_in_forked_child_ = false;
  std::atomic<bool> needs_repair_{false};
};

}  // namespace weir::detail
