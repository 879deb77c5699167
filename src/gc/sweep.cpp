#include "src/gc/sweep.h"

#include <algorithm>

#include "src/heap/runtime.h"

namespace weir::detail {
namespace {

constexpr std::uint64_t kArraySliceBytes = 32 << 10;

}  // namespace

void Sweep::begin() {
  const ObjectModel& model = runtime_.model;
  runtime_.space.for_each(Generation::kOld, [&](const Region& region) {
    if (!region.holds_large_array(model) || !marking_.is_live(Ref(region.head->bottom))) return;
    array_parts_.push_back(model.elements(Ref(region.head->bottom)).within(region.used()));
  });
  remembered_.large_arrays = RememberedSets::LargeArrays::kBeingAdded;
  swept_count_ = 0;
  has_freed_ = false;
}

bool Sweep::step() {
  if (swept_count_ < marking_.regions().size()) {
    sweep(*marking_.regions()[swept_count_++]);
  } else if (!std::exchange(has_freed_, true)) {
    free_dead_regions();
  } else if (!array_parts_.empty() && candidates_.has_offers()) {
    add_array_slice();
  } else {
    end();
    return true;
  }
  return false;
}

void Sweep::add_array_slice() {
  Span& part = array_parts_.back();
  const Span slice{part.begin, std::min(part.begin + kArraySliceBytes, part.end)};
  remembered_.add_elements(slice, runtime_.model);
  part.begin = slice.end;
  if (part.is_empty()) array_parts_.pop_back();
}

// Dead objects become fillers before any region that they may point into is freed.
void Sweep::sweep(Region& region) {
  const std::uint64_t live_bytes = marking_.live_bytes(region);
  if (live_bytes == 0) return dead_regions_.push_back(&region);
  if (region.is_large()) return;

  marking_.fill_gaps(region);
  candidates_.offer(region, live_bytes);
  if (!region.is_non_moving) return marking_.forget(region);
  const std::scoped_lock guard(runtime_.lock);
  marking_.bitmap().for_each_gap(region.used(),
                                 [&](Span gap) { runtime_.allocator.add_hole(gap); });
  marking_.forget(region);
}

void Sweep::free_dead_regions() {
  const std::uint64_t live_bytes = marking_.marked_bytes();
  for (const Region* region : dead_regions_) remembered_.untrack(region->bottom);
  marking_.end();

  const std::scoped_lock guard(runtime_.lock);
  policy_.note_marking_ended();
  for (Region* region : std::exchange(dead_regions_, {})) runtime_.space.release(*region);
  runtime_.observer.statistics.live_bytes = live_bytes;
  policy_.resize(live_bytes, 0);
}

void Sweep::end() {
  array_parts_.clear();
  remembered_.large_arrays = RememberedSets::LargeArrays::kCovered;
  const std::scoped_lock guard(runtime_.lock);
  candidates_.choose(marking_.marked_bytes());
}

}  // namespace weir::detail
