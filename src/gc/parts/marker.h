// Finds the live objects: in one pause for a full collection, or concurrently from a snapshot.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "src/gc/observer.h"
#include "src/gc/parts/mark_worker.h"
#include "src/gc/parts/root_snapshot.h"
#include "src/gc/parts/worker_gang.h"
#include "src/roots/root_set.h"
#include "weir/listener.h"

namespace weir::detail {

// Directs the MarkWorkers, and owns the marks.
//
// A region's TAMS is its top at mark start. Whatever lies above it came later, and is live. Outside
// a marking every TAMS is null, and the bitmap is clear.
class Marker final : public Tracer {
 public:
  // Between two polls, or looks at the clock: some tens of microseconds.
  static constexpr std::uint64_t kStepTasks = 2048;

  // A probe only counts. It leaves young objects young, so it must keep no reference to one.
  enum class Mode : std::uint8_t { kInOnePause, kProbe, kSnapshot };

  Marker(const HeapOptions& options, Space& space, const ObjectModel& model, WorkerGang& gang,
         const ReferenceProcessor& references, Observer& observer);

  // Sets the TAMS of all regions in use, and pushes the roots. A snapshot leaves out the queued
  // finalizers and the suspended stacks, for its caller to push in steps.
  void begin(Pause& pause, Mode mode, RootSet& roots);
  // The regions that were in use then.
  const std::vector<Region*>& regions() const { return regions_; }

  RootSnapshot& root_snapshot() { return root_snapshot_; }

  void push(Ref object) { workers_[0].push(object); }
  // Does up to `budget` tasks on the calling thread. True if none is left that it may do.
  // Without a pause, it may not run trace callbacks.
  bool step(Pause* pause, std::uint64_t budget) { return step(budget, pause != nullptr); }
  // Has all workers mark until the deadline at the latest. Wakes none if there is no task.
  void work_in_parallel(Pause& pause, Clock::time_point deadline);
  void drain_in_parallel(Pause& pause);
  // Leaves a holder to finish(). False if there is no memory for that.
  [[nodiscard]] bool return_weak_holder(const WeakHolder& holder) {
    return try_append(workers_[0].discovered.weak_holders, holder);
  }
  // Between two steps: a filler has taken the place of `cut`, which was the end of an old object.
  void note_cut(Span cut);
  // If so, native memory ran out beside the mutators, and this marking cannot be finished.
  bool has_dropped_work() const { return workers_[0].has_dropped_work; }
  // With nothing left to do: processes references. The marks are then final.
  void finish(Pause& pause);
  // As in ReferenceProcessor.
  void clear_unreached(Pause& pause, const WeakHolder& holder) {
    references_.clear_unreached(pause, *this, holder);
  }

  bool is_live(Ref object) const {
    return object.address() >= tams_[object.address()] || bitmap_.is_marked(object.address());
  }
  // Whether the marks are final, and say so. Such an object's slots may dangle.
  bool is_dead(Ref object) const { return is_final_ && !is_live(object); }
  // Whether the embedder may have been told of its death, and have freed what its trace callback
  // reads. Only marking may scan it, which proves that it lives.
  bool is_off_limits(Ref object) const {
    return (is_final_ || shuns_unmarked_) && !is_live(object);
  }
  // Makes that hold before the marks are final. A young collection then needs a dry marker: what
  // is still unmarked has not been written since the snapshot, and so holds nothing young.
  void shun_unmarked() { shuns_unmarked_ = true; }
  bool shuns_unmarked() const { return shuns_unmarked_ && !is_final_; }
  MarkBitmap bitmap() const { return bitmap_; }
  std::uint64_t live_bytes(const Region& region) const;
  std::uint64_t marked_bytes() const;
  std::uint64_t overflow_count() const { return pool_.overflow_count(); }
  std::uint64_t parallel_run_count() const { return parallel_run_count_; }

  // Tells the listeners of each dead object.
  void report_dead(Pause& pause) const;
  // Turns the dead objects of a region of small objects into fillers.
  void fill_gaps(Region& region) const;
  // Clears a region's marks and TAMS, if it still has them.
  void forget(const Region& region);
  // Forgets every region, and drops any work that is left.
  void end();

  void check() const;

  // Tracer
  Ref survivor(Ref object) const override { return is_live(object) ? object : Ref(); }
  bool is_young_only() const override { return false; }
  Extent extent() const override {
    return workers_[0].is_snapshot ? Extent::kSuspects : Extent::kAll;
  }
  bool is_young(Ref survivor) const override;
  Ref retain(Ref object) override;
  void drain() override;
  std::vector<WeakHolder> take_weak_holders() override { return take_weak_holders_of(workers_); }
  void log_reached(ReachedLog* log) override { workers_[0].discovered.reached = log; }
  // Cards are ranked after marking.
  void remember(Slot /*slot*/, Ref /*target*/) override {}

 private:
  bool step(std::uint64_t budget, bool is_in_pause);

  Space& space_;
  const ObjectModel& model_;
  WorkerGang& gang_;
  const ReferenceProcessor& references_;
  Observer& observer_;

  MarkBitmap bitmap_;
  RegionMap<Address> tams_;
  WorkPool pool_;
  std::deque<MarkWorker> workers_;
  std::vector<Region*> regions_;
  RootSnapshot root_snapshot_;
  bool is_final_ = false;
  bool shuns_unmarked_ = false;
  std::uint64_t parallel_run_count_ = 0;
};

}  // namespace weir::detail
