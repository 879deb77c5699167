// Which old regions are worth evacuating, and at what cost.
#pragma once

#include <cstdint>

#include "src/gc/policy/measurements.h"
#include "src/space/occupancy.h"

namespace weir::detail {

// Freeing a region takes about as long as copying so many bytes.
inline constexpr std::uint64_t kRegionWork = 512;

// With more cards than this, and so more than one for each of its objects, a region holds something
// popular. It is evacuated only if that fits in a pause.
constexpr std::uint64_t popular_cards(std::uint64_t live_bytes) {
  constexpr std::uint64_t kSmallObjectBytes = 16;
  return live_bytes / kSmallObjectBytes + 1;
}

// Evacuating any region takes a pass over the whole heap to rank its cards. Meanwhile the heap
// fills by about half as much again as it did during marking, which the regions have to make up
// for.
constexpr bool is_worth_ranking(std::uint64_t freed_bytes, std::uint64_t filled_bytes,
                                const Occupancy& heap) {
  constexpr std::uint64_t kLeastGainDivisor = 32;
  return freed_bytes >= std::max(filled_bytes / 2, heap.occupied_bytes / kLeastGainDivisor);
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

// Space is short while garbage takes more than a third of the room that the live objects leave
// below the limit. Until then it is cheaper to grow.
constexpr bool is_space_short(std::uint64_t live_bytes, const Occupancy& heap) {
  return heap.occupied_bytes > (2 * live_bytes + heap.max_bytes) / 3;
}

// Old survivors may take half of what is left; the other half is for young ones.
constexpr std::uint64_t old_copy_room_bytes(const Occupancy& heap) {
  return (heap.max_bytes - heap.occupied_bytes) / 2;
}

// How the mixed pauses of one cycle are going.
struct MixedHistory {
  // The copy_work() for each byte that was live at the end of marking. It falls as those die.
  double work_per_live_byte = 1;
  std::uint32_t losses = 0;  // in a row, of those that promoted more than they freed
  std::uint32_t misses = 0;  // pauses since the last, which have left their cards pending instead
  bool is_forced = false;    // none would fit its target, and the heap has no room to wait

  // One may have been cut short by the cards that it found.
  bool is_losing_ground() const { return losses >= 2; }
  // While ranking is well ahead of the program, each miss leaves far fewer cards to the next pause.
  bool is_outrun() const { return misses >= 3; }
};

constexpr MixedHistory after_mixed(MixedHistory mixed, const YoungOutcome& outcome,
                                   std::uint64_t live_bytes, std::uint64_t freed_bytes) {
  // The next regions are younger, and may have kept more.
  constexpr double kMargin = 1.25;
  constexpr double kLeastWork = 0.5;
  const double sample = kMargin * as_real(outcome.work.old_copy) / as_real(live_bytes + 1);
  const std::uint64_t promoted_bytes =
      outcome.was_traced ? outcome.survived_bytes : outcome.allocated_bytes;
  return {.work_per_live_byte = std::clamp(sample, kLeastWork, 1.0),
          .losses = freed_bytes < promoted_bytes ? mixed.losses + 1 : 0,
          .misses = 0,
          .is_forced = mixed.is_forced};
}

}  // namespace weir::detail
