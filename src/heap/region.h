// The unit in which the heap's memory is handed out and reclaimed.
#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <vector>

#include "src/object/object_model.h"

namespace weir::detail {

enum class Generation : std::uint8_t { kFree, kYoung, kOld };

// Objects and fillers lie end to end from `bottom` to `top`. A large object starts at the bottom of
// its first region, and has the following ones to itself.
struct Region {
  Address bottom;
  Address top;
  Address indexed_top;     // the object-start table is valid below this object boundary
  Region* head = nullptr;  // the first region of the large object that is here
  std::uint32_t index = 0;
  std::uint32_t pins = 0;
  Generation generation = Generation::kFree;
  bool is_committed = false;         // if not, it reads as zero
  bool is_non_moving = false;        // it has held a non-moving object since it was last free
  bool is_untraced = false;          // promoted in place, and not collected since
  bool may_hold_traced = false;      // if not, no object below indexed_top has a trace callback
  std::atomic<bool> is_kept{false};  // the evacuation under way has left an object here

  Span used() const { return {bottom, top}; }
  bool is_large() const { return head != nullptr; }
  // Whether it holds a part of a large array of references.
  bool holds_large_array(const ObjectModel& model) const {
    return is_large() && model.shape(Ref(head->bottom)).rest == Shape::Rest::kElements;
  }
  // Whether objects start here.
  bool has_starts() const { return head == nullptr || head == this; }
  bool is_movable() const { return !is_large() && !is_non_moving && pins == 0; }
};

// What the inner loops ask of a region, in one byte.
namespace region_flag {
inline constexpr std::uint8_t kYoung = 1;       // young, and not being evacuated
inline constexpr std::uint8_t kCollecting = 2;  // being evacuated
inline constexpr std::uint8_t kStays = 4;       // ... but its objects must not move
inline constexpr std::uint8_t kTenured = 8;     // ... and it is old
}  // namespace region_flag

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

// A byte or word for each region, found from any address in it.
template <class T>
class RegionMap {
 public:
  RegionMap(Span heap, int region_shift)
      : entries_(heap.size_bytes() >> region_shift),
        view_{Address::of(entries_.data()) - (heap.begin.bits() >> region_shift) * sizeof(T),
              region_shift} {}

  // Two words that a hot loop can keep in registers.
  struct View {
    Address biased;
    int shift;
    T& operator[](Address place) const {
      return *(biased + (place.bits() >> shift) * sizeof(T)).template as<T>();
    }
  };

  View view() const { return view_; }
  T& operator[](Address place) const { return view_[place]; }

 private:
  std::vector<T> entries_;
  View view_;
};

// A set of region indices.
class RegionSet {
 public:
  static constexpr std::uint32_t kNone = ~0U;

  explicit RegionSet(std::uint64_t limit) : words_((limit + 63) / 64) {}

  void add(std::uint32_t index) { words_[index / 64] |= bit(index); }
  void remove(std::uint32_t index) { words_[index / 64] &= ~bit(index); }

  // The lowest member that is at least `from`, or kNone.
  std::uint32_t next(std::uint32_t from) const {
    std::uint64_t mask = ~(bit(from) - 1);
    for (std::uint32_t word = from / 64; word < words_.size(); ++word, mask = ~std::uint64_t{0}) {
      const std::uint64_t members = words_[word] & mask;
      if (members != 0) return word * 64 + static_cast<std::uint32_t>(std::countr_zero(members));
    }
    return kNone;
  }

 private:
  static std::uint64_t bit(std::uint32_t index) { return std::uint64_t{1} << index % 64; }

  std::vector<std::uint64_t> words_;
};

}  // namespace weir::detail
