// Reads memory that may hold references among other data.
#pragma once

#include <cstdint>

#include "src/base/span.h"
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
  AmbiguousWords(Span heap, const RefCodec& codec)
      : heap_{heap.begin, heap.end + 1}, codec_(codec) {}

  // Calls `visit(Address)` for each, the heap's very end included. Words are aligned to their size.
  template <class Visit>
  void for_each(Span memory, Visit&& visit) const {
    const auto offer = [&](Address target) {
      if (heap_.contains(target)) visit(target);
    };
    // A bare pointer may look as if it had a low tag. Without that, it is still in its object.
    for_each_word<std::uint64_t>(memory, [&](std::uint64_t word) {
      offer(codec_.is_ref(Value(word)) ? codec_.unbox(Value(word)).address() : Address(word));
    });
    if (codec_.slot_bytes() != 4) return;
    for_each_word<std::uint32_t>(
        memory, [&](std::uint32_t word) { offer(codec_.unbox(codec_.decode(word)).address()); });
  }

 private:
  template <class Word, class Visit>
  static void for_each_word(Span memory, Visit&& visit) {
    for (Address at = align_up(memory.begin, sizeof(Word)); at + sizeof(Word) <= memory.end;
         at += sizeof(Word)) {
      visit(read_ambiguous<Word>(at));
    }
  }

  Span heap_;
  RefCodec codec_;
};

}  // namespace weir::detail
