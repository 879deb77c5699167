// Reads memory that may hold references among other data.
#pragma once

#include <algorithm>
#include <cstdint>

#include "src/base/span.h"
#include "src/space/word_sieve.h"
#include "weir/ref_codec.h"

namespace weir::detail {

// Such memory has padding, dead frames and other threads' writes in it, and all of that is
// harmless.
template <class Word>
__attribute__((no_sanitize("address", "thread"))) Word read_ambiguous(Address place) {
  return *place.as<const volatile Word>();
}

// Which places in a heap some words may point to, bare or in its encoding.
class AmbiguousWords {
 public:
  AmbiguousWords(Span heap, const RefCodec& codec) : AmbiguousWords(heap, codec, {heap, {}}) {}
  // It may leave out what is neither within `bounds`, nor one past the end of something there.
  AmbiguousWords(Span heap, const RefCodec& codec, Bounds bounds)
      : heap_{heap.begin, heap.end + 1}, codec_(codec), sieve_(codec, with_ends(bounds)) {}

  // Calls `visit(Address)` for each, the heap's very end included. Words are aligned to their size.
  template <class Visit>
  void for_each(Span memory, Visit&& visit) const {
    const auto offer = [&](Address target) {
      if (heap_.contains(target)) visit(target);
    };
    // A bare pointer may look as if it had a low tag. Without that, it is still in its object.
    const Span wide = aligned(memory, kWordBytes);
    sieve_.for_each_wide(wide.begin, wide.size_bytes() / kWordBytes, [&](Address place) {
      const Value word(read_ambiguous<std::uint64_t>(place));
      offer(codec_.is_ref(word) ? codec_.unbox(word).address() : Address(word.bits()));
    });
    if (codec_.slot_bytes() != 4) return;
    const Span narrow = aligned(memory, 4);
    sieve_.for_each_narrow(narrow.begin, narrow.size_bytes() / 4, [&](Address place) {
      offer(codec_.unbox(codec_.decode(read_ambiguous<std::uint32_t>(place))).address());
    });
  }

 private:
  static Span aligned(Span memory, std::uint64_t word_bytes) {
    const Address first = align_up(memory.begin, word_bytes);
    return {first, std::max(first, memory.end)};
  }
  static Bounds with_ends(Bounds bounds) {
    bounds.hull.end += kWordBytes;
    if (!bounds.gap.is_empty()) bounds.gap.begin += kWordBytes;
    return bounds;
  }

  Span heap_;
  RefCodec codec_;
  WordSieve sieve_;
};

}  // namespace weir::detail
