#include "src/gc/low_pause/sweeper.h"

#include <algorithm>

namespace weir::detail {
namespace {

// Some tens of microseconds, which is how long a pause may have to wait for a step.
constexpr std::uint64_t kArraySliceBytes = 32 * kKiB;

}  // namespace

void Sweeper::begin(Pause& /*pause*/) {
  space_.for_each(Generation::kOld, [&](const Region& region) {
    if (!region.holds_large_array(model_) || !marker_.is_live(Ref(region.head->bottom))) return;
    const Ref object(region.head->bottom);
    array_parts_.push_back(model_.elements(object).within(region.used()));
    if (region.has_starts()) remembered_.add_fields(object, model_);
  });
  remembered_.coverage = RememberedSets::Coverage::kSmallObjects;
  swept_count_ = 0;
}

bool Sweeper::sweep_next_region() {
  if (swept_count_ == marker_.regions().size()) {
    for (const Region* region : dead_regions_) remembered_.untrack(region->bottom);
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

bool Sweeper::remember_next_array_slice() {
  if (array_parts_.empty() || !chooser_.has_offers()) return false;
  Span& part = array_parts_.back();
  const Span slice{part.begin, std::min(part.begin + kArraySliceBytes, part.end)};
  remembered_.add_elements(slice, model_);
  part.begin = slice.end;
  if (part.is_empty()) array_parts_.pop_back();
  return true;
}

void Sweeper::note_cut(Span cut) {
  if (!space_.region_of(cut.begin).is_large()) return;
  for (Span& part : array_parts_) {
    if (!part.within(cut).is_empty()) part.end = cut.begin;
  }
}

void Sweeper::end() {
  array_parts_.clear();
  remembered_.coverage = RememberedSets::Coverage::kComplete;
  const std::scoped_lock guard(lock_);
  chooser_.choose(marker_.marked_bytes());
}

}  // namespace weir::detail
