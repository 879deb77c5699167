#include "src/space/space.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "src/base/check.h"
#include "weir/detail/barrier_traits.h"

namespace weir::detail {
namespace {

// Under stress, freed regions wait until about so many others have been used.
constexpr std::uint32_t kQuarantinedRegions = 16;

}  // namespace

Space::Space(const HeapOptions& options)
    : reservation_(options),
      range_(reservation_.range()),
      region_shift_(std::countr_zero(options.region_bytes)),
      marks_young_cards_(traits_of(*options.barrier).has_young_cards),
      stress_(options.stress),
      cards_(reservation_, options),
      starts_(reservation_),
      regions_(options.max_bytes >> region_shift_),
      states_(range_, region_shift_),
      free_(regions_.size()),
      young_(regions_.size()),
      old_(regions_.size()),
      occupancy_{.region_bytes = options.region_bytes,
                 .min_bytes = options.min_bytes,
                 .max_bytes = options.max_bytes,
                 .capacity_bytes = options.min_bytes} {
  for (std::uint32_t i = 0; i < region_count(); ++i) {
    Region& region = regions_[i];
    region.index = i;
    region.bottom = region.top = region.indexed_top = range_.begin + i * region_bytes();
    region.is_committed = options.pretouch && i * region_bytes() < options.min_bytes;
    committed_count_ += region.is_committed ? 1 : 0;
    states_[region.bottom] = RegionState::kFree;
    free_.add(i);
  }
}

RegionSet& Space::set_of(RegionState state) {
  if (state == RegionState::kFree) return free_;
  return generation_of(state) == Generation::kYoung ? young_ : old_;
}

void Space::set_state(const Region& region, RegionState state) {
  const RegionState before = this->state(region);
  WEIR_CHECK(is_allowed_transition(before, state), "a region's state follows its diagram");
  if (before == state) return;
  set_of(before).remove(region.index);
  set_of(state).add(region.index);
  if (before == RegionState::kFree) occupancy_.occupied_bytes += region_bytes();
  if (state == RegionState::kFree) occupancy_.occupied_bytes -= region_bytes();
  atomic_write(Address::of(&states_[region.bottom]), bits_of(state));
}

// The lowest free region is the likeliest to be in the cache.
Region* Space::acquire(Generation generation) {
  std::uint32_t index = free_.next(search_from_);
  if (index == RegionSet::kNone) index = free_.next(0);
  if (index == RegionSet::kNone) return nullptr;

  // Under stress, rotate, so that a stale reference does not soon become right again.
  if (stress_.always_move) search_from_ = (index + 1) % (used_count() + kQuarantinedRegions);
  acquire(regions_[index], generation);
  return &regions_[index];
}

void Space::acquire(Region& region, Generation generation) {
  WEIR_CHECK(state(region) == RegionState::kFree, "only a free region is handed out");
  committed_count_ += region.is_committed ? 0 : 1;
  region.is_committed = true;
  if (generation == Generation::kOld) return make_old(region);

  set_state(region, RegionState::kYoung);
  if (marks_young_cards_) cards_.fill(extent(region), CardTable::kYoung);
}

// Large objects never move, so they come from the top, out of the way of compaction.
Region* Space::acquire_large(std::uint64_t size_bytes, bool& is_zero) {
  const std::uint64_t count = align_up(size_bytes, region_bytes()) >> region_shift_;
  std::uint32_t first = region_count();
  for (std::uint64_t run = 0; run < count;) {
    if (first == 0) return nullptr;
    run = state(regions_[--first]) == RegionState::kFree ? run + 1 : 0;
  }

  Region& head = regions_[first];
  is_zero = true;
  for (std::uint64_t i = 0; i < count; ++i) {
    Region& region = regions_[first + i];
    is_zero = is_zero && !region.is_committed;
    acquire(region, Generation::kYoung);
    region.head = &head;
    region.top = std::min(extent(region).end, head.bottom + size_bytes);
  }
  return &head;
}

void Space::release(Region& region) {
  WEIR_CHECK(region.pins == 0, "a pinned object never dies or moves");
  poison(region.used());
  set_state(region, RegionState::kFree);
  region.top = region.indexed_top = region.bottom;
  region.head = nullptr;
  region.is_non_moving = region.is_bulk_promoted = false;
}

void Space::add_to_collection_set(Region& region) {
  if (state(region) == RegionState::kOld) {
    WEIR_CHECK(region.is_movable(), "an old region is evacuated only if its objects can move");
    return set_state(region, RegionState::kFromOld);
  }
  set_state(region, region.is_movable() ? RegionState::kFromYoung : RegionState::kFromImmobile);
}

void Space::make_old(Region& region) {
  set_state(region, RegionState::kOld);
  region.is_bulk_promoted = region.may_hold_traced = false;
  region.indexed_top = region.bottom;
  cards_.fill(extent(region), CardTable::kClean);
  cards_.forget_queued(region.bottom);
}

void Space::poison(Span dead) const {
  if (!stress_.poison || dead.is_empty()) return;
  std::memset(dead.begin.as<void>(), StressOptions::kPoisonByte, dead.size_bytes());
}

std::uint64_t Space::used_bytes() {
  std::uint64_t total = 0;
  for (const Generation generation : {Generation::kYoung, Generation::kOld}) {
    for_each(generation, [&](const Region& region) { total += region.used().size_bytes(); });
  }
  return total;
}

Span Space::commit_ahead(std::uint64_t ahead_bytes) {
  Span run;
  std::uint32_t index = 0;
  for (std::uint64_t left = ahead_bytes >> region_shift_;
       left != 0 && committed_bytes() < capacity_bytes(); --left) {
    index = free_.next(index);
    if (index == RegionSet::kNone) break;
    Region& region = regions_[index++];
    if (region.is_committed) continue;
    if (run.is_empty()) run = {region.bottom, region.bottom};
    if (run.end != region.bottom) break;
    run.end = extent(region).end;
    region.is_committed = true;
    ++committed_count_;
  }
  return run;
}

void Space::populate(Span regions) const {
  Mapping::populate(regions.begin, regions.size_bytes());
  starts_.populate(regions);
}

// From the top down, with one system call for each run of regions.
void Space::uncommit(std::uint64_t keep_bytes) {
  Span run;
  const auto flush = [&] {
    if (!run.is_empty()) Mapping::discard(run);
  };
  for (std::uint32_t i = region_count(); i-- > 0 && committed_bytes() > keep_bytes;) {
    Region& region = regions_[i];
    if (state(region) != RegionState::kFree || !region.is_committed) continue;
    region.is_committed = false;
    --committed_count_;
    if (extent(region).end != run.begin) {
      flush();
      run.end = extent(region).end;
    }
    run.begin = region.bottom;
  }
  flush();
}

void Space::check() const {
  std::uint32_t used = 0;
  std::uint32_t committed = 0;
  for (const Region& region : regions_) {
    const RegionState now = state(region);
    const bool is_free = now == RegionState::kFree;
    used += is_free ? 0 : 1;
    committed += region.is_committed ? 1 : 0;
    WEIR_CHECK(!is_from_space(now), "from-space ends with its evacuation");
    WEIR_CHECK(free_.contains(region.index) == is_free &&
                   young_.contains(region.index) == (now == RegionState::kYoung) &&
                   old_.contains(region.index) == (now == RegionState::kOld),
               "the sets of regions agree with their states");
    WEIR_CHECK(region.bottom <= region.indexed_top && region.indexed_top <= region.top &&
                   region.top <= extent(region).end,
               "a region's index ends within its objects, and those within the region");
    WEIR_CHECK(is_free ? region.used().is_empty() && region.is_movable() : region.is_committed,
               "a free region holds nothing, and any other is committed");
    WEIR_CHECK(
        !region.is_large() || (region.head->head == region.head && state(*region.head) == now),
        "the regions of a large object have one head and one state");
  }
  WEIR_CHECK(used == used_count() && committed == committed_count_,
             "the counts of regions are right");
  WEIR_CHECK(occupancy_.nearest_capacity(capacity_bytes()) == capacity_bytes(),
             "the capacity covers what is occupied, within the heap's limits");
}

}  // namespace weir::detail
