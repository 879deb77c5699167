// Which old regions are worth evacuating, and at what cost.
#pragma once

#include <cstdint>

#include "src/space/occupancy.h"

namespace weir::detail {

// In units of a byte copied. Scanning a remembered card takes as long as copying half of it.
constexpr std::uint64_t evacuation_work(std::uint64_t live_bytes, std::uint64_t remembered_cards) {
  constexpr std::uint64_t kCardWork = 256;
  return live_bytes + remembered_cards * kCardWork;
}

// A region that is mostly empty is always worth evacuating. While space is short, so is any that
// frees a byte for each four that it copies.
constexpr bool is_worth_evacuating(std::uint64_t live_bytes, std::uint64_t region_bytes,
                                   bool is_space_short) {
  constexpr std::uint64_t kLivePercentAlways = 40;
  constexpr std::uint64_t kLivePercentWhenShort = 80;
  return live_bytes * 100 <=
         region_bytes * (is_space_short ? kLivePercentWhenShort : kLivePercentAlways);
}

// Space is short while garbage takes more than a third of the room that the live objects leave.
constexpr bool is_space_short(std::uint64_t live_bytes, const Occupancy& heap) {
  return heap.occupied_bytes > (2 * live_bytes + heap.capacity_bytes) / 3;
}

// Old survivors may take half of what is left; the other half is for young ones.
constexpr std::uint64_t old_copy_room_bytes(const Occupancy& heap) {
  return (heap.max_bytes - heap.occupied_bytes) / 2;
}

}  // namespace weir::detail
