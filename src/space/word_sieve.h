// Picks the words that may point into a part of the heap, with vector compares.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>

#include "src/base/span.h"
#include "src/base/word_scan.h"
#include "weir/ref_codec.h"

namespace weir::detail {

// Where some regions lie: within `hull`, and not within `gap`. Both are aligned to words.
struct Bounds {
  Span hull;
  Span gap;
};

// It ignores tags, and takes every word of a run that is too short for the vectors. So whoever uses
// it looks at each word again.
class WordSieve {
 public:
  // Takes every word.
  WordSieve() = default;
  WordSieve(const RefCodec& codec, Bounds bounds)
      : wide_{codec.address_mask, bounds.hull.begin.bits(), bounds.hull.size_bytes(),
              bounds.gap.begin.bits(), bounds.gap.size_bytes()},
        narrow_{~0U, encode(codec, bounds.hull.begin), scale(codec, bounds.hull),
                encode(codec, bounds.gap.begin), scale(codec, bounds.gap)} {
    // 32 bits cannot count all their own values.
    if (bounds.hull.size_bytes() >> codec.shift > std::numeric_limits<std::uint32_t>::max())
      narrow_ = kEveryWord<std::uint32_t>;
  }

  // These call `visit(Address)` with the places of words. A wide one is a Ref or a Value, and a
  // narrow one is a slot of a heap whose slots have 32 bits.
  template <class Visit>
  void for_each_wide(Address first, std::uint64_t count, Visit&& visit) const {
    for_each(first, count, wide_, visit);
  }
  template <class Visit>
  void for_each_narrow(Address first, std::uint64_t count, Visit&& visit) const {
    for_each(first, count, narrow_, visit);
  }

 private:
  template <class Word>
  static constexpr Sought<Word> kEveryWord{.mask = 0, .first = 0, .count = 1};

  static std::uint32_t encode(const RefCodec& codec, Address place) {
    return static_cast<std::uint32_t>(codec.encode(Value(place.bits())));
  }
  static std::uint32_t scale(const RefCodec& codec, Span span) {
    return static_cast<std::uint32_t>(span.size_bytes() >> codec.shift);
  }

  template <class Word, class Visit>
  [[gnu::always_inline]] static void for_each(Address at, std::uint64_t count,
                                              const Sought<Word>& sought, Visit&& visit) {
    for (; count >= kScannedWords; count -= kScannedWords, at += kScannedWords * sizeof(Word)) {
      for (std::uint64_t found = find_words(at.as<Word>(), sought); found != 0; found &= found - 1)
        visit(at + static_cast<std::uint64_t>(std::countr_zero(found)) * sizeof(Word));
    }
    for (; count != 0; --count, at += sizeof(Word)) visit(at);
  }

  Sought<std::uint64_t> wide_ = kEveryWord<std::uint64_t>;
  Sought<std::uint32_t> narrow_ = kEveryWord<std::uint32_t>;
};

}  // namespace weir::detail
