#include "src/dump/heap_view.h"

#include <algorithm>

#include "weir/detail/message.h"

namespace weir::dump {

HeapView::HeapView(Heap& heap)
    : heap_(heap),
      inspector_(heap),
      codec_(heap.config()->refs),
      shape_count_(inspector_.type_id_limit()),
      shapes_(shape_count_) {
  for (std::uint32_t id = 0; id < shape_count_; ++id) {
    if (const Type* const type = inspector_.type(id)) shapes_[id] = describe(*type);
  }
}

Shape HeapView::describe(const Type& type) const {
  const auto [in_fields, in_tail] = inspector_.ephemerons_of(type);
  Shape shape{.type = &type,
              .id = type.id(),
              .layout = type.layout(),
              .named_slots = slots_among(type.fields(), in_fields),
              .element_slots = slots_among(type.tail_fields(), in_tail),
              .element_bytes = type.info().tail.element_bytes,
              .is_traced = inspector_.is_traced(type),
              .has_ephemerons = !in_fields.empty() || !in_tail.empty()};
  if (type.kind() == Type::Kind::kRefArray) {
    shape.element_slots = {{kArrayDataOffset, Strength::kStrong, codec_, ""}};
    shape.element_bytes = codec_.slot_bytes();
  }
  return shape;
}

std::vector<Shape::NamedSlot> HeapView::slots_among(std::span<const NamedField> fields,
                                                    std::span<const Field> ephemeron) const {
  std::vector<Shape::NamedSlot> slots;
  for (const auto& [name, field] : fields) {
    if (!field.is_slot) continue;
    const Strength strength = field.is_weak ? Strength::kWeak : Strength::kStrong;
    Shape::NamedSlot& slot =
        slots.emplace_back(Shape::NamedSlot{field.offset, strength, codec_.of(field.kind), name});
    const auto part = std::ranges::find(ephemeron, field.offset, &Field::offset);
    if (part == ephemeron.end() || part == ephemeron.begin()) continue;
    slot.strength = Strength::kWhileKeyLives;
    slot.key_offset = ephemeron.front().offset;
    slot.key_kind = ephemeron.front().kind;
  }
  return slots;
}

Ref HeapView::key_of(Ref object, const Shape& shape, std::uint64_t number) const {
  const Shape::NamedSlot& value = shape.slot(number);
  const std::uint64_t named_count = shape.named_slots.size();
  const std::uint64_t index =
      number < named_count ? 0 : (number - named_count) / shape.element_slots.size();
  return load(codec_.of(value.key_kind),
              object.address() + index * shape.element_bytes + value.key_offset);
}

void HeapView::fail_not_an_object(Ref object) {
  detail::fatal("a dump reached ", detail::hex(object.address().bits()),
                ", which is not an object; a root or a slot holds a stale reference "
                "(Heap::verify names it)");
}

}  // namespace weir::dump
