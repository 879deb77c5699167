// The reserved range, its regions, and the tables that cover it.
#pragma once

#include <cstdint>
#include <vector>

#include "src/space/card_table.h"
#include "src/space/occupancy.h"
#include "src/space/region.h"
#include "src/space/region_map.h"
#include "src/space/reservation.h"
#include "src/space/start_table.h"
#include "weir/heap_options.h"

namespace weir::detail {

// Whoever changes it holds the heap's lock, or as a pause's worker the copy space's.
class Space {
 public:
  // The options have their defaults filled in.
  explicit Space(const HeapOptions& options);

  Span range() const { return range_; }
  // The encoding that suits where the range landed.
  const RefCodec& codec() const { return reservation_.codec(); }
  Reservation& reservation() { return reservation_; }
  CardTable& cards() { return cards_; }
  StartTable& starts() { return starts_; }

  // ---- Regions

  int region_shift() const { return region_shift_; }
  std::uint64_t region_bytes() const { return std::uint64_t{1} << region_shift_; }
  std::uint32_t region_count() const { return static_cast<std::uint32_t>(regions_.size()); }
  // An object above this size gets regions of its own.
  std::uint64_t max_small_bytes() const { return region_bytes() / 2; }

  Region& region(std::uint32_t index) { return regions_[index]; }
  Region& region_of(Address place) { return regions_[(place - range_.begin) >> region_shift_]; }
  Span extent(const Region& region) const {
    return {region.bottom, region.bottom + region_bytes()};
  }

  RegionState state(Address place) const { return states_[place]; }
  RegionState state(const Region& region) const { return state(region.bottom); }
  // For a place that may be in a free region, which another worker may be taking.
  RegionState racing_state(Address place) const {
    return RegionState{atomic_read<std::uint8_t>(Address::of(&states_[place]))};
  }
  // For a hot loop, to read.
  RegionMap<RegionState>::View states() const { return states_.view(); }
  bool is_young(Ref object) const { return state(object.address()) == RegionState::kYoung; }

  // By ascending address, from-space included. `visit(Region&)` may release or promote its region.
  template <class Visit>
  void for_each(Generation generation, Visit&& visit) {
    const RegionSet& set = generation == Generation::kYoung ? young_ : old_;
    for (auto i = set.next(0); i != RegionSet::kNone; i = set.next(i + 1)) visit(regions_[i]);
  }
  // The same for both generations, but `visit` releases nothing.
  template <class Visit>
  void for_each_used(Visit&& visit) {
    for (std::uint32_t i = 0, left = used_count(); left != 0; ++i) {
      if (state(regions_[i]) == RegionState::kFree) continue;
      visit(regions_[i]);
      --left;
    }
  }

  // ---- Handing out and taking back. The capacity is the caller's to respect.

  // An empty region, or null.
  Region* acquire(Generation generation);
  void acquire(Region& region, Generation generation);
  // The first of enough adjacent regions, or null. `is_zero` says whether all were uncommitted.
  Region* acquire_large(std::uint64_t size_bytes, bool& is_zero);
  void release(Region& region);
  // Makes a region old, with clean cards and no index.
  void make_old(Region& region);
  // Makes a young or old region from-space, until it is released or made old.
  void add_to_collection_set(Region& region);
  // Fills memory that no object uses, under the poison stress mode.
  void poison(Span dead) const;

  // ---- Sizes

  const Occupancy& occupancy() const { return occupancy_; }
  std::uint64_t capacity_bytes() const { return occupancy_.capacity_bytes; }
  std::uint64_t occupied_bytes() const { return occupancy_.occupied_bytes; }
  std::uint64_t free_bytes() const { return occupancy_.free_bytes(); }
  // To Occupancy::nearest_capacity.
  void set_capacity(std::uint64_t wanted_bytes) {
    occupancy_.capacity_bytes = occupancy_.nearest_capacity(wanted_bytes);
  }
  std::uint64_t committed_bytes() const { return std::uint64_t{committed_count_} << region_shift_; }
  std::uint64_t used_bytes();
  // Among the first `ahead_bytes` of free regions, counts a run of uncommitted ones as committed,
  // within the capacity. Gives that run, which may be empty, for populate().
  Span commit_ahead(std::uint64_t ahead_bytes);
  // Faults in regions and their start table. It changes nothing, so it needs no lock.
  void populate(Span regions) const;
  // Gives free regions back to the system, until at most `keep_bytes` are committed.
  void uncommit(std::uint64_t keep_bytes);

  // Outside a collection.
  void check() const;

 private:
  RegionSet& set_of(RegionState state);
  void set_state(const Region& region, RegionState state);
  std::uint32_t used_count() const {
    return static_cast<std::uint32_t>(occupied_bytes() >> region_shift_);
  }

  Reservation reservation_;
  Span range_;

  int region_shift_;
  bool marks_young_cards_;
  StressOptions stress_;

  CardTable cards_;
  StartTable starts_;
  std::vector<Region> regions_;
  RegionMap<RegionState> states_;
  // Indexes of `states_`, which only set_state() changes.
  RegionSet free_;
  RegionSet young_;
  RegionSet old_;

  Occupancy occupancy_;
  std::uint32_t committed_count_ = 0;
  std::uint32_t search_from_ = 0;
};

}  // namespace weir::detail
