// The part of Space that charges for memory, by region or by page, and gives it back.
#include <algorithm>
#include <cstring>

#include "src/space/space.h"

namespace weir::detail {
namespace {

// Enough that a compaction makes few system calls, and little beside the region that it saves.
constexpr std::uint64_t kSlidingDivisor = 16;
constexpr std::uint64_t kMinSlidingPages = 4;
// A heap that would lose more than this part to sliding is too small to be charged by page.
constexpr std::uint64_t kMaxSlidingDivisor = 128;
// Once max_bytes are committed, this part goes back at a time, so that not every claim has to trim.
constexpr std::uint64_t kTrimDivisor = 64;
constexpr double kMostlyLarge = 0.5;

}  // namespace

std::uint64_t Space::sliding_bytes() const {
  return std::max(region_bytes() / kSlidingDivisor, kMinSlidingPages * pages_.unit_bytes());
}

std::uint64_t Space::charge_for(std::uint64_t size_bytes) const {
  return align_up(size_bytes, is_by_page() ? pages_.unit_bytes() : region_bytes());
}

std::uint64_t Space::spare_bytes(Limit limit) const {
  return limit == Limit::kCapacity ? free_bytes() : excess(occupancy_.max_bytes, occupied_bytes());
}

void Space::update_occupancy() {
  const std::uint64_t charged_bytes = pages_.needed_bytes() + (is_by_page() ? sliding_bytes() : 0);
  occupancy_.occupied_bytes = std::min(charged_bytes, occupancy_.max_bytes);
}

// The new pages have not been touched yet, so the resident size stays within max_bytes.
void Space::claim(Span part) {
  pages_.claim(part);
  const std::uint64_t max_bytes = occupancy_.max_bytes;
  if (committed_bytes() > max_bytes) pages_.trim(max_bytes - max_bytes / kTrimDivisor);
  update_occupancy();
}

bool Space::try_claim(Span part) {
  if (pages_.cost_bytes(part) > free_bytes()) return false;
  claim(part);
  return true;
}

void Space::drop(Span part) {
  pages_.drop(part);
  update_occupancy();
}

void Space::set_accounting(Accounting accounting) {
  if (accounting == accounting_) return;
  populator_.cancel();
  if (accounting == Accounting::kByPage) {
    if (sliding_bytes() > occupancy_.max_bytes / kMaxSlidingDivisor) return;
    if (reservation_.try_open_surplus()) open_count_ = region_count();
    reservation_.use_huge_pages(false);
    // A huge page may have brought in more than was asked for.
    pages_.commit(reservation_.core());
    for_each_used([this](const Region& region) { pages_.drop({region.top, extent(region).end}); });
  } else {
    if (std::min(young_.next(core_count()), old_.next(core_count())) != RegionSet::kNone) return;
    open_count_ = core_count();
    for_each_used([this](const Region& region) { pages_.claim(extent(region)); });
    pages_.trim_from(reservation_.core().end);
    reservation_.use_huge_pages(true);
  }
  accounting_ = accounting;
  pages_.trim(pretouched_bytes_);
  update_occupancy();
  set_capacity(capacity_bytes());
}

// ---- Dead space

void Space::poison(Span dead) const {
  if (!stress_.poison) return;
  pages_.for_each_needed(dead, [](Span part) {
    std::memset(part.begin.as<void>(), StressOptions::kPoisonByte, part.size_bytes());
  });
}

void Space::drop_filler(Span filler) {
  if (is_by_page() && filler.size_bytes() > pages_.unit_bytes())
    drop({filler.begin + kFillerHeaderBytes, filler.end});
}

void Space::lower_top(Region& region, Address top) {
  region.top = top;
  if (is_by_page()) drop({top, extent(region).end});
}

void Space::drop_fillers(Region& region, const ObjectModel& model) {
  if (!is_by_page() || region.is_large()) return;
  Span objects{region.top, region.first};
  model.walk_objects<0>(region.used(), [&](Ref object, std::uint64_t size_bytes, const Shape&) {
    const Span place{object.address(), object.address() + size_bytes};
    if (is_filler(Header::of(object))) return drop_filler(place);
    objects = {std::min(objects.begin, place.begin), place.end};
  });
  if (objects.is_empty()) return;

  region.first = region.indexed_top =
      std::max(region.first, align_down(objects.begin, pages_.unit_bytes()));
  write_filler({region.first, objects.begin});
  drop({region.bottom, region.first});
  lower_top(region, objects.end);
}

void Space::trim_large_objects(const ObjectModel& model) {
  if (!has_slack_.exchange(false, std::memory_order_relaxed)) return;
  for (const Generation generation : {Generation::kYoung, Generation::kOld}) {
    for_each(generation, [&](Region& region) {
      if (!region.is_large()) return;
      const Address end = region.head->bottom + model.size(Ref(region.head->bottom));
      if (end <= region.bottom) return release(region);
      if (end < region.top) lower_top(region, end);
    });
    // Or each would cut a run of free regions in two for good.
    for_each(generation, [&](Region& region) {
      if (region.head != &region || region.is_non_moving) return;
      if (region.used().size_bytes() > max_small_bytes()) return;
      region.head = nullptr;
      region.has_anchors = false;
      note_growth(region);
    });
  }
}

// ---- Ahead of use

// Small pages come in quickly, and by page only those that are claimed may come in at all.
bool Space::commit_ahead(std::uint64_t ahead_bytes) {
  if (is_by_page() || committed_bytes() >= occupancy_.max_bytes) return false;
  if (std::exchange(used_count_when_ahead_, used_count_) == used_count_) return false;
  const bool is_downwards = large_share_ > kMostlyLarge;
  bool has_found = false;
  std::uint32_t index = is_downwards ? core_count() : 0;
  for (std::uint64_t left = ahead_bytes >> region_shift_; left != 0; --left) {
    index = is_downwards ? free_.previous(index) : free_.next(index, open_count_);
    if (index == RegionSet::kNone) break;
    const Span next = extent(regions_[is_downwards ? index : index++]);
    if (pages_.has_committed({next.begin, next.begin + 1})) continue;
    if (committed_bytes() >= capacity_bytes() || !populator_.try_add(next)) break;
    pages_.commit(next);
    has_found = true;
  }
  return has_found;
}

// Large objects take the highest free regions, and the others the lowest. So what lies between goes
// first, and each end keeps a part that follows its recent use.
void Space::uncommit(std::uint64_t keep_bytes) {
  if (committed_bytes() <= keep_bytes) return;
  populator_.cancel();
  std::uint64_t kept_for_large =
      static_cast<std::uint64_t>(large_share_ * static_cast<double>(free_bytes())) >> region_shift_;
  if (!is_by_page() && kept_for_large != 0) {
    std::uint32_t index = core_count();
    while (index != 0 && kept_for_large != 0) kept_for_large -= free_.contains(--index) ? 1U : 0U;
    pages_.trim(keep_bytes, regions_[index].bottom);
  }
  pages_.trim(keep_bytes);
}

}  // namespace weir::detail
