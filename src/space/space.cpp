#include "src/space/space.h"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include "src/base/check.h"
#include "weir/detail/barrier_traits.h"

namespace weir::detail {
namespace {

// Under stress, freed regions wait until about so many others have been used.
constexpr std::uint32_t kQuarantinedRegions = 16;
// So many count as recent: more than a program takes between two objects of a kind that it often
// makes.
constexpr double kRecentRegions = 64;

}  // namespace

Space::Space(const HeapOptions& options)
    : reservation_(options),
      range_(reservation_.range()),
      region_shift_(std::countr_zero(options.region_bytes)),
      marks_young_cards_(traits_of(*options.barrier).has_young_cards),
      records_anchors_(options.conservative_stacks),
      pretouched_bytes_(options.pretouch ? options.min_bytes : 0),
      stress_(options.stress),
      cards_(reservation_, options),
      starts_(reservation_),
      pages_(reservation_, options.region_bytes),
      regions_(range_.size_bytes() >> region_shift_),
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
    region.bottom = region.first = region.top = region.indexed_top =
        range_.begin + i * region_bytes();
    states_[region.bottom] = RegionState::kFree;
    free_.add(i);
  }
  pages_.commit({range_.begin, range_.begin + pretouched_bytes_});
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
  if (before == RegionState::kFree) ++used_count_;
  if (state == RegionState::kFree) --used_count_;
  atomic_write(Address::of(&states_[region.bottom]), bits_of(state));
}

// ---- Handing out

// The lowest is the likeliest to be in the cache.
Region* Space::next_free_region() {
  std::uint32_t index = free_.next(search_from_);
  if (index >= open_count_) index = free_.next(0);
  if (index >= open_count_) return nullptr;

  // Under stress, rotate, so that a stale reference does not soon become right again.
  if (stress_.always_move) search_from_ = (index + 1) % (used_count_ + kQuarantinedRegions);
  return &regions_[index];
}

Span Space::take(Region*& open, Generation generation, std::uint64_t min_bytes,
                 std::uint64_t wanted_bytes, Limit limit) {
  if (open == nullptr || extent(*open).end - open->top < min_bytes) {
    Region* const next = charge_for(min_bytes) <= spare_bytes(limit) ? next_free_region() : nullptr;
    if (next == nullptr) return {};
    acquire(*next, generation);
    open = next;
    note_use(false);
  }

  Address end = std::min(open->top + wanted_bytes, extent(*open).end);
  if (is_by_page()) {
    end = std::min(end, align_up(open->top, pages_.unit_bytes()) + spare_bytes(limit));
    if (end - open->top < min_bytes) return {};
    claim({open->top, end});
  }
  const Span taken{std::exchange(open->top, end), end};
  if (open->has_anchors) starts_.anchor(taken);
  if (generation == Generation::kOld) note_growth(*open);
  return taken;
}

void Space::note_use(bool is_large) {
  large_share_ += ((is_large ? 1 : 0) - large_share_) / kRecentRegions;
}

void Space::acquire(Region& region, Generation generation) {
  WEIR_CHECK(state(region) == RegionState::kFree && region.index < open_count_,
             "only a free, open region is handed out");
  if (!is_by_page()) claim(extent(region));
  if (generation == Generation::kOld) return make_old(region);

  set_state(region, RegionState::kYoung);
  region.has_anchors = records_anchors_;
  if (marks_young_cards_) cards_.fill(extent(region), CardTable::kYoung);
}

// The highest run of `count` free regions below the index `end`.
Region* Space::find_free_run(std::uint64_t count, std::uint32_t end) {
  for (std::uint64_t run = 0; end != 0;) {
    run = free_.contains(--end) ? run + 1 : 0;
    if (run == count) return &regions_[end];
  }
  return nullptr;
}

