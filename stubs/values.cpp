// The reference encodings, as code.
#include <bit>

#include "stubs/recipes.h"

namespace weir {
namespace detail {
namespace {

void branch_unless_high_tag(Builder& b, const RefCodec& codec, Reg value, Label target,
                            const char* meaning) {
  const int position = std::countr_zero(codec.tag_mask);
  const std::uint64_t first = codec.tag_bits >> position;
  const Temp tag(b);
  b.shift_right(tag, value, position);
  if (codec.tag_range == 0) return b.branch(tag, Cond::kNotEqual, first, target, meaning);
  // A tag below the first wraps round to a large number.
  b.sub(tag, tag, first);
  b.branch(tag, Cond::kAbove, codec.tag_range >> position, target, meaning);
}

// The bits that a reference with `tag` has besides its address.
std::uint64_t whole_tag(const Builder& b, const RefCodec& codec, std::uint64_t tag) {
  const std::uint64_t chosen = tag & codec.tag_mask;
  if (codec.tag_range != 0 && chosen != 0 && (tag & codec.address_mask) == 0) {
    if (chosen - codec.tag_bits > codec.tag_range)
      b.refuse_operation("the tag ", hex(tag), " is not among those of references");
    return tag;
  }
  if ((tag & (codec.tag_mask | codec.address_mask) & ~codec.tag_bits) != 0)
    b.refuse_operation("the tag ", hex(tag), " overlaps tag_mask or address_mask");
  return codec.tag_bits | tag;
}

// A number keeps a high half of zero.
void add_base_to_ref(Builder& b, const RefCodec& codec, Reg bits, bool is_known_ref) {
  if (!codec.base) return;
  b.note("add ", Hex{codec.base.bits()}, " to a reference");
  const Label done = b.new_label();
  if (!is_known_ref) branch_unless_ref(b, codec, bits, done, "decodes null", "decodes a number");
  b.add(bits, bits, codec.base);
  b.bind(done);
}

}  // namespace

void branch_unless_ref(Builder& b, const RefCodec& codec, Reg value, Label target,
                       const char* null_meaning, const char* tag_meaning) {
  // A tag of zeros also matches null.
  if (!codec.has_tags() || codec.tag_bits == 0) {
    b.branch(value, Cond::kEqual, 0, target, null_meaning);
  }
  if (!codec.has_tags() || codec.tag_mask == 0) return;

  if ((codec.tag_mask & 7) == 0) {
    branch_unless_high_tag(b, codec, value, target, tag_meaning);
  } else if (codec.tag_bits == 0) {
    b.branch(value, Cond::kAnyBits, codec.tag_mask, target, tag_meaning);
  } else if (std::has_single_bit(codec.tag_mask)) {
    b.branch(value, Cond::kNoBits, codec.tag_mask, target, tag_meaning);
  } else {
    const Temp difference(b);
    b.bit_xor(difference, value, codec.tag_bits);
    b.branch(difference, Cond::kAnyBits, codec.tag_mask, target, tag_meaning);
  }
}

Reg compress(Builder& b, const RefCodec& codec, Reg value, Facts facts, std::optional<Temp>& temp) {
  // A base with no bits in the stored 32 is cut off by the store, so null needs no test either.
  const std::uint64_t base = codec.base.bits();
  const bool base_vanishes = std::countr_zero(base) >= 32 + codec.shift;
  if (base_vanishes && codec.shift == 0) return value;

  const Reg bits = temp.emplace(b);
  b.note("compress: (value - ", Hex{base}, ") >> ", codec.shift);
  if (base_vanishes) {
    b.shift_right(bits, value, codec.shift);
    return bits;
  }
  const Label done = b.new_label();
  if (!facts.any(kNonNull)) {
    b.move(bits, 0);
    b.branch(value, Cond::kEqual, 0, done, "encodes null");
  }
  b.add(bits, value, 0 - base);
  b.shift_right(bits, bits, codec.shift);
  b.bind(done);
  return bits;
}

void decode(Builder& b, const RefCodec& codec, Reg bits, bool is_known_ref) {
  if (codec.encoding == RefEncoding::kTagged32)
    return add_base_to_ref(b, codec, bits, is_known_ref);
  if (codec.encoding != RefEncoding::kCompressed || (!codec.base && codec.shift == 0)) return;
  b.note("decompress: ", Hex{codec.base.bits()}, " + (bits << ", codec.shift, ")");
  const bool test_null = codec.base && !is_known_ref;
  const Label done = test_null ? b.new_label() : Label();
  if (test_null) b.branch(bits, Cond::kEqual, 0, done, "decodes null");
  b.shift_left(bits, bits, codec.shift);
  b.add(bits, bits, codec.base);
  if (test_null) b.bind(done);
}

}  // namespace detail

using namespace detail;

void Emitter::box(Reg result, Reg object, std::uint64_t tag) {
  Builder& b = *builder_;
  b.operation("box", [&] {
    b.check_input("the object", object);
    b.check_result(result);
    const RefCodec& codec = b.vm().refs;
    b.bit_or(result, object, codec.has_tags() ? whole_tag(b, codec, tag) : 0);
  });
}

void Emitter::unbox(Reg result, Reg value) {
  Builder& b = *builder_;
  b.operation("unbox", [&] {
    b.check_input("the value", value);
    b.check_result(result);
    b.bit_and(result, value, b.codec(SlotKind::kValue).address_mask);
  });
}

void Emitter::branch_unless_ref(Reg value, Label target) {
  Builder& b = *builder_;
  b.operation("branch_unless_ref", [&] {
    b.check_input("the value", value);
    detail::branch_unless_ref(b, b.vm().refs, value, target, "null", "no reference");
  });
}

}  // namespace weir
