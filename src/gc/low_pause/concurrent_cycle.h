// The low-pause collector's cycle: snapshot, concurrent marking, remark and concurrent sweep.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <utility>

#include "src/base/function_ref.h"
#include "src/gc/low_pause/concurrent_references.h"
#include "src/gc/low_pause/low_pause_policy.h"
#include "src/gc/low_pause/refiner.h"
#include "src/gc/low_pause/satb_log.h"
#include "src/gc/low_pause/sweeper.h"
#include "src/gc/parts/generations.h"

namespace weir::detail {

//          begin()             remark()
//   kIdle ---------> kMarking ----------> kSweeping ---> kShrinking ---> kIdle
//     ^                 |                      dead regions are freed
//     +---- abandon() --+
//
// The thread that works on it is attached like a mutator, and polls between short steps. So a pause
// has all of the cycle's state to itself, and may take the same steps.
//
// The snapshot invariant: whatever was reachable when marking began is marked by its end, because a
// reference that is overwritten, or loaded from a weak slot, is logged first.
class ConcurrentCycle {
 public:
  ConcurrentCycle(const HeapParts& heap, Generations& generations, LowPausePolicy& policy,
                  CollectionSetChooser& chooser, Refiner& refiner);

  bool is_active() const { return state_ != State::kIdle; }
  bool is_marking() const { return state_ == State::kMarking; }
  std::uint64_t marked_bytes() const { return marked_bytes_.load(std::memory_order_relaxed); }
  std::optional<double> swept_part() const {
    return is_past_marking() ? std::optional(sweeper_.swept_part()) : std::nullopt;
  }
  const Marker& marker() const { return marker_; }
  std::uint64_t logged_count() const { return log_.total_count(); }

  // Works beside the mutators until the cycle is over and the refiner is done, or `may_go_on`
  // refuses the next step. `self` is the calling thread. One thread at a time may do this, and it
  // is a safepoint for that one.
  void work(ThreadRecord& self, FunctionRef<bool()> may_go_on);

  // Nothing is young, and no old region is open for promotions.
  void begin(Pause& pause);
  // True if nothing is left to mark.
  bool step(Pause& pause, std::uint64_t budget);
  // Advances the cycle for a part of the pause target. All workers mark, and a remark may follow.
  void assist(TimedPause& pause);
  // Runs the cycle to its end. False if it had to be abandoned, for lack of native memory.
  bool finish(TimedPause& pause);
  // Ends a marking that has begun to clear weak slots, after which no object may be revived except
  // through one that is left. Moves nothing.
  void finish_clearing(Pause& pause);
  // Before a young collection, which may have to skip the unmarked objects: see Marker.
  void mark_revived(Pause& pause);
  // Before a full collection.
  void abandon(Pause& pause);
  // Whether objects that were off limits have lost their marking since this was last asked. No card
  // may be scanned then until a full collection has freed them.
  bool take_unswept_dead() { return std::exchange(has_unswept_dead_, false); }

  // As in GarbageCollector.
  void shorten(Ref object, Span cut, FunctionRef<void()> change);
  bool try_hold_background(Clock::time_point deadline);
  void release_background(ForkStep step);
  void on_fork(ForkStep step) { log_.on_fork(step); }

 private:
  enum class State : std::uint8_t {
    kIdle,
    kMarking,
    kSweeping,   // the marks are final, and dead objects become fillers
    kShrinking,  // memory beyond the capacity goes back to the system
  };

  bool is_past_marking() const { return state_ > State::kMarking; }
  Lock begin_step();
  void populate_bitmap(ThreadRecord& self);
  bool mark_concurrently(ThreadRecord& self, FunctionRef<bool()> may_go_on);
  bool sweep_concurrently(ThreadRecord& self, FunctionRef<bool()> may_go_on);
  bool refine_concurrently(ThreadRecord& self, FunctionRef<bool()> may_go_on);
  bool mark_step(Pause* pause, std::uint64_t budget);
  bool mark_until(Pause& pause, Clock::time_point deadline);
  void remark(TimedPause& pause, bool must_finish);
  void work_until(Pause& pause, Clock::time_point deadline);
  bool has_dropped_work(Pause& pause) const;
  void rest(ThreadRecord& self, Clock::duration length);
  void end_marking(Pause& pause);
  void sweep_step();

  HeapParts heap_;
  Generations& generations_;
  Marker& marker_;
  LowPausePolicy& policy_;
  CollectionSetChooser& chooser_;
  Refiner& refiner_;
  SatbLog log_;
  ConcurrentReferences references_;
  Sweeper sweeper_;

  // A fork takes both, and so does a mutator that shortens an old object. The turnstile keeps the
  // marking thread from taking the other one back first.
  Mutex turnstile_{LockRank::kCycleTurnstile};
  Mutex step_mutex_{LockRank::kCycleStep};

  std::atomic<State> state_{State::kIdle};
  std::atomic<std::uint64_t> marked_bytes_{0};
  bool has_populated_ = false;
  bool has_unswept_dead_ = false;
  std::uint64_t external_at_begin_ = 0;
};

}  // namespace weir::detail
