// One bit for each word of the heap.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

#include "src/base/byte_scan.h"
#include "src/object/object_model.h"
#include "src/space/reservation.h"

namespace weir::detail {

// Marking sets the bits of all of an object's words, so live sizes, gaps and forwarding addresses
// all come from the bitmap, without a look at the heap. A large object has only its first bit set.
//
// This is a view, cheap to copy. Spans begin on a block unless a comment says otherwise.
class MarkBitmap {
 public:
  static constexpr std::uint64_t kBlockBytes = 64 * kWordBytes;  // what one word of bits covers

  static constexpr std::uint64_t kHeapBytesPerByte = 64;

  // Maps a new one, which lasts as long as the heap.
  explicit MarkBitmap(Reservation& heap)
      : biased_(heap.add_table(std::countr_zero(kHeapBytesPerByte), "a mark bitmap")) {}

  std::uint64_t* word(Address place) const {
    return biased_.as<std::uint64_t>() + place.bits() / kBlockBytes;
  }
  std::uint64_t bits(Address place) const { return __atomic_load_n(word(place), __ATOMIC_RELAXED); }
  bool is_marked(Address place) const { return (bits(place) >> bit_index(place) & 1) != 0; }

  // False if the object was marked already. `is_shared`: other threads may be marking.
  bool mark(Address object, std::uint64_t size_bytes, bool is_shared) const {
    const std::uint64_t count = size_bytes / kWordBytes;
    const std::uint64_t room = 64 - bit_index(object);
    if (!mark_words(object, kAll >> (64 - std::min(count, room)), is_shared)) return false;
    if (count > room) mark_rest(word(object) + 1, count - room);
    return true;
  }
  // The same for an object of at most 64 words, given a bit for each.
  [[gnu::always_inline]] bool mark_words(Address object, std::uint64_t word_map,
                                         bool is_shared) const {
    const std::uint64_t first = bit_index(object);
    const std::uint64_t mask = word_map << first;
    std::uint64_t seen = bits(object);
    do {
      if ((seen >> first & 1) != 0) return false;
      if (!is_shared) __atomic_store_n(word(object), seen | mask, __ATOMIC_RELAXED);
    } while (is_shared && !__atomic_compare_exchange_n(word(object), &seen, seen | mask, true,
                                                       __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    if (mask >> first != word_map) [[unlikely]] {
      const Address next = object + kBlockBytes;
      const std::uint64_t rest = word_map >> (64 - first);
      if (is_shared)
        __atomic_fetch_or(word(next), rest, __ATOMIC_RELAXED);
      else
        __atomic_store_n(word(next), bits(next) | rest, __ATOMIC_RELAXED);
    }
    return true;
  }

  // For one thread. The span may begin anywhere.
  void unmark(Span object) const {
    for (Address at = object.begin; at < object.end; at += kWordBytes)
      *word(at) &= ~(std::uint64_t{1} << bit_index(at));
  }

  // The marked bytes in the block of `place` that lie below it.
  std::uint64_t marked_bytes_before(Address place) const {
    return bytes_of(bits(place) & ~(kAll << bit_index(place)));
  }
  static std::uint64_t bytes_of(std::uint64_t bits) {
    return static_cast<std::uint64_t>(std::popcount(bits)) * kWordBytes;
  }
  std::uint64_t marked_bytes(Span span) const {
    std::uint64_t total = 0;
    for (Address at = span.begin; at < span.end; at += kBlockBytes) total += bytes_of(bits(at));
    return total;
  }

  // The first run of marked words in `span`, which may begin anywhere. If there is none, an empty
  // span at its end.
  Span next_run(Span span) const {
    const Address begin = find(span, 0);
    return {begin, find({begin, span.end}, kAll)};
  }
  // Calls `visit(Span)` for each run.
  template <class Visit>
  void for_each_run(Span span, Visit&& visit) const {
    for (Span run = next_run(span); !run.is_empty(); run = next_run({run.end, span.end}))
      visit(run);
  }
  // Calls `visit(Span)` for each gap before, between and after the runs.
  template <class Visit>
  void for_each_gap(Span span, Visit&& visit) const {
    for (Address at = span.begin; at < span.end;) {
      const Span run = next_run({at, span.end});
      if (at != run.begin) visit(Span{at, run.begin});
      at = run.end;
    }
  }
  // The start of the run that reaches up to `block`, or `block` itself if none does.
  Address run_start(Address block, Address floor) const {
    while (block > floor && bits(block - 1) == kAll) block = block - kBlockBytes;
    if (block == floor) return floor;
    return block - static_cast<std::uint64_t>(std::countl_one(bits(block - 1))) * kWordBytes;
  }

  // Faults in the span's bits, and leaves them as they are.
  void populate(Span span) const {
    Mapping::populate(Address::of(word(span.begin)), span.size_bytes() / kHeapBytesPerByte);
  }
  void clear(Span span) const {
    std::memset(word(span.begin), 0, align_up(span.size_bytes(), kBlockBytes) / kHeapBytesPerByte);
  }

 private:
  static constexpr std::uint64_t kAll = ~std::uint64_t{0};

  static std::uint64_t bit_index(Address place) { return place.bits() / kWordBytes % 64; }

  static void mark_rest(std::uint64_t* next, std::uint64_t count) {
    for (; count >= 64; count -= 64) __atomic_store_n(next++, kAll, __ATOMIC_RELAXED);
    if (count != 0) __atomic_fetch_or(next, kAll >> (64 - count), __ATOMIC_RELAXED);
  }

  // The first word in `span` whose bit differs from those of `skipped`, or the span's end.
  Address find(Span span, std::uint64_t skipped) const {
    if (span.is_empty()) return span.end;
    Address from = span.begin;
    std::uint64_t differing = (bits(from) ^ skipped) >> bit_index(from);
    if (differing == 0) {
      const auto* const next = reinterpret_cast<const std::uint8_t*>(word(from) + 1);
      const auto* const end = reinterpret_cast<const std::uint8_t*>(word(span.end - 1) + 1);
      const std::uint8_t* const found = skip_bytes(next, end, static_cast<std::uint8_t>(skipped));
      if (found == end) return span.end;
      from = Address((Address::of(found) - biased_) * kHeapBytesPerByte);
      differing = *found ^ skipped;
    }
    const auto distance = static_cast<std::uint64_t>(std::countr_zero(differing));
    return std::min(from + distance * kWordBytes, span.end);
  }

  Address biased_;
};

}  // namespace weir::detail
