#include "src/space/card_table.h"

#include <bit>
#include <cstring>

#include "weir/detail/barrier_traits.h"

namespace weir::detail {

// With no bias, a barrier needs no constant for the table.
CardTable::CardTable(Reservation& heap, const HeapOptions& options)
    : heap_base_(heap.range().begin),
      region_shift_(std::countr_zero(options.region_bytes)),
      biased_base_(heap.add_table(kCardShift, "the card table", true)),
      has_queues_(traits_of(*options.barrier).has_card_queue),
      bounds_(heap.range().size_bytes() >> region_shift_) {}

void CardTable::dirty(Span span) {
  for (Address at = card(span.begin); at < card_after(span); at += 1) dirty(place_of(at));
}

void CardTable::dirty_in_pause(Span span) {
  fill(span, kDirty);
  if (!is_queued() || span.is_empty()) return;
  enqueue(card(span.begin));
  enqueue(card(span.end - 1));
}

void CardTable::enqueue(Address card) {
  const std::uint64_t offset = place_of(card) - heap_base_;
  Bounds& bounds = bounds_[offset >> region_shift_];
  const auto number =
      static_cast<std::uint32_t>((offset & ((1U << region_shift_) - 1)) >> kCardShift);

  constexpr auto kRelaxed = std::memory_order_relaxed;
  std::uint32_t seen = bounds.first.load(kRelaxed);
  while (number < seen && !bounds.first.compare_exchange_weak(seen, number, kRelaxed)) continue;
  seen = bounds.end.load(kRelaxed);
  while (number >= seen && !bounds.end.compare_exchange_weak(seen, number + 1, kRelaxed)) continue;
}

void CardTable::fill(Span span, std::uint8_t value) {
  if (span.is_empty()) return;
  std::memset(card(span.begin).as<void>(), value, card_after(span) - card(span.begin));
}

Span CardTable::queued_span(Address bottom) const {
  const Bounds& bounds = bounds_[(bottom - heap_base_) >> region_shift_];
  const std::uint32_t end = bounds.end.load(std::memory_order_relaxed);
  if (end == 0) return {bottom, bottom};
  return {bottom + bounds.first.load(std::memory_order_relaxed) * kCardBytes,
          bottom + end * kCardBytes};
}

void CardTable::forget_queued(Address bottom) {
  if (!is_queued()) return;
  Bounds& bounds = bounds_[(bottom - heap_base_) >> region_shift_];
  bounds.first.store(~0U, std::memory_order_relaxed);
  bounds.end.store(0, std::memory_order_relaxed);
}

std::uint32_t CardTable::dirty_mask(Address group) const {
  static_assert(kClean >> 7 == 1 && kDirty >> 7 == 0 && kYoung >> 7 == 0);
  GroupBytes cards{};
  std::memcpy(cards.data(), card(group).as<void>(), sizeof cards);
  return ~top_bits_of(cards);
}

CardCount CardTable::survey(Span used) {
  if (used.is_empty()) return {};
  const Address bottom = align_down(used.begin, std::uint64_t{1} << region_shift_);
  const Span searched = has_queues_ ? queued_span(bottom).within(used) : used;
  forget_queued(bottom);

  CardCount count;
  Span dirty;
  if (searched.is_empty()) return count;
  for_each_dirty_group(searched, [&](Address group, std::uint32_t mask) {
    dirty = {count.cards == 0 ? group : dirty.begin, group + kCardGroupBytes};
    count.cards += static_cast<std::uint64_t>(std::popcount(mask));
    count.runs += static_cast<std::uint64_t>(std::popcount(mask & ~(mask << 1)));
  });
  if (count.cards == 0) return count;
  enqueue(card(dirty.begin));
  enqueue(card(dirty.end - 1));
  return count;
}

Span CardTable::take_dirty_run(Span span, std::uint64_t max_bytes) {
  if (span.is_empty()) return {};
  const auto* const end = card_after(span).as<std::uint8_t>();
  const Address first = Address::of(skip_bytes(card(span.begin).as<std::uint8_t>(), end, kClean));
  auto* next = first.as<std::uint8_t>();
  const auto* const limit =
      next + std::min<std::uint64_t>(Address::of(end) - first, max_bytes / kCardBytes);
  while (next != limit && *next != kClean) *next++ = kClean;
  return Span{place_of(first), place_of(Address::of(next))}.within(span);
}

}  // namespace weir::detail
