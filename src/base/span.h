// Sizes, and ranges of addresses.
#pragma once

#include <algorithm>
#include <cstdint>

#include "weir/detail/alignment.h"
#include "weir/value.h"

namespace weir::detail {

inline constexpr std::uint64_t kWordBytes = 8;
inline constexpr std::uint64_t kKiB = 1 << 10;
inline constexpr std::uint64_t kMiB = 1 << 20;
inline constexpr std::uint64_t kGiB = 1 << 30;

// How far `a` exceeds `b`, or 0.
constexpr std::uint64_t excess(std::uint64_t a, std::uint64_t b) { return a - std::min(a, b); }

constexpr Address align_up(Address address, std::uint64_t alignment) {
  return Address(align_up(address.bits(), alignment));
}
constexpr Address align_down(Address address, std::uint64_t alignment) {
  return Address(align_down(address.bits(), alignment));
}

// The addresses from `begin` up to `end`.
struct Span {
  Address begin;
  Address end;

  std::uint64_t size_bytes() const { return end - begin; }
  bool is_empty() const { return begin >= end; }
  bool contains(Address address) const { return begin <= address && address < end; }
  Span within(Span other) const { return {std::max(begin, other.begin), std::min(end, other.end)}; }
  static constexpr Span everything() { return {Address(), Address(~std::uint64_t{0})}; }
};

}  // namespace weir::detail
