// The unit in which the heap's memory is handed out and reclaimed.
#pragma once

#include <cstdint>

#include "src/object/object_model.h"

namespace weir::detail {

// What a region is used for. Space::state() is the one place that holds it.
//
//   kFree --> kYoung --> kFromYoung, kFromLarge --> kFree, or kOld if a survivor stayed there
//     |         |              +--> kFromPinned --> kYoung
//     |         v
//     +------> kOld ---> kFromOld ----------------> kFree or kOld
//
// A full collection, or a sweep, takes a region from kYoung or kOld straight to kOld or kFree. The
// values are such that an inner loop learns what it needs from one bit, and kOld needs nothing.
enum class RegionState : std::uint8_t {
  kOld = 0,
  kYoung = 1,
  // From-space: the collection set of the evacuation under way.
  kFromYoung = 2,
  kFromPinned = 2 | 1,  // its few pinned objects stay young, and new ones will go round them
  kFromLarge = 2 | 4,   // young, and its object must not move
  kFromOld = 2 | 8,
  kFree = 16,
};

constexpr std::uint8_t bits_of(RegionState state) { return static_cast<std::uint8_t>(state); }
constexpr bool is_from_space(RegionState state) {
  return (bits_of(state) & bits_of(RegionState::kFromYoung)) != 0;
}

// Whether an object that is there when the pause ends is young.
constexpr bool stays_young(RegionState state) {
  return (bits_of(state) & bits_of(RegionState::kYoung)) != 0;
}

enum class Generation : std::uint8_t { kYoung, kOld };

// Of a region that is not free.
constexpr Generation generation_of(RegionState state) {
  const bool is_old = state == RegionState::kOld || state == RegionState::kFromOld;
  return is_old ? Generation::kOld : Generation::kYoung;
}

constexpr bool is_allowed_transition(RegionState from, RegionState to) {
  switch (to) {
    case RegionState::kOld:
      return true;
    case RegionState::kYoung:
      return from == RegionState::kFree || from == RegionState::kFromPinned;
    case RegionState::kFromPinned:
      return from == RegionState::kFromYoung;
    case RegionState::kFromYoung:
    case RegionState::kFromLarge:
      return from == RegionState::kYoung;
    case RegionState::kFromOld:
      return from == RegionState::kOld;
    case RegionState::kFree:
      return from != RegionState::kFree;
  }
  return false;
}

// Objects and fillers lie end to end from `first` to `top`. A large object starts at the bottom of
// its first region, and has the following ones to itself.
struct Region {
  Address bottom;
  Address first;  // `bottom`, unless the pages below a pinned object have been dropped
  Address top;
  Address indexed_top;     // the object-start table is valid below this object boundary
  Region* head = nullptr;  // the first region of the large object that is here
  std::uint32_t index = 0;
  std::uint32_t pins = 0;

  bool is_non_moving = false;     // it has held a non-moving object since it was last free
  bool is_bulk_promoted = false;  // made old without a trace, and not collected since
  bool is_cut_short = false;      // allocation left it for a pause, and not because it was full
  bool has_anchors = false;       // see StartTable::anchor
  bool may_hold_traced = false;   // if not, no object below indexed_top has a trace callback

  Span used() const { return {first, top}; }
  bool is_large() const { return head != nullptr; }
  // Whether it holds a part of a large object that has no slots.
  bool holds_large_data(const ObjectModel& model) const {
    return is_large() && !model.shape(Ref(head->bottom)).has_slots();
  }
  // Whether objects start here.
  bool has_starts() const { return head == nullptr || head == this; }
  // Whether those that are not pinned may move, and whether all may.
  bool can_be_evacuated() const { return !is_large() && !is_non_moving; }
  bool is_movable() const { return can_be_evacuated() && pins == 0; }
};

// These two have no branch: a scan meets null and references in an order that cannot be guessed.

// The target's address, or for null `otherwise`.
inline Address address_or(Ref target, Address otherwise) {
  const std::uint64_t mask = std::uint64_t{0} - std::uint64_t{!target};
  return Address(target.address().bits() | (otherwise.bits() & mask));
}
// Whether `target` is an object in another region than `slot`.
inline bool leaves_region(Address slot, Ref target, int region_shift) {
  const std::uint64_t mask = std::uint64_t{!target} - 1;
  return ((slot.bits() ^ target.address().bits()) & mask) >> region_shift != 0;
}

}  // namespace weir::detail
