// Sizes objects, reads and writes their slots, and walks over runs of them.
#pragma once

#include <algorithm>

#include <cstdint>

#include "src/base/span.h"
#include "src/object/descriptor.h"
#include "src/object/header.h"
#include "weir/ref_codec.h"

namespace weir::detail {

// All of a filler that is ever read.
inline constexpr std::uint64_t kFillerHeaderBytes = kArrayDataOffset;

// Makes dead space walkable. An empty span is left alone, since a live header may follow it.
inline void write_filler(Span dead) {
  if (dead.is_empty()) return;
  const Ref filler(dead.begin);
  if (dead.size_bytes() == kWordBytes) return Header(kWordFillerId).write_to(filler);
  Header(kArrayFillerId).write_to(filler);
  filler.at<std::uint64_t>(kArrayLengthOffset) = dead.size_bytes() - kArrayDataOffset;
}

// Starts fetching an object's header and first fields, which may lie in two cache lines.
[[gnu::always_inline]] inline void prefetch_object(Ref object) {
  __builtin_prefetch(object.address().as<void>());
  __builtin_prefetch((object.address() + 2 * kWordBytes).as<void>());
}

inline bool is_filler(Header header) { return header.type_id() < kFirstTypeId; }

// Calls `run.operator()<E>()`, so that a hot loop is compiled once for each kind of codec. Tagged
// and NaN-boxed slots differ only in their masks.
template <class Function>
decltype(auto) with_encoding(RefEncoding encoding, Function&& run) {
  if (encoding == RefEncoding::kRaw) return run.template operator()<RefEncoding::kRaw>();
  if (encoding == RefEncoding::kCompressed) {
    return run.template operator()<RefEncoding::kCompressed>();
  }
  if (encoding == RefEncoding::kTagged32) return run.template operator()<RefEncoding::kTagged32>();
  return run.template operator()<RefEncoding::kTagged>();
}

// A small value: each collector thread keeps a copy.
class ObjectModel {
 public:
  ObjectModel(Address type_base, const RefCodec& codec) : type_base_(type_base), codec_(codec) {}

  const RefCodec& codec() const { return codec_; }
  // The same codec, with an encoding that the compiler knows.
  template <RefEncoding kEncoding>
  RefCodec codec() const {
    RefCodec known = codec_;
    known.encoding = kEncoding;
    return known;
  }

  // Null if the slot holds no reference.
  Ref target(Slot slot) const {
    const RefCodec codec = codec_.of(slot.kind);
    return codec.unbox(codec.read(slot.address));
  }
  // Points a slot that holds a reference at its object's new place, and keeps the tag.
  void redirect(Slot slot, Ref object) const {
    const RefCodec codec = codec_.of(slot.kind);
    codec.write(slot.address, codec.moved(codec.read(slot.address), object));
  }
  // A raw slot gets null, whatever `blank` is.
  void clear(Slot slot, Value blank = {}) const {
    codec_.of(slot.kind).write(slot.address, slot.kind == SlotKind::kRaw ? Value() : blank);
  }
  static Slot slot(Ref object, const Field& field) {
    return {object.address() + field.offset, field.kind};
  }

  const Descriptor& descriptor(Header header) const {
    return *(type_base_ + (std::uint64_t{header.type_id()} << Descriptor::kShift)).as<Descriptor>();
  }
  const Shape& shape(Header header) const { return descriptor(header).shape; }
  const Shape& shape(Ref object) const { return shape(Header::of(object)); }
  const TypeRecord& record(Ref object) const { return *shape(object).record; }

  // `header` stands for the object's own, which another thread may be forwarding.
  std::uint64_t size(Ref object, Header header) const {
    const Descriptor& type = descriptor(header);
    if (type.shape.fixed_bytes != 0) [[likely]]
      return type.shape.fixed_bytes;
    if (type.shape.element_bytes != 0) return size_with(type.shape, length(object));
    return ask_size(object, *type.shape.record);
  }
  std::uint64_t size(Ref object) const { return size(object, Header::of(object)); }

  static std::uint64_t length(Ref array) { return array.at<std::uint64_t>(kArrayLengthOffset); }
  // These three are for an array, or an object with a tail.
  static std::uint64_t size_with(const Shape& shape, std::uint64_t length) {
    return align_up(shape.elements_offset + length * shape.element_bytes, kWordBytes);
  }
  static Span elements(Ref object, const Shape& shape) {
    const Address first = object.address() + shape.elements_offset;
    return {first, first + length(object) * shape.element_bytes};
  }
  Span elements(Ref object) const { return elements(object, shape(object)); }

  // Calls `visit(Ref, size_bytes, const Shape&)` for each object or filler that starts in `span`,
  // which starts with one, and gives the end of the last. It prefetches `kAheadBytes` ahead.
  template <std::uint64_t kAheadBytes = 1024, class Visit>
  [[gnu::always_inline]] Address walk_objects(Span span, Visit&& visit) const {
    Address at = span.begin;
    while (at < span.end) {
      // Neighbours often share a type. Guessing so lets the processor run ahead of the loads.
      const Header first = Header::of(Ref(at));
      const Shape& shared = shape(first);
      const std::uint64_t size_bytes = size(Ref(at), first);
      const bool is_fixed = shared.fixed_bytes != 0;
      do {
        if constexpr (kAheadBytes != 0) __builtin_prefetch((at + kAheadBytes).as<void>());
        visit(Ref(at), size_bytes, shared);
        at += size_bytes;
      } while (is_fixed && at < span.end && Header::of(Ref(at)).type_id() == first.type_id());
    }
    return at;
  }

 private:
  [[gnu::noinline]] static std::uint64_t ask_size(Ref object, const TypeRecord& record) {
    return std::max<std::uint64_t>(align_up(record.size_of(object), kWordBytes),
                                   record.type->size_bytes());
  }

  Address type_base_;
  RefCodec codec_;
};

}  // namespace weir::detail
