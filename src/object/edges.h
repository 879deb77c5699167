// An object's references with their names, for the verifier and the dumper.
#pragma once

#include "src/heap/inspector.h"
#include "src/object/object_model.h"

namespace weir::detail {

// Calls `visit(const Edge&)` for fields by offset, elements by index, and then traced slots.
template <class Visit>
void for_each_edge(const ObjectModel& model, Ref object, Visit&& visit) {
  const auto report = [&](Edge::Kind kind, Slot slot, std::string_view name, std::uint64_t index) {
    if (const Ref target = model.target(slot)) visit(Edge{kind, slot, target, name, index});
  };
  const Shape& shape = model.shape(object);
  if (shape.slot_map == 0 && shape.rest == Shape::Rest::kNone) return;
  const TypeRecord& record = *shape.record;

  std::uint64_t index = 0;
  for (const auto& [name, field] : record.type->fields()) {
    Edge::Kind kind = field.is_weak ? Edge::Kind::kWeakField : Edge::Kind::kField;
    if (record.role == TypeRecord::Role::kEphemeron && index == 1) {
      kind = Edge::Kind::kEphemeronValue;
    }
    if (field.is_slot) report(kind, ObjectModel::slot(object, field), name, index);
    ++index;
  }

  index = 0;
  if (shape.rest == Shape::Rest::kElements) {
    model.for_each_other_slot(object, shape, Span::everything(), [&](Slot slot, Address) {
      report(Edge::Kind::kElement, slot, {}, index++);
    });
  }
  ObjectModel::for_each_traced_slot(
      object, record, [&](Slot slot) { report(Edge::Kind::kTraced, slot, {}, index++); });
}

}  // namespace weir::detail
