// Which cards point into the old regions that low-pause may evacuate.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "src/base/check.h"
#include "src/base/native_memory.h"
#include "src/object/slot_walk.h"
#include "src/space/space.h"

namespace weir::detail {

// The remembered-set invariant, which holds once a cycle has ended: a slot of a live old object
// that points into another, tracked region has its card in that region's set, or its card is dirty.
// Marking, card scans and collector copies all feed the sets.
//
// A large array's cards are dirtied again and again, and each scan would add all of their
// references once more. So marking and its pauses leave such arrays out, and the sweep adds them
// once.
//
// One thread at a time adds to them.
class RememberedSets {
 public:
  explicit RememberedSets(Space& space)
      : space_(space),
        tracked_(space.range(), space.region_shift()),
        sets_(space.range(), space.region_shift()),
        max_cards_(space.region_bytes() / kRegionBytesPerCard) {}

  // How far the invariant holds.
  enum class Coverage : std::uint8_t {
    kMarkedObjects,  // while marking, which leaves out large arrays
    kSmallObjects,   // while the sweep adds those
    kComplete,
  };
  Coverage coverage = Coverage::kComplete;

  // Whether any region may be tracked.
  bool is_active() const { return is_active_; }
  // Whether a scan of this old region's cards has sets to feed.
  bool is_fed_by(const Region& region, const ObjectModel& model) const {
    return is_active_ && (coverage != Coverage::kMarkedObjects || !region.holds_large_array(model));
  }
  bool is_tracked(Address place) const { return atomic_read<std::uint8_t>(flag(place)) != 0; }
  // For a hot loop in a pause: 1 for a tracked region, and otherwise 0.
  RegionMap<std::uint8_t>::View tracked() const { return tracked_.view(); }
  // Whether a slot at `place` that refers to `target` belongs in a set.
  bool wants(Address place, Ref target) const {
    return leaves_region(place, target, space_.region_shift()) && is_tracked(target.address());
  }

  void track(const Region& region) {
    WEIR_CHECK(space_.state(region) == RegionState::kOld, "only old regions have remembered sets");
    atomic_write(flag(region.bottom), std::uint8_t{1});
    is_active_ = true;
  }
  void untrack(Address place) {
    atomic_write(flag(place), std::uint8_t{0});
    sets_[place] = std::vector<std::uint32_t>();
  }
  // Leaves the next cycle to free what these regions could have. Other workers may be at work.
  void give_up_all() {
    for (std::uint32_t index = 0; index < space_.open_region_count(); ++index) {
      const Address bottom = space_.region(index).bottom;
      if (is_tracked(bottom)) untrack(bottom);
    }
  }
  void untrack_all() {
    if (!std::exchange(is_active_, false)) return;
    space_.for_each(Generation::kOld, [&](const Region& region) { untrack(region.bottom); });
  }

  // A region that too much points into would take too long to evacuate, and is given up. So is
  // one whose set has no memory.
  void add(Address place, Ref target) {
    if (!is_tracked(target.address())) return;
    std::vector<std::uint32_t>& set = sets_[target.address()];
    const auto card = static_cast<std::uint32_t>((place - space_.range().begin) >> kCardShift);
    if (!set.empty() && set.back() == card) return;
    if (!try_append(set, card) || set.size() > max_cards_) untrack(target.address());
  }

  // Adds a part of a reference array, which mutators may be writing.
  void add_elements(Span part, const ObjectModel& model) {
    with_encoding(model.codec().encoding, [&]<RefEncoding kEncoding>() {
      const RefCodec codec = model.codec<kEncoding>();
      walk_elements<kEncoding>(part, [&](Address slot) {
        const Address target = address_or(codec.unbox(codec.read(slot)), slot);
        if (is_tracked(target)) add(slot, Ref(target));
      });
    });
  }

  // Adds what such an array has besides, if it is a tail.
  void add_fields(Ref object, const ObjectModel& model) {
    with_encoding(model.codec().encoding, [&]<RefEncoding kEncoding>() {
      walk_mapped_slots<kEncoding>(object, model.shape(object).slot_map, [&](Address slot) {
        if (const Ref target = model.target({slot})) add(slot, target);
      });
    });
  }

  std::size_t size(const Region& region) const { return sets_[region.bottom].size(); }
  // Calls `visit(Address)` with the start of each card, perhaps more than once. A card's region may
  // have been freed, or reused, since it was added.
  template <class Visit>
  void for_each_card(const Region& region, Visit&& visit) const {
    for (const std::uint64_t card : sets_[region.bottom]) {
      visit(space_.range().begin + card * kCardBytes);
    }
  }

  void check() const {
    for (std::uint32_t index = 0; index < space_.open_region_count(); ++index) {
      const Region& region = space_.region(index);
      WEIR_CHECK(is_tracked(region.bottom) ? is_active_ && space_.state(region) == RegionState::kOld
                                           : size(region) == 0,
                 "only tracked regions have remembered sets, and they are old");
    }
  }

 private:
  // A set may have a card for so many bytes of its region: then scanning it costs eight times as
  // much as copying a full region.
  static constexpr std::uint64_t kRegionBytesPerCard = 32;

  Address flag(Address place) const { return Address::of(&tracked_[place]); }

  Space& space_;
  RegionMap<std::uint8_t> tracked_;
  RegionMap<std::vector<std::uint32_t>> sets_;
  std::size_t max_cards_;
  bool is_active_ = false;
};

// What one of several workers has for the sets, until it is its turn.
class RememberedLog {
 public:
  std::size_t size() const { return entries_.size(); }
  bool is_empty() const { return entries_.empty() && !is_incomplete_; }
  void add(Address place, Ref target) {
    if (!is_incomplete_) is_incomplete_ = !try_append(entries_, std::pair(place, target));
  }
  void move_to(RememberedSets& sets) {
    if (std::exchange(is_incomplete_, false)) sets.give_up_all();
    for (const auto& [place, target] : entries_) sets.add(place, target);
    entries_.clear();
  }

 private:
  std::vector<std::pair<Address, Ref>> entries_;
  bool is_incomplete_ = false;
};

}  // namespace weir::detail
