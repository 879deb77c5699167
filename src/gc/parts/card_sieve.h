// Tells from a card's bits alone which other regions it may refer to.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "src/base/machine.h"
#include "src/base/word_scan.h"
#include "src/space/card_table.h"
#include "weir/ref_codec.h"

namespace weir::detail {

// It knows nothing of objects, so it takes any number that looks like a reference for one. That
// costs a needless scan and no more, and the sieve is several times faster than a scan.
class CardSieve {
 public:
  CardSieve(Span heap, int region_shift, const RefCodec& codec)
      : heap_(heap), region_bytes_(std::uint64_t{1} << region_shift), codec_(codec) {}

  // Calls `visit(Address)` with the target, outside the card's region, of any slot that the card
  // may have.
  template <class Visit>
  void for_each_target(Address card, Visit&& visit) const {
    sieve(card, card, visit);
  }
  // The same while mutators may be writing the card.
  template <class Visit>
  void for_each_racing_target(Address card, Visit&& visit) const {
    alignas(kCacheLineBytes) std::array<std::uint64_t, kScannedWords> words;
    copy_racing(words, card);
    sieve(card, Address::of(words.data()), visit);
  }

 private:
  static_assert(kCardBytes == kScannedWords * sizeof(std::uint64_t));

  // Slots are written atomically, but plain data is not. A torn number does no harm.
  [[gnu::noinline, gnu::no_sanitize_thread]] static void copy_racing(
      std::array<std::uint64_t, kScannedWords>& words, Address card) {
    using Pair = std::uint64_t __attribute__((vector_size(16), may_alias));
    auto* const to = Address::of(words.data()).as<Pair>();
    const auto* const from = card.as<const volatile Pair>();
    for (std::size_t i = 0; i < kScannedWords / 2; ++i) to[i] = from[i];
  }

  // Raw slots occur under every encoding, and a tag never hides one.
  template <class Visit>
  void sieve(Address card, Address contents, Visit&& visit) const {
    const Address bottom(align_down(card.bits(), region_bytes_));
    const auto* const words = contents.as<std::uint64_t>();
    const Sought<std::uint64_t> wide{codec_.address_mask, heap_.begin.bits(), heap_.size_bytes(),
                                     bottom.bits(), region_bytes_};
    for (std::uint64_t found = find_words(words, wide); found != 0; found &= found - 1)
      visit(Address(words[std::countr_zero(found)] & codec_.address_mask));
    if (codec_.slot_bytes() != 4) return;

    const Sought<std::uint32_t> narrow{~0U, encode(heap_.begin), scale(heap_.size_bytes()),
                                       encode(bottom), scale(region_bytes_)};
    for (const Address half : {contents, contents + kCardBytes / 2}) {
      const auto* const slots = half.as<std::uint32_t>();
      for (std::uint64_t found = find_words(slots, narrow); found != 0; found &= found - 1)
        visit(codec_.base + (std::uint64_t{slots[std::countr_zero(found)]} << codec_.shift));
    }
  }

  // A heap of narrow slots ends short of their reach, so its size fits.
  std::uint32_t scale(std::uint64_t size_bytes) const {
    return static_cast<std::uint32_t>(size_bytes >> codec_.shift);
  }
  std::uint32_t encode(Address place) const {
    return static_cast<std::uint32_t>(codec_.encode(Value(place.bits())));
  }

  Span heap_;
  std::uint64_t region_bytes_;
  RefCodec codec_;
};

}  // namespace weir::detail
