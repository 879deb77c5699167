// The heap's regions, and the memory that they are charged for.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "src/space/card_table.h"
#include "src/space/occupancy.h"
#include "src/space/page_map.h"
#include "src/space/populator.h"
#include "src/space/region.h"
#include "src/space/region_map.h"
#include "src/space/reservation.h"
#include "src/space/start_table.h"
#include "weir/heap_options.h"

namespace weir::detail {

// How far memory may be taken. Mutators stop at the capacity, and a collection's copies go beyond.
enum class Limit : std::uint8_t { kCapacity, kMaxBytes };

// Whoever changes it holds the heap's lock, or as a pause's worker the copy space's.
class Space {
 public:
  // The options have their defaults filled in.
  explicit Space(const HeapOptions& options);

  Span range() const { return range_; }
  const RefCodec& codec() const { return reservation_.codec(); }
  Reservation& reservation() { return reservation_; }
  CardTable& cards() { return cards_; }
  StartTable& starts() { return starts_; }
  Populator& populator() { return populator_; }
  const PageMap& pages() const { return pages_; }

  // ---- Regions

  int region_shift() const { return region_shift_; }
  std::uint64_t region_bytes() const { return std::uint64_t{1} << region_shift_; }
  std::uint32_t region_count() const { return static_cast<std::uint32_t>(regions_.size()); }
  // Regions from this index on are free, and cannot be had at present.
  std::uint32_t open_region_count() const { return open_count_; }
  // An object above this size gets regions of its own.
  std::uint64_t max_small_bytes() const { return region_bytes() / 2; }

  Region& region(std::uint32_t index) { return regions_[index]; }
  Region& region_of(Address place) { return regions_[(place - range_.begin) >> region_shift_]; }
  Span extent(const Region& region) const {
    return {region.bottom, region.bottom + region_bytes()};
  }

  // Whether an object has regions of its own. Its size does not say, since it may have been
  // shortened.
  bool is_large(Ref object) {
    return object.address().bits() % region_bytes() == 0 && region_of(object.address()).is_large();
  }

  RegionState state(Address place) const { return states_[place]; }
  RegionState state(const Region& region) const { return state(region.bottom); }
  // For a place that may be in a free region, which another worker may be taking.
  RegionState racing_state(Address place) const {
    return RegionState{atomic_read<std::uint8_t>(Address::of(&states_[place]))};
  }
  // For a hot loop, to read.
  RegionMap<RegionState>::View states() const { return states_.view(); }
  bool is_young(Ref object) const { return stays_young(state(object.address())); }

  // By ascending address, from-space included. `visit(Region&)` may release or promote its region.
  template <class Visit>
  void for_each(Generation generation, Visit&& visit) {
    for_each(generation, 0, region_count(), visit);
  }
  // The same among the indices from `first` up to `end`.
  template <class Visit>
  void for_each(Generation generation, std::uint32_t first, std::uint32_t end, Visit&& visit) {
    const RegionSet& set = generation == Generation::kYoung ? young_ : old_;
    for (auto i = set.next(first, end); i != RegionSet::kNone; i = set.next(i + 1, end))
      visit(regions_[i]);
  }
  // The same for both generations, but `visit` releases nothing.
  template <class Visit>
  void for_each_used(Visit&& visit) {
    for (std::uint32_t i = 0, left = used_count_; left != 0; ++i) {
      if (state(regions_[i]) == RegionState::kFree) continue;
      visit(regions_[i]);
      --left;
    }
  }

  // The same for the old ones that have gained objects since the last call, or have lost their
  // index.
  template <class Visit>
  void take_grown(Visit&& visit) {
    for (auto i = grown_.next(0); i != RegionSet::kNone; i = grown_.next(i + 1)) {
      grown_.remove(i);
      if (old_.contains(i)) visit(regions_[i]);
    }
  }
  void note_growth(const Region& region) { grown_.add(region.index); }
  // For a pass that reads few of them.
  const RegionSet& old_regions() const { return old_; }
  bool has_young_region() const { return young_.next(0, open_count_) != RegionSet::kNone; }

  // ---- Handing out

  // From `min_bytes` to `wanted_bytes` at the top of `open`, or nothing. If `open` is null or lacks
  // the room, a new region replaces it.
  Span take(Region*& open, Generation generation, std::uint64_t min_bytes,
            std::uint64_t wanted_bytes, Limit limit);
  // The first of enough adjacent regions, or null. `is_zero` says whether they read as zero.
  Region* acquire_large(std::uint64_t size_bytes, bool& is_zero);
  // What so many bytes are charged at the start of a region.
  std::uint64_t charge_for(std::uint64_t size_bytes) const;
  // Hands out a particular free region, such as one that a compaction has filled.
  void acquire(Region& region, Generation generation);
  // Makes a part of a region in use writable, if the capacity allows.
  [[nodiscard]] bool try_claim(Span part);
  // From now on, new young regions have anchors.
  void record_anchors() { records_anchors_ = true; }

