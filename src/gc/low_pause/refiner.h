// Does beside the mutators what would otherwise make a card scan long.
#pragma once

#include <atomic>
#include <cstdint>

#include "src/base/locks.h"
#include "src/gc/low_pause/card_ranker.h"
#include "src/gc/parts/worker_gang.h"
#include "src/threads/pause.h"
#include "weir/listener.h"

namespace weir::detail {

// It indexes the regions that were promoted in bulk, and then ranks the pending cards. It takes
// its steps as the cycle does: on the background thread between two polls, or in a pause.
class Refiner {
 public:
  Refiner(HeapLock& lock, Space& space, const ObjectModel& model, RememberedCards& remembered);

  // For a region that has been promoted in bulk. Any other is indexed in a pause.
  void index_later(const Region& region);
  std::uint64_t unindexed_bytes() const { return unindexed_bytes_; }
  // After each collection, and once there are candidates.
  void note_change();

  // Any thread may ask.
  bool has_work() const { return has_work_.load(std::memory_order_relaxed); }
  // The part of the regions that are no longer unranked. Under the heap's lock.
  double ranked_part() const;

  // Some tens of microseconds. False if there was nothing to do.
  bool step();
  bool index_step();
  void index_until(Pause& pause, Clock::time_point deadline);
  void work_in_parallel(Pause& pause, WorkerGang& gang, Clock::time_point deadline);

 private:
  bool rank_step();
  void update_has_work();

  HeapLock& lock_;
  Space& space_;
  const ObjectModel& model_;
  RememberedCards& remembered_;
  CardRanker ranker_;

  RegionSet unindexed_;
  std::uint64_t unindexed_bytes_ = 0;  // roughly, but 0 only if that set is empty
  std::atomic<bool> has_work_{false};
};

}  // namespace weir::detail
