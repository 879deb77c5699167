// How a Scheme value fits into one word.
#pragma once

#include <cstdint>

#include "weir/ref_codec.h"
#include "weir/value.h"

namespace scheme {

using weir::Ref;
using weir::Value;

// All that Weir knows of our tags: an odd word refers to an object, and keeps its low three bits
// when the object moves.
inline constexpr weir::RefCodec kCodec = weir::RefCodec::tagged(1, 1);

enum class Tag : std::uint8_t {
  kFixnum = 0b000,  // 61 bits, signed
  kSpecial = 0b010,
  kSymbol = 0b100,  // an index into the runtime's names

  kPair = 0b001,
  // An array: the address of a Procedure, then the values that it captured. The odd tags are all
  // taken, so a coroutine is one too.
  kClosure = 0b011,
  kVector = 0b101,
  kString = 0b111,
};

inline constexpr int kTagBits = 3;
inline constexpr std::uint64_t kTagMask = 0b111;

constexpr std::uint64_t bits_of(Tag tag) { return static_cast<std::uint64_t>(tag); }
constexpr Tag tag_of(Value value) { return static_cast<Tag>(value.bits() & kTagMask); }

constexpr Value tagged(Tag tag, Ref object) { return kCodec.box(object, bits_of(tag)); }
constexpr Ref object_of(Value value) { return kCodec.unbox(value); }

constexpr Value immediate(Tag tag, std::uint64_t payload) {
  return Value(payload << kTagBits | bits_of(tag));
}
constexpr std::uint64_t payload_of(Value value) { return value.bits() >> kTagBits; }

inline constexpr Value kFalse = immediate(Tag::kSpecial, 0);
inline constexpr Value kTrue = immediate(Tag::kSpecial, 1);
inline constexpr Value kNil = immediate(Tag::kSpecial, 2);
inline constexpr Value kUnspecified = immediate(Tag::kSpecial, 3);
// Programs never see these two.
inline constexpr Value kUndefined = immediate(Tag::kSpecial, 4);  // a variable has no value yet
inline constexpr Value kPending = immediate(Tag::kSpecial, 5);    // the result is that of the Call

constexpr Value boolean(bool truth) { return truth ? kTrue : kFalse; }

inline constexpr std::int64_t kMaxFixnum = INT64_MAX >> kTagBits;
inline constexpr std::int64_t kMinFixnum = INT64_MIN >> kTagBits;

constexpr Value fixnum(std::integral auto number) {
  return immediate(Tag::kFixnum, static_cast<std::uint64_t>(number));
}
constexpr std::int64_t number_of(Value value) {
  return static_cast<std::int64_t>(value.bits()) >> kTagBits;
}

}  // namespace scheme
