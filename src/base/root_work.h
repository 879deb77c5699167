// What reading the roots took one collection. It is counted, and not timed, so it is repeatable.
#pragma once

#include <cstdint>

namespace weir::detail {

struct RootWork {
  std::uint64_t arrays = 0;
  std::uint64_t array_slots = 0;
  std::uint64_t lone_slots = 0;
  std::uint64_t frames = 0;
  std::uint64_t site_lookups = 0;
  std::uint64_t ambiguous_words = 0;
  std::uint64_t ambiguous_targets = 0;  // those that point into the heap

  // As the bytes of small objects that could be copied in the same time, which is about 0.5 ns
  // each. The weights roughly follow the costs in docs/low-pause.md.
  std::uint64_t as_copied_bytes() const {
    constexpr std::uint64_t kSievedWordsPerByte = 2;
    constexpr std::uint64_t kArrayBytes = 8;
    constexpr std::uint64_t kLoneSlotBytes = 4;
    constexpr std::uint64_t kFrameBytes = 8;
    constexpr std::uint64_t kLookupBytes = 64;
    return (array_slots + ambiguous_words) / kSievedWordsPerByte + arrays * kArrayBytes +
           (lone_slots + ambiguous_targets) * kLoneSlotBytes + frames * kFrameBytes +
           site_lookups * kLookupBytes;
  }
};

}  // namespace weir::detail
