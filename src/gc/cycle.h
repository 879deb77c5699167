// The low-pause collector's cycle: snapshot, concurrent marking, remark, concurrent sweep, and then
// a list of regions for the young pauses to evacuate.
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
        Verifier& verifier);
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

  bool has_candidates() const { return !candidates_.empty(); }
  struct Batch {
    std::vector<Region*> regions;
    std::uint64_t live_bytes = 0;
    std::uint64_t freed_bytes = 0;
    std::uint64_t work = 0;
  };
  // The cheapest regions, within a budget of Policy's units but at least one.
  Batch next_batch(std::uint64_t work_budget) const;
  Batch take_batch(std::uint64_t work_budget);
  // Stops tracking once the last candidate has been evacuated.
  void note_evacuated();

 private:
  enum class State : std::uint8_t { kIdle, kMarking, kSweeping };
  struct Candidate {
    Region* region;
    std::uint64_t live_bytes;
  };

  void wake();
  void serve();
  void populate_bitmap(ThreadRecord& self);
  void mark_concurrently(ThreadRecord& self);
  bool step(std::uint64_t budget, bool is_in_pause);
  void remark(Pause& pause, bool must_finish);
  void sweep_weak_tables();
  void set_logging(bool is_on);
  void begin_sweep();
  void sweep_next();
  void sweep(Region& region);
  void free_dead_regions();
  void end_sweep();
  void choose_candidates(std::uint64_t live_bytes);
  bool can_evacuate(const Region& region) const;
  bool is_sparse(std::uint64_t live_bytes, std::uint64_t percent) const;
  std::uint64_t work_of(const Candidate& candidate) const;

  Runtime& runtime_;
  Space& space_;
  Marking& marking_;
  RememberedSets& remembered_;
  Policy& policy_;
  Verifier& verifier_;

  std::atomic<State> state_{State::kIdle};
  std::atomic<std::uint64_t> marked_bytes_{0};
  std::uint32_t remark_attempts_ = 0;
  bool has_populated_ = false;
  std::uint64_t external_at_begin_ = 0;
  std::size_t swept_count_ = 0;
  bool has_freed_ = false;
  std::vector<Span> array_parts_;  // what the remembered sets still lack
  std::vector<Region*> dead_regions_;
  std::vector<Candidate> swept_;
  std::vector<Candidate> candidates_;  // the cheapest last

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
