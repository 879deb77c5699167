#include "src/gc/low_pause/sweeper.h"

#include <algorithm>

#include "src/gc/policy/heap_sizing.h"

namespace weir::detail {
namespace {

// Some tens of microseconds, which is how long a pause or an allocation may have to wait for a
// step.
constexpr std::uint64_t kUncommitStepBytes = 2 * kMiB;

}  // namespace

bool Sweeper::sweep_next_region() {
  if (swept_count_ == marker_.regions().size()) {
    marker_.end();
    return false;
  }
  sweep(*marker_.regions()[swept_count_++]);
  return true;
}

// Dead objects become fillers before any region that they may point into is freed.
void Sweeper::sweep(Region& region) {
  const std::uint64_t live_bytes = marker_.live_bytes(region);
  if (live_bytes == 0) return dead_regions_.push_back(&region);
  if (region.is_large()) return;

  // Poisoning reads which pages are needed, and mutators change that.
  std::unique_lock guard(lock_, std::defer_lock);
  if (space_.poisons()) guard.lock();
  marker_.fill_gaps(region);
  chooser_.offer(region, live_bytes);

  if (!guard) guard.lock();
  if (region.is_non_moving || space_.is_by_page()) {
    marker_.bitmap().for_each_gap(region.used(), [&](Span gap) {
      space_.drop_filler(gap);
      if (region.is_non_moving) allocator_.add_hole(gap);
    });
  }
  guard.unlock();
  marker_.forget(region);
}

void Sweeper::free_dead_regions() {
  WEIR_CHECK(lock_.is_held(), "regions are freed under the heap's lock");
  for (Region* region : dead_regions_) space_.release(*region);
  dead_regions_.clear();
}

// Mutators may commit as fast as this gives back, so the amount is fixed at the start.
void Sweeper::plan_to_uncommit() {
  unwanted_bytes_ = unwanted_bytes(space_.committed_bytes(), space_.occupancy());
}

bool Sweeper::uncommit_some() {
  if (unwanted_bytes_ == 0) return false;
  unwanted_bytes_ = excess(unwanted_bytes_, kUncommitStepBytes);
  const std::scoped_lock guard(lock_);
  space_.uncommit(
      std::max(space_.capacity_bytes(), excess(space_.committed_bytes(), kUncommitStepBytes)));
  return true;
}

}  // namespace weir::detail
