// Tables with an entry for each region.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "src/base/span.h"

namespace weir::detail {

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

  // By the regions' indices.
  std::span<const T> entries() const { return entries_; }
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
  void clear() { std::ranges::fill(words_, 0); }

  bool contains(std::uint32_t index) const { return (words_[index / 64] & bit(index)) != 0; }

  // The lowest member from `from` up to `end`, or kNone.
  std::uint32_t next(std::uint32_t from, std::uint32_t end = kNone) const {
    const std::size_t end_word = std::min(words_.size(), std::size_t{end} / 64 + 1);
    std::uint64_t mask = ~(bit(from) - 1);
    for (std::uint32_t word = from / 64; word < end_word; ++word, mask = ~std::uint64_t{0}) {
      const std::uint64_t members = words_[word] & mask;
      if (members == 0) continue;
      const std::uint32_t index = word * 64 + static_cast<std::uint32_t>(std::countr_zero(members));
      return index < end ? index : kNone;
    }
    return kNone;
  }
  // The highest member below `end`, or kNone.
  std::uint32_t previous(std::uint32_t end) const {
    while (end != 0) {
      const std::uint32_t word = (end - 1) / 64;
      const std::uint64_t members = words_[word] & (2 * bit(end - 1) - 1);
      if (members != 0) return word * 64 + static_cast<std::uint32_t>(std::bit_width(members)) - 1;
      end = word * 64;
    }
    return kNone;
  }

 private:
  static std::uint64_t bit(std::uint32_t index) { return std::uint64_t{1} << index % 64; }

  std::vector<std::uint64_t> words_;
};

}  // namespace weir::detail
