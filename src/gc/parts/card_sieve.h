// Tells from a card's bits alone which other regions it may refer to.
#pragma once

#include <bit>
#include <cstdint>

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

  // Whether `test(Address)` holds for a target, outside the card's region, of any slot that the
  // card may have. Raw slots occur under every encoding, and a tag never hides one.
  template <class Test>
  bool any_target(Address card, Test&& test) const {
    const Address bottom(align_down(card.bits(), region_bytes_));
    const auto* const words = card.as<std::uint64_t>();
    const Sought<std::uint64_t> wide{codec_.address_mask, heap_.begin.bits(), heap_.size_bytes(),
                                     bottom.bits(), region_bytes_};
    for (std::uint64_t found = find_words(words, wide); found != 0; found &= found - 1) {
      if (test(Address(words[std::countr_zero(found)] & codec_.address_mask))) return true;
    }
    if (codec_.slot_bytes() != 4) return false;

    const Sought<std::uint32_t> narrow{~0U, encode(heap_.begin), scale(heap_.size_bytes()),
                                       encode(bottom), scale(region_bytes_)};
    for (const Address half : {card, card + kCardBytes / 2}) {
      const auto* const slots = half.as<std::uint32_t>();
      for (std::uint64_t found = find_words(slots, narrow); found != 0; found &= found - 1) {
        const std::uint64_t bits = slots[std::countr_zero(found)];
        if (test(codec_.base + (bits << codec_.shift))) return true;
      }
    }
    return false;
  }

 private:
  static_assert(kCardBytes == kScannedWords * sizeof(std::uint64_t));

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
