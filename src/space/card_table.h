// One byte for each 512 bytes of the heap, which the post-barrier dirties.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <vector>

#include "src/base/byte_scan.h"
#include "src/space/reservation.h"
#include "weir/detail/atomics.h"
#include "weir/heap_options.h"

namespace weir::detail {

inline constexpr std::uint8_t kCardShift = 9;
inline constexpr std::uint64_t kCardBytes = 1U << kCardShift;
// Cards are searched in aligned groups, of which the smallest region has one.
inline constexpr std::uint64_t kGroupCards = 32;
inline constexpr std::uint64_t kCardGroupBytes = kGroupCards * kCardBytes;

// How many cards a span that begins on one touches.
inline std::uint64_t card_count(Span span) {
  return align_up(span.size_bytes(), kCardBytes) / kCardBytes;
}

// A byte for each card of a group, and a word with the top bit of each.
using GroupBytes = std::array<std::uint8_t, kGroupCards>;
inline std::uint32_t top_bits_of(const GroupBytes& bytes) {
  // The product has the top bit of each byte in its own top byte.
  constexpr std::uint64_t kTopBits = 0x8080'8080'8080'8080;
  constexpr std::uint64_t kGather = 0x0002'0408'1020'4081;
  const auto words = std::bit_cast<std::array<std::uint64_t, kGroupCards / 8>>(bytes);
  std::uint32_t mask = 0;
  for (std::size_t i = 0; i < words.size(); ++i)
    mask |= static_cast<std::uint32_t>((words[i] & kTopBits) * kGather >> 56) << 8 * i;
  return mask;
}

struct CardCount {
  std::uint64_t cards = 0;
  std::uint64_t runs = 0;  // of neighbours
};

// The card invariant: a slot of an old object that refers to a young one has a dirty card. With the
// g1 barrier that card is also in a thread's queue, or within its region's queued bounds.
//
// An old region's cards are clean or dirty. Other regions' cards are never read by the collector.
class CardTable {
 public:
  static constexpr std::uint8_t kDirty = 0;
  static constexpr std::uint8_t kYoung = 2;
  static constexpr std::uint8_t kClean = 0xff;

  CardTable(Reservation& heap, const HeapOptions& options);

  Address biased_base() const { return biased_base_; }
  bool is_queued() const { return is_queued_; }
  bool is_dirty(Address place) const { return atomic_read<std::uint8_t>(card(place)) == kDirty; }

  // Dirties a card as the barrier would. Any thread may call these three.
  void dirty(Address place) {
    if (is_dirty(place)) return;
    atomic_write(card(place), kDirty);
    if (is_queued()) enqueue(card(place));
  }
  void dirty(Span span);
  // Consumes an entry of a card queue.
  void enqueue(Address card);

  // The same for a part of one region, faster.
  void dirty_in_pause(Span span);
  // Sets each card that `span` touches.
  void fill(Span span, std::uint8_t value);

  // The part of the region at `bottom` that the queues have named, which may be empty.
  Span queued_span(Address bottom) const;
  // The same for a region's index: whether it is not empty.
  bool has_queued(std::uint32_t region) const {
    return bounds_[region].end.load(std::memory_order_relaxed) != 0;
  }
  void forget_queued(Address bottom);

  // With no queues, a pause can find those bounds itself, as it counts the dirty cards. Between
  // these two the table is queued, once each old region has been surveyed.
  void begin_survey() { is_queued_ = true; }
  void end_survey() { is_queued_ = has_queues_; }
  // Counts the dirty cards of an old region's objects. Any worker may call it.
  CardCount survey(Span used);
  // In a pause: a bit for each card of a group that is not clean.
  std::uint32_t dirty_mask(Address group) const;
  // In a pause: calls `visit(Address group, mask)` for each that has such a card in `span`.
  template <class Visit>
  void for_each_dirty_group(Span span, Visit&& visit) const {
    const auto* const end = card_after(span).as<std::uint8_t>();
    for (Address group = align_down(span.begin, kCardGroupBytes); group < span.end;
         group += kCardGroupBytes) {
      const std::uint8_t* const found = skip_bytes(card(group).as<std::uint8_t>(), end, kClean);
      if (found == end) return;
      group = align_down(place_of(Address::of(found)), kCardGroupBytes);
      visit(group, dirty_mask(group));
    }
  }

  // Cleans the first run of dirty cards in `span`, up to `max_bytes` of it, and gives the addresses
  // that it covers; an empty span if there is none.
  Span take_dirty_run(Span span, std::uint64_t max_bytes);

 private:
  // Card numbers within a region.
  struct Bounds {
    std::atomic<std::uint32_t> first{~0U};
    std::atomic<std::uint32_t> end{0};
  };

  Address card(Address place) const { return biased_base_ + (place.bits() >> kCardShift); }
  Address card_after(Span span) const { return card(span.end + (kCardBytes - 1)); }
  Address place_of(Address card) const { return Address((card - biased_base_) << kCardShift); }

  Address heap_base_;
  int region_shift_;

  Address biased_base_;
  bool has_queues_;  // as the g1 barrier has
  bool is_queued_ = has_queues_;
  std::vector<Bounds> bounds_;  // by region
};

}  // namespace weir::detail
