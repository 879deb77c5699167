// Byte arrays of 16 B to 4 MiB, each octave equally likely, that replace a random one of a table.
#pragma once

#include <algorithm>

#include "bench/classic/numbers.h"
#include "bench/classic/programs.h"

namespace weir::classic {

template <template <std::size_t> class Frame>
class Mixed : Objects {
 public:
  explicit Mixed(const Objects& objects) : Objects(objects) {}

  std::uint64_t run(MixedSize size) const {
    Frame<1> frame(mutator);
    const auto table = frame.hold(0, make_table(size.slots));
    std::uint64_t random = 3, checksum = 0;
    const auto draw = [&](std::uint64_t limit) {
      return pick(random = next_random(random), limit);
    };

    for (std::uint64_t i = 0; i < size.replacements; ++i) {
      const std::uint64_t octave_bytes = kLeastBytes << draw(kOctaves);
      const std::uint64_t size_bytes = octave_bytes + draw(octave_bytes);
      const std::uint64_t slot = draw(size.slots);
      const Ref array = make_array(size_bytes, static_cast<std::uint8_t>(i + 1));
      if (const Ref old = at(table, slot)) checksum = mix(checksum, probe(old));
      set_at(table, slot, array);
      end_step();
    }
    return checksum;
  }

 private:
  static constexpr std::uint64_t kLeastBytes = 16;
  static constexpr std::uint64_t kOctaves = 18;
  static constexpr std::uint64_t kStrideBytes = 1024;
  static constexpr std::uint64_t kStepBytes = 64 << 10;

  // The allocation is a step, and so is the writing of each kStepBytes, which may fault pages in.
  Ref make_array(std::uint64_t size_bytes, std::uint8_t mark) const {
    Frame<1> frame(mutator);
    const auto array = frame.hold(0, make_bytes(size_bytes));
    for (std::uint64_t first = 0; first < size_bytes; first += kStepBytes) {
      advance(kStepWork);
      poll();
      std::uint8_t* const data = bytes(array);
      const std::uint64_t end = std::min(first + kStepBytes, size_bytes);
      for (std::uint64_t offset = first; offset < end; offset += kStrideBytes) data[offset] = mark;
    }
    return array;
  }

  // The length, the last byte that was written, and one that was not.
  static std::uint64_t probe(Ref array) {
    const std::uint64_t last = (length(array) - 1) / kStrideBytes * kStrideBytes;
    return length(array) + bytes(array)[last] + bytes(array)[1];
  }
};

}  // namespace weir::classic