  // ---- Changing state

  void release(Region& region);
  // Makes a region old, with clean cards and no index.
  void make_old(Region& region);
  // Makes a young or old region from-space, until it is released or made old.
  void add_to_collection_set(Region& region);
  // Of a kFromYoung region, before the trace, and of a kFromPinned one after it.
  void plan_to_stay_young(const Region& region) { set_state(region, RegionState::kFromPinned); }
  void stay_young(const Region& region) { set_state(region, RegionState::kYoung); }

  // ---- Dead space. Only by page does dropping it make a difference.

  // Fills memory that no object uses, under the poison stress mode.
  void poison(Span dead) const;
  bool poisons() const { return stress_.poison; }
  // Stops charging for the pages of a filler, but for its header.
  void drop_filler(Span filler);
  // Ends the region's objects at `top`.
  void lower_top(Region& region, Address top);
  // For an old region with no index: drops every filler, and cuts off those at its ends.
  void drop_fillers(Region& region, const ObjectModel& model);
  // Says that a large object has been shortened. Any mutator may.
  void note_slack() { has_slack_.store(true, std::memory_order_relaxed); }
  // In a pause, with no marking under way: frees what such objects have left behind them. One
  // that is small by now becomes an ordinary object, unless it is non-moving.
  void trim_large_objects(const ObjectModel& model);
  // For a compaction, which claims where it writes and drops behind it, so much at a time.
  std::uint64_t sliding_window_bytes() const { return sliding_bytes() - 2 * pages_.unit_bytes(); }
  void claim(Span part);
  void drop(Span part);

  // ---- Sizes

  Accounting accounting() const { return accounting_; }
  bool is_by_page() const { return accounting_ == Accounting::kByPage; }
  // Does nothing for kByRegion while the surplus is in use, nor for kByPage in a tiny heap.
  // Mutators may be running.
  void set_accounting(Accounting accounting);
  // What is charged by page beyond the pages themselves.
  std::uint64_t sliding_bytes() const;

  const Occupancy& occupancy() const { return occupancy_; }
  std::uint64_t capacity_bytes() const { return occupancy_.capacity_bytes; }
  std::uint64_t occupied_bytes() const { return occupancy_.occupied_bytes; }
  std::uint64_t free_bytes() const { return occupancy_.free_bytes(); }
  // To Occupancy::nearest_capacity.
  void set_capacity(std::uint64_t wanted_bytes) {
    occupancy_.capacity_bytes = occupancy_.nearest_capacity(wanted_bytes);
  }
  std::uint64_t committed_bytes() const { return pages_.committed_bytes(); }
  // From each region's first object to its top, and the whole regions that those lie in.
  std::uint64_t used_bytes();
  // The same, but the unused end of a region that was promoted half filled counts too, as
  // evacuation will win that back.
  std::uint64_t held_bytes();
  std::uint64_t used_region_bytes() const { return std::uint64_t{used_count_} << region_shift_; }
  bool has_free_region() const { return free_.next(0) < open_count_; }

  // Among the next `ahead_bytes` of free regions, gives the populator a run of uncommitted ones,
  // which then count as committed. False if it has found none.
  bool commit_ahead(std::uint64_t ahead_bytes);
  // Gives free memory back to the system, until at most `keep_bytes` are committed.
  void uncommit(std::uint64_t keep_bytes);

  // Outside a collection.
  void check() const;

 private:
  RegionSet& set_of(RegionState state);
  void set_state(const Region& region, RegionState state);
  Region* next_free_region();
  Region* find_free_run(std::uint64_t count, std::uint32_t end);
  std::uint64_t spare_bytes(Limit limit) const;
  void update_occupancy();
  void note_use(bool is_large);
  std::uint32_t core_count() const {
    return static_cast<std::uint32_t>(occupancy_.max_bytes >> region_shift_);
  }

  Reservation reservation_;
  Span range_;
  int region_shift_;
  bool marks_young_cards_;
  bool records_anchors_;
  std::uint64_t pretouched_bytes_;
  StressOptions stress_;

  CardTable cards_;
  StartTable starts_;
  PageMap pages_;
  Populator populator_;
  std::vector<Region> regions_;
  RegionMap<RegionState> states_;
  // Indexes of `states_`, which only set_state() changes.
  RegionSet free_;
  RegionSet young_;
  RegionSet old_;
  std::uint32_t used_count_ = 0;
  RegionSet grown_{regions_.size()};

  Occupancy occupancy_;
  Accounting accounting_ = Accounting::kByRegion;
  std::uint32_t open_count_ = core_count();
  std::uint32_t search_from_ = 0;
  double large_share_ = 0;  // of the regions that allocation has taken of late
  std::uint32_t used_count_when_ahead_ = ~0U;
  std::atomic<bool> has_slack_ = false;
};

}  // namespace weir::detail
