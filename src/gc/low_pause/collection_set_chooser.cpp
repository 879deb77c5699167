#include "src/gc/low_pause/collection_set_chooser.h"

#include <algorithm>
#include <ranges>

#include "src/gc/policy/collection_set.h"

namespace weir::detail {

std::uint64_t CollectionSetChooser::work_of(const Candidate& candidate) const {
  return evacuation_work(candidate.live_bytes, remembered_.size(*candidate.region));
}

bool CollectionSetChooser::is_worthwhile(std::uint64_t live_bytes, bool is_short) const {
  return is_worth_evacuating(live_bytes, space_.region_bytes(), is_short) ||
         options_.stress.always_move;
}

void CollectionSetChooser::offer(Region& region, std::uint64_t live_bytes) {
  if (!is_worthwhile(live_bytes, true)) return remembered_.untrack(region.bottom);
  offered_.push_back({&region, live_bytes});
}

void CollectionSetChooser::choose(std::uint64_t live_bytes) {
  std::ranges::sort(offered_, {},
                    [this](const Candidate& candidate) { return work_of(candidate); });
  Occupancy afterwards = space_.occupancy();
  for (Candidate& candidate : offered_) {
    const std::uint64_t charged_bytes =
        space_.pages().needed_bytes(space_.extent(*candidate.region));
    candidate.freed_bytes = excess(charged_bytes, candidate.live_bytes);
    if (is_worthwhile(candidate.live_bytes, is_space_short(live_bytes, afterwards)) &&
        remembered_.is_tracked(candidate.region->bottom)) {
      chosen_.push_back(candidate);
      afterwards.occupied_bytes = excess(afterwards.occupied_bytes, candidate.freed_bytes);
    } else {
      remembered_.untrack(candidate.region->bottom);
    }
  }
  offered_.clear();
  std::ranges::reverse(chosen_);
  if (chosen_.empty()) remembered_.untrack_all();
}

// A candidate may have been pinned, or too much may have come to point into it.
bool CollectionSetChooser::can_evacuate(const Region& region) const {
  return remembered_.is_tracked(region.bottom) && region.is_movable();
}

CollectionSetChooser::Batch CollectionSetChooser::next_batch(std::uint64_t work_budget) const {
  Batch batch;
  const std::uint64_t room_bytes = old_copy_room_bytes(space_.occupancy());
  for (const Candidate& candidate : std::views::reverse(chosen_)) {
    if (!can_evacuate(*candidate.region)) continue;
    const bool fits = batch.work + work_of(candidate) <= work_budget &&
                      batch.live_bytes + candidate.live_bytes <= room_bytes;
    if (!fits && batch.count != 0) break;
    ++batch.count;
    batch.live_bytes += candidate.live_bytes;
    batch.freed_bytes += candidate.freed_bytes;
    batch.work += work_of(candidate);
  }
  return batch;
}

CollectionSetChooser::Batch CollectionSetChooser::take_batch(std::uint64_t work_budget) {
  Batch batch = next_batch(work_budget);
  for (taken_.clear(); !chosen_.empty(); chosen_.pop_back()) {
    Region& region = *chosen_.back().region;
    if (!can_evacuate(region)) {
      remembered_.untrack(region.bottom);
    } else if (taken_.size() < batch.count) {
      taken_.push_back(&region);
    } else {
      break;
    }
  }
  batch.regions = taken_;
  return batch;
}

void CollectionSetChooser::clear() {
  chosen_.clear();
  remembered_.untrack_all();
}

void CollectionSetChooser::check() const {
  for (const Candidate& candidate : chosen_) {
    WEIR_CHECK(
        space_.state(*candidate.region) == RegionState::kOld && !candidate.region->is_large(),
        "a candidate is an old region of small objects");
  }
}

}  // namespace weir::detail
