// A stopped heap, as the dumper reads it.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "src/runtime/inspector.h"

namespace weir::dump {

enum class Strength : std::uint8_t {
  kStrong,
  kWeak,
  kWhileKeyLives,  // an ephemeron's value
};

// What a dump needs of a type. An object's slots are numbered: the named ones, then those
// of each element in turn, and then those that its trace callback reports.
struct Shape {
  struct NamedSlot {
    std::int32_t offset;
    Strength strength;
    RefCodec codec;
    std::string_view name;
    std::int32_t key_offset = 0;  // for kWhileKeyLives
    SlotKind key_kind = SlotKind::kEncoded;
  };

  const Type* type = nullptr;  // null if no type has this id
  std::uint32_t id = 0;
  LayoutHelper layout;
  std::vector<NamedSlot> named_slots;
  std::vector<NamedSlot> element_slots;  // in element 0 of an array or a tail
  std::uint32_t element_bytes = 0;
  bool is_traced = false;
  bool has_ephemerons = false;

  bool has_unnamed_slots() const { return is_traced || !element_slots.empty(); }
  // Of a named slot, or one of an element.
  const NamedSlot& slot(std::uint64_t number) const {
    if (number < named_slots.size()) return named_slots[number];
    return element_slots[(number - named_slots.size()) % element_slots.size()];
  }
  bool is_leaf() const { return named_slots.empty() && !has_unnamed_slots(); }
};

// Stops the world for as long as it lives.
class HeapView {
 public:
  explicit HeapView(Heap& heap);

  const Heap& heap() const { return heap_; }
  const detail::Inspector& inspector() const { return inspector_; }
  const std::vector<Shape>& shapes() const { return shapes_; }  // by type id

  const Shape& shape_of(Ref object) const {
    const std::uint32_t id = __atomic_load_n(&object.at<std::uint32_t>(0), __ATOMIC_RELAXED);
    if (id >= shape_count_ || shapes_[id].type == nullptr) [[unlikely]] {
      fail_not_an_object(object);
    }
    return shapes_[id];
  }
  static std::uint64_t length_of(Ref array) { return array.at<std::uint64_t>(kArrayLengthOffset); }
  std::uint64_t size_of(Ref object, const Shape& shape) const {
    if (shape.layout.is_instance()) return shape.layout.instance_bytes();
    if (shape.layout.is_array()) return shape.layout.array_bytes(length_of(object));
    return heap_.size_of(object);
  }
  // The key of the ephemeron whose value is that slot. Null if it is no reference.
  Ref key_of(Ref object, const Shape& shape, std::uint64_t number) const;

  // Calls visit(slot number, target, strength) for each slot that holds a reference, in order.
  template <class Visit>
  [[gnu::always_inline]] void for_each_reference(Ref object, const Shape& shape,
                                                 Visit visit) const {
    std::uint64_t number = 0;
    for (const Shape::NamedSlot& slot : shape.named_slots) {
      const Ref target = load(slot.codec, object.address() + slot.offset);
      if (target) visit(number, target, slot.strength);
      ++number;
    }
    const std::uint64_t length = shape.element_slots.empty() ? 0 : length_of(object);
    for (std::uint64_t i = 0; i < length; ++i) {
      const Address base = object.address() + i * shape.element_bytes;
      for (const Shape::NamedSlot& slot : shape.element_slots) {
        if (const Ref target = load(slot.codec, base + slot.offset))
          visit(number, target, slot.strength);
        ++number;
      }
    }
    if (shape.is_traced) [[unlikely]] {
      inspector_.for_each_traced(object, [&visit, number](std::uint64_t index, Ref target) {
        visit(number + index, target, Strength::kStrong);
      });
    }
  }

  [[noreturn]] static void fail_not_an_object(Ref object);

 private:
  static Ref load(const RefCodec& codec, Address slot) { return codec.unbox(codec.read(slot)); }
  Shape describe(const Type& type) const;
  std::vector<Shape::NamedSlot> slots_among(std::span<const NamedField> fields,
                                            std::span<const Field> ephemeron) const;

  Heap& heap_;
  detail::Inspector inspector_;
  RefCodec codec_;
  std::uint32_t shape_count_;
  std::vector<Shape> shapes_;
};

}  // namespace weir::dump
