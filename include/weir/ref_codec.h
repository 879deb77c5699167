// The reference encodings, behind the one codec that barriers, tracing, roots and dumps share.
#pragma once

#include <cstdint>

#include "weir/value.h"

namespace weir {

enum class RefEncoding : std::uint8_t { kRaw, kCompressed, kTagged, kNanBox, kTagged32 };

// A Value is a reference when it is not 0, and value & tag_mask is from tag_bits to tag_bits +
// tag_range. Its object is at value & address_mask, and the other bits stay as they are when the
// object moves. Raw and compressed references have no tag.
//
// A compressed slot holds (address - base) >> shift, or 0. A tagged32 slot holds the low half of a
// Value. The high half is then that of `base` for a reference, and 0 for a number.
//
// Every function is small and constant-foldable: a hot loop that sets `encoding` from a template
// argument has no test of it left.
struct RefCodec {
  RefEncoding encoding = RefEncoding::kRaw;
  std::uint8_t shift = 0;
  Address base;
  std::uint64_t tag_mask = 0;
  std::uint64_t tag_bits = 0;
  std::uint64_t address_mask = ~std::uint64_t{0};
  std::uint64_t tag_range = 0;

  static constexpr RefCodec raw() { return {}; }
  static constexpr RefCodec compressed(Address base = {}, std::uint8_t shift = 3) {
    return {.encoding = RefEncoding::kCompressed, .shift = shift, .base = base};
  }
  // Tags in the low three bits. By default odd words are references.
  static constexpr RefCodec tagged(std::uint64_t tag_mask = 1, std::uint64_t tag_bits = 1) {
    return {RefEncoding::kTagged, 0, {}, tag_mask, tag_bits, ~std::uint64_t{7}};
  }
  // The same in slots of 32 bits, for a heap within 4 GiB of `base`. `tag_bits` is not 0.
  static constexpr RefCodec tagged32(std::uint64_t tag_mask = 1, std::uint64_t tag_bits = 1,
                                     Address base = {}) {
    return {RefEncoding::kTagged32, 0, base, tag_mask, tag_bits, ~std::uint64_t{7}};
  }
  // Tags above the address. `tag_mask` is a run of ones from bit 63 down, and the address has 48
  // bits, or 47 if the run has 17. If `tag_bits` is 0, the mask may also have some of the low
  // three.
  static constexpr RefCodec nanbox(std::uint64_t tag_mask = 0xfffc'0000'0000'0000,
                                   std::uint64_t tag_bits = 0xfffc'0000'0000'0000) {
    const std::uint64_t low_bits = (tag_mask & 7) != 0 ? 7 : 0;
    const std::uint64_t address_mask = 0x0000'ffff'ffff'ffff & ~(tag_mask | low_bits);
    return {RefEncoding::kNanBox, 0, {}, tag_mask, tag_bits, address_mask};
  }
  // A tag of 17 bits above an address of 47. The tags from `first` to `last` are of references.
  static constexpr RefCodec nanbox47(std::uint32_t first, std::uint32_t last) {
    RefCodec codec = nanbox(~std::uint64_t{0} << 47, std::uint64_t{first} << 47);
    codec.tag_range = (std::uint64_t{last} - first) << 47;
    return codec;
  }

  // The codec for slots of `kind` in a heap that uses this one.
  constexpr RefCodec of(SlotKind kind) const {
    if (kind == SlotKind::kEncoded) return *this;
    if (kind == SlotKind::kRaw || !has_tags()) return raw();
    return encoding == RefEncoding::kTagged32 ? tagged(tag_mask, tag_bits) : *this;
  }

  constexpr bool has_tags() const { return encoding >= RefEncoding::kTagged; }
  constexpr std::uint8_t slot_shift() const {
    return encoding == RefEncoding::kCompressed || encoding == RefEncoding::kTagged32 ? 2 : 3;
  }
  constexpr std::uint32_t slot_bytes() const { return 1U << slot_shift(); }

  constexpr bool is_ref(Value value) const {
    return value.bits() != 0 && (!has_tags() || (value.bits() & tag_mask) - tag_bits <= tag_range);
  }
  // The object that `value` refers to, or null if it is no reference.
  constexpr Ref unbox(Value value) const {
    if (!has_tags()) return Ref(Address(value.bits()));
    return is_ref(value) ? Ref(Address(value.bits() & address_mask)) : Ref();
  }
  // A reference to `object`, or 0 for null. `tag` adds bits outside both masks. Where there is a
  // range of tags it may also be one of those, in its place; otherwise the first is taken.
  constexpr Value box(Ref object, std::uint64_t tag = 0) const {
    if (!has_tags() || !object) return Value(object.address().bits());
    const bool is_whole = tag_range != 0 && (tag & tag_mask) != 0;
    return Value(object.address().bits() | (is_whole ? tag : tag_bits | tag));
  }
  // The reference `value` after its object moved to `object`.
  constexpr Value moved(Value value, Ref object) const {
    return Value(object.address().bits() | (has_tags() ? value.bits() & ~address_mask : 0));
  }

  // Between a Value and the bits of a slot.
  constexpr std::uint64_t encode(Value value) const {
    if (encoding == RefEncoding::kTagged32) return static_cast<std::uint32_t>(value.bits());
    if (encoding != RefEncoding::kCompressed || value.bits() == 0) return value.bits();
    return (value.bits() - base.bits()) >> shift;
  }
  constexpr Value decode(std::uint64_t bits) const {
    if (encoding == RefEncoding::kCompressed)
      return Value(bits == 0 ? 0 : base.bits() + (bits << shift));
    if (encoding != RefEncoding::kTagged32) return Value(bits);
    return Value((bits & tag_mask) == tag_bits ? base.bits() + bits : bits);
  }

  // Relaxed atomic access to a slot of this codec, with no barrier.
  Value read(Address slot) const {
    if (slot_bytes() == 4) {
      return decode(__atomic_load_n(slot.as<std::uint32_t>(), __ATOMIC_RELAXED));
    }
    return Value(__atomic_load_n(slot.as<std::uint64_t>(), __ATOMIC_RELAXED));
  }
  void write(Address slot, Value value) const {
    if (slot_bytes() == 4) {
      const auto bits = static_cast<std::uint32_t>(encode(value));
      __atomic_store_n(slot.as<std::uint32_t>(), bits, __ATOMIC_RELAXED);
    } else {
      __atomic_store_n(slot.as<std::uint64_t>(), value.bits(), __ATOMIC_RELAXED);
    }
  }

  constexpr bool operator==(const RefCodec&) const = default;
};

}  // namespace weir
