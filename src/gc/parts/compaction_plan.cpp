#include "src/gc/parts/compaction_plan.h"

#include <algorithm>

namespace weir::detail {

static_assert(MarkBitmap::kBlockBytes == kCardBytes, "the start table lends an entry a card");

CompactionPlan::CompactionPlan(Space& space, const ObjectModel& model, WorkerGang& gang,
                               const Marker& marker)
    : space_(space),
      model_(model),
      gang_(gang),
      marker_(marker),
      bitmap_(marker.bitmap()),
      moves_(space.range(), space.region_shift()),
      contents_(space.region_count()),
      live_regions_(with_room_for<Region*>(space.region_count())),
      destinations_(with_room_for<Region*>(space.region_count())) {}

void CompactionPlan::make(Pause& pause, Compaction compaction, RootSet& roots,
                          Statistics& statistics) {
  list_pinned(pause, roots, statistics);
  const std::vector<Region*>& used = marker_.regions();
  block_offsets_.emplace(space_.starts(), used);
  gang_.for_each(used.size(), [&](std::size_t i) { measure(*used[i]); });
  drop_dead_space();

  destinations_.clear();
  room_ = {};
  next_low_ = next_high_ = 0;
  has_moves_ = false;
  bulk_promoted_live_bytes_ = 0;
  for (const Region* region : live_regions_) {
    if (region->is_bulk_promoted) bulk_promoted_live_bytes_ += contents(*region).live_bytes;
    choose_move(*region, compaction);
    if (!moves_[region->bottom].stays) place(*region);
  }
}

bool CompactionPlan::is_live(Ref object) const {
  const Address place = object.address();
  return marker_.is_live(object) ||
         (moves_[place].is_cleared && !pinned_.in({place, place + 1}).empty());
}

// ---- What is there

void CompactionPlan::list_pinned(Pause& pause, RootSet& roots, Statistics& statistics) {
  pinned_.clear();
  are_all_pinned_listed_ = true;
  const auto add = [this](Ref object) {
    // Memory that the embedder names may have changed since the marking read it.
    if (!marker_.is_live(object)) return;
    const Address place = object.address();
    contents(space_.region_of(place)).is_pinned = true;
    are_all_pinned_listed_ =
        are_all_pinned_listed_ && pinned_.add({place, place + model_.size(object)});
  };
  roots.ambiguous.for_each_pinned(pause, AmbiguousRoots::Within::kHeap, Ages::kAll,
                                  [&](const RootGroup&, Ref object) { add(object); });
  pinned_.sort();
  statistics.ambiguous_objects = pinned_.all().size();
  statistics.ambiguous_bytes = total_bytes(pinned_.all());

  // By region, Region::pins says all that is needed.
  if (!space_.is_by_page()) return;
  roots.pins.for_each(add);
  pinned_.sort();
}

void CompactionPlan::measure(const Region& region) {
  std::uint64_t live_bytes = 0;
  if (region.is_large()) {
    live_bytes = marker_.live_bytes(region);
  } else {
    for (Address block = region.bottom; block < region.top; block += MarkBitmap::kBlockBytes) {
      (*block_offsets_)[block] = static_cast<std::uint32_t>(live_bytes);
      live_bytes += MarkBitmap::bytes_of(bitmap_.bits(block));
    }
  }
  contents(region).live_bytes = live_bytes;
}

// By page, this also makes room for the first objects to slide into.
void CompactionPlan::drop_dead_space() {
  live_regions_.clear();
  for (Region* region : marker_.regions()) {
    const std::uint64_t live_bytes = contents(*region).live_bytes;
    live_bytes == 0 ? space_.release(*region) : live_regions_.push_back(region);
    if (space_.is_by_page() &&
        region->used().size_bytes() > live_bytes + space_.pages().unit_bytes()) {
      bitmap_.for_each_gap(region->used(), [this](Span gap) { space_.drop_filler(gap); });
    }
  }
}

// ---- Where it goes

// Each pinned object would go on costing a page.
bool CompactionPlan::is_worth_clearing(const Region& region) {
  if (!space_.is_by_page() || !are_all_pinned_listed_) return false;
  const PageMap& pages = space_.pages();
  const std::span<const Span> pinned = pinned_in(region);
  const std::uint64_t live_bytes = contents(region).live_bytes;
  return live_bytes > total_bytes(pinned) &&
         pages.needed_bytes(region.used()) >
             live_bytes + (pinned.size() + 1) * pages.unit_bytes() &&
         next_destination(region) != nullptr;
}

void CompactionPlan::choose_move(const Region& region, Compaction compaction) {
  // Moving a region costs as much however little it gains, so one that is 97% full stays.
  constexpr std::uint64_t kMinGainDivisor = 32;
  const std::uint64_t dense_bytes = space_.region_bytes() - space_.region_bytes() / kMinGainDivisor;
  const bool is_dense =
      compaction == Compaction::kUsual && contents(region).live_bytes >= dense_bytes;
  if (compaction == Compaction::kNone || is_dense || !region.can_be_evacuated()) return;

  Move& move = moves_[region.bottom];
  if (region.pins != 0 || contents(region).is_pinned) {
    if (!is_worth_clearing(region)) return;
    move.is_cleared = true;
    for (const Span object : pinned_in(region)) bitmap_.unmark(object);
    measure(region);
  }
  move.stays = false;
  has_moves_ = true;
}

// The lowest region that is free, or that `source` or an earlier one leaves. Only a cleared source
// may find none at or below itself.
Region* CompactionPlan::next_destination(const Region& source) {
  const auto is_available = [&](std::uint32_t index) {
    const Region& region = space_.region(index);
    const Move& move = moves_[region.bottom];
    return !contents(region).new_top &&
           (space_.state(region) == RegionState::kFree || (!move.stays && !move.is_cleared));
  };
  while (next_low_ < source.index && !is_available(next_low_)) ++next_low_;
  if (is_available(next_low_)) return &space_.region(next_low_);

  // The moves of later regions are not chosen yet, so these are free.
  next_high_ = std::max(next_high_, source.index + 1);
  while (next_high_ < space_.open_region_count() && !is_available(next_high_)) ++next_high_;
  return next_high_ < space_.open_region_count() ? &space_.region(next_high_) : nullptr;
}

// A region's objects fill at most the rest of one destination, and a part of the next.
void CompactionPlan::place(const Region& source) {
  const auto open_next = [&] {
    room_ = space_.extent(*destinations_.emplace_back(next_destination(source)));
  };
  const auto fill = [&](std::uint64_t size_bytes) {
    contents(*destinations_.back()).new_top = room_.begin += size_bytes;
  };

  Move& move = moves_[source.bottom];
  const std::uint64_t live_bytes = contents(source).live_bytes;
  if (room_.is_empty()) open_next();
  move.below = room_.begin;
  move.split = source.top;
  if (live_bytes <= room_.size_bytes()) return fill(live_bytes);

  move.split = find_split(source, room_.size_bytes());
  const std::uint64_t below_bytes = live_bytes_before(move.split);
  fill(below_bytes);
  open_next();
  move.above = room_.begin - below_bytes;
  fill(live_bytes - below_bytes);
}

// The first live object that does not fit in `room_bytes` with those before it.
Address CompactionPlan::find_split(const Region& region, std::uint64_t room_bytes) const {
  const std::uint32_t* const first = &(*block_offsets_)[region.bottom];
  const std::uint32_t* const last = &(*block_offsets_)[region.top - 1];
  const std::uint32_t* const past = std::upper_bound(first, last + 1, room_bytes);
  const Address block = region.bottom + static_cast<std::uint64_t>(past - 1 - first) * kCardBytes;

  // Only the start of a run is known to be the start of an object.
  Address at = bitmap_.run_start(block, region.bottom);
  for (std::uint64_t taken_bytes = live_bytes_before(at);;) {
    if (!bitmap_.is_marked(at)) at = bitmap_.next_run({at, region.top}).begin;
    const std::uint64_t size_bytes = model_.size(Ref(at));
    taken_bytes += size_bytes;
    if (taken_bytes > room_bytes) return at;
    at += size_bytes;
  }
}

void CompactionPlan::settle_regions() {
  for (Region* region : live_regions_) {
    const Move move = std::exchange(moves_[region->bottom], {});
    const bool is_pinned = std::exchange(contents(*region).is_pinned, false);
    if (contents(*region).new_top) continue;
    if (!move.stays && !move.is_cleared) {
      space_.release(*region);
      continue;
    }
    space_.make_old(*region);
    // The holes of a non-moving region are listed, and must stay within it.
    if (is_pinned && !region->is_non_moving) space_.drop_fillers(*region, model_);
  }
  for (Region* region : destinations_) {
    region->first = region->bottom;
    space_.state(*region) == RegionState::kFree ? space_.acquire(*region, Generation::kOld)
                                                : space_.make_old(*region);
    const Address new_top = std::exchange(contents(*region).new_top, {});
    space_.poison({new_top, region->top});
    space_.lower_top(*region, new_top);
  }
}

}  // namespace weir::detail