// Large objects never move, so they come from the top, out of the way of compaction.
Region* Space::acquire_large(std::uint64_t size_bytes, bool& is_zero) {
  if (charge_for(size_bytes) > free_bytes()) return nullptr;
  const std::uint64_t count = align_up(size_bytes, region_bytes()) >> region_shift_;
  Region* head = find_free_run(count, core_count());
  if (head == nullptr && open_count_ != core_count()) head = find_free_run(count, open_count_);
  if (head == nullptr) return nullptr;

  const Span object{head->bottom, head->bottom + size_bytes};
  is_zero = pages_.is_zero(object);
  for (Region& region : std::span(head, count)) {
    acquire(region, Generation::kYoung);
    note_use(true);
    region.head = head;
    region.top = std::min(extent(region).end, object.end);
  }
  claim(object);
  return head;
}

// ---- Changing state

void Space::release(Region& region) {
  WEIR_CHECK(region.pins == 0, "a pinned object never dies or moves");
  poison(region.used());
  drop(extent(region));
  set_state(region, RegionState::kFree);
  region.first = region.top = region.indexed_top = region.bottom;
  region.head = nullptr;
  region.is_non_moving = region.is_bulk_promoted = region.is_cut_short = false;
}

void Space::add_to_collection_set(Region& region) {
  if (state(region) == RegionState::kOld) {
    WEIR_CHECK(region.can_be_evacuated(),
               "an old region is evacuated only if its objects can move");
    return set_state(region, RegionState::kFromOld);
  }
  set_state(region, region.is_large() ? RegionState::kFromLarge : RegionState::kFromYoung);
}

void Space::make_old(Region& region) {
  set_state(region, RegionState::kOld);
  region.is_bulk_promoted = region.may_hold_traced = region.has_anchors = false;
  region.indexed_top = region.first;
  note_growth(region);
  cards_.fill(extent(region), CardTable::kClean);
  cards_.forget_queued(region.bottom);
}

std::uint64_t Space::used_bytes() {
  std::uint64_t total = 0;
  for (const Generation generation : {Generation::kYoung, Generation::kOld}) {
    for_each(generation, [&](const Region& region) { total += region.used().size_bytes(); });
  }
  return total;
}

std::uint64_t Space::held_bytes() {
  std::uint64_t total = 0;
  for_each_used([&](const Region& region) {
    const bool is_loose = region.is_bulk_promoted && region.is_cut_short;
    total += is_loose ? region_bytes() : region.used().size_bytes();
  });
  return total;
}

void Space::check() const {
  std::uint32_t used = 0;
  for (const Region& region : std::span(regions_).first(open_count_)) {
    const RegionState now = state(region);
    const bool is_free = now == RegionState::kFree;
    used += is_free ? 0 : 1;

    WEIR_CHECK(!is_from_space(now), "from-space ends with its evacuation");
    WEIR_CHECK(free_.contains(region.index) == is_free &&
                   young_.contains(region.index) == (now == RegionState::kYoung) &&
                   old_.contains(region.index) == (now == RegionState::kOld),
               "the sets of regions agree with their states");
    WEIR_CHECK(region.bottom <= region.first && region.first <= region.indexed_top &&
                   region.indexed_top <= region.top && region.top <= extent(region).end,
               "a region's index ends within its objects, and those within the region");
    const std::uint64_t needed_bytes = pages_.needed_bytes(extent(region));
    WEIR_CHECK(!is_free || (region.used().is_empty() && region.is_movable() && needed_bytes == 0),
               "a free region holds nothing");
    WEIR_CHECK(is_free || is_by_page() || needed_bytes == region_bytes(),
               "by region, one in use is charged whole");
    WEIR_CHECK(
        !region.is_large() || (region.head->head == region.head && state(*region.head) == now),
        "the regions of a large object have one head and one state");
  }
  WEIR_CHECK(used == used_count_, "the counts of regions are right");
  pages_.check();
  WEIR_CHECK(occupancy_.nearest_capacity(capacity_bytes()) == capacity_bytes(),
             "the capacity covers what is occupied, within the heap's limits");
}

}  // namespace weir::detail
