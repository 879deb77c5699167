// The encodings of existing VMs, and the values that come closest to confusing each encoding.
#pragma once

#include <cstdint>

#include "weir/ref_codec.h"

namespace weir::test {

// As in LuaJIT. No mask tells these four tags from their neighbours.
inline constexpr RefCodec kTagRange = RefCodec::nanbox47(0x1fff3, 0x1fff6);
// As in JavaScriptCore.
inline constexpr RefCodec kBarePointers = RefCodec::nanbox(0xfffe'0000'0000'0002, 0);

inline constexpr std::uint32_t kTagCount = 4;

// What RefCodec::box takes for one of the kTagCount ways to refer to an object.
constexpr std::uint64_t tag_of(const RefCodec& codec, std::uint64_t number) {
  if (codec == kTagRange) return codec.tag_bits + (number << 47);
  if (codec == kBarePointers) return (number & 1) | (number & 2) << 1;
  return number << (codec.encoding == RefEncoding::kNanBox ? 48 : 1);
}

// A number that has the bits of an aligned address, or in a narrow slot its low half. `codec` is
// that of the heap, and has tags.
constexpr Value lookalike(const RefCodec& codec, Address address) {
  constexpr std::uint64_t kOneTag = std::uint64_t{1} << 47;
  const std::uint64_t bits = address.bits();
  const bool is_odd_word = bits / 8 % 2 != 0;
  if (codec == kTagRange)
    return Value(bits | (codec.tag_bits + (is_odd_word ? codec.tag_range + kOneTag : -kOneTag)));
  if (codec == kBarePointers) return Value(bits | (is_odd_word ? 2 : kOneTag << 2));
  return codec.decode(codec.encode(Value(bits)));
}

}  // namespace weir::test
