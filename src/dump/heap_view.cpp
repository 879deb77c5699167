#include "src/dump/heap_view.h"

#include "weir/detail/message.h"

namespace weir::dump {

HeapView::HeapView(Heap& heap)
    : heap_(heap),
      inspector_(heap),
      codec_(heap.config()->refs),
      key_offset_(heap.ephemeron_type().field("key").offset),
      shape_count_(inspector_.type_id_limit()),
      shapes_(shape_count_) {
  for (std::uint32_t id = 0; id < shape_count_; ++id) {
    if (const Type* const type = inspector_.type(id)) shapes_[id] = describe(*type);
  }
}

Shape HeapView::describe(const Type& type) const {
  Shape shape{.type = &type,
              .id = type.id(),
              .layout = type.layout(),
              .is_traced = inspector_.is_traced(type),
              .is_ephemeron = &type == &heap_.ephemeron_type()};
  for (const auto& [name, field] : type.fields()) {
    if (!field.is_slot) continue;
    Strength strength = field.is_weak ? Strength::kWeak : Strength::kStrong;
    if (shape.is_ephemeron && name == "value") strength = Strength::kWhileKeyLives;
    shape.named_slots.push_back({field.offset, strength, codec_.of(field.kind), name});
  }
  return shape;
}

void HeapView::fail_not_an_object(Ref object) {
  detail::fatal("a dump reached ", detail::hex(object.address().bits()),
                ", which is not an object; a root or a slot holds a stale reference "
                "(Heap::verify names it)");
}

}  // namespace weir::dump
