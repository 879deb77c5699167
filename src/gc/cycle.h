// The low-pause collector's cycle: snapshot, concurrent marking, remark and concurrent sweep.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "src/gc/marking.h"
#include "src/gc/pause.h"
#include "src/gc/policy.h"
#include "src/gc/sweep.h"
#include "src/gc/verifier.h"

namespace weir::detail {

// The background thread attaches like a mutator, and polls between short steps. So a pause has all
// of the cycle's state to itself, and may take the same steps.
//
// The snapshot invariant: whatever was reachable when marking began is marked by its end, because a
// reference that is overwritten, or loaded from a weak slot, is logged first.
class Cycle {
 public:
  Cycle(Runtime& runtime, Marking& marking, RememberedSets& remembered, Policy& policy,
        Candidates& candidates, Verifier& verifier);
  // Ends the background thread. No mutator is attached.
  void shut_down();

  bool is_active() const { return state_ != State::kIdle; }
  bool is_marking() const { return state_ == State::kMarking; }
  std::uint64_t marked_bytes() const { return marked_bytes_.load(std::memory_order_relaxed); }
  std::uint64_t logged_count() const { return logged_count_; }

  // Takes a thread's SATB entries. Never blocks for long.
  void take_in(std::span<const std::uint64_t> entries);

  // ---- In a pause

  // Nothing is young, and no old region is open for promotions.
  void begin();
  bool step_in_pause(std::uint64_t budget);
  // Has all workers mark for a part of the pause target, and remarks if that is all it takes.
  void hurry(Pause& pause);
  // Runs the cycle to the end of its sweep.
  void finish(Pause& pause);
  // Before a full collection.
  void abandon();

 private:
  enum class State : std::uint8_t { kIdle, kMarking, kSweeping };

  void wake();
  void serve();
  void populate_bitmap(ThreadRecord& self);
  void mark_concurrently(ThreadRecord& self);
  bool step(std::uint64_t budget, bool is_in_pause);
  void remark(Pause& pause, bool must_finish);
  void sweep_weak_tables();
  void set_logging(bool is_on);
  void sweep_next();

  Runtime& runtime_;
  Space& space_;
  Marking& marking_;
  RememberedSets& remembered_;
  Policy& policy_;
  Candidates& candidates_;
  Verifier& verifier_;
  Sweep sweep_;

  std::atomic<State> state_{State::kIdle};
  std::atomic<std::uint64_t> marked_bytes_{0};
  std::uint32_t remark_attempts_ = 0;
  bool has_populated_ = false;
  std::uint64_t external_at_begin_ = 0;

  std::mutex log_mutex_;
  std::vector<Ref> logged_;
  std::vector<Ref> taken_;  // from `logged_`, and not yet pushed
  std::atomic<std::uint64_t> logged_count_{0};

  std::thread thread_;
  std::mutex wake_mutex_;
  std::condition_variable woken_;
  bool has_work_ = false;
  std::atomic<bool> is_ending_{false};
};

}  // namespace weir::detail
