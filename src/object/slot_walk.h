// The one walk over an object's slots, which marking, copying, compacting and verifying share.
#pragma once

#include <bit>
#include <cstdint>

#include "src/object/object_model.h"

namespace weir::detail {

// A slot, and how its object holds it.
struct ObjectSlot {
  enum class Role : std::uint8_t {
    kStrong,
    kWeak,
    kTraced,  // strong, and reported by a trace callback; it may lie in native memory
  };

  Slot slot;
  Address place;  // picks its card: the slot's own address, or a traced slot's owner
  Role role = Role::kStrong;
};

// Hands what an embedder's callback reports to a function.
template <class Function>
class SlotVisitorOf final : public SlotVisitor {
 public:
  explicit SlotVisitorOf(Function function) : function_(function) {}
  void visit(Slot slot) override { function_(slot); }

 private:
  Function function_;
};

// ---- The steps of the walk. Hot loops put some off until later, and take those by themselves.

// Calls `visit(Address)` for each slot of a Shape::slot_map.
template <RefEncoding kEncoding, class Visit>
[[gnu::always_inline]] inline void walk_mapped_slots(Ref object, std::uint64_t slot_map,
                                                     Visit&& visit) {
  constexpr int kShift = RefCodec{.encoding = kEncoding}.slot_shift();
  for (; slot_map != 0; slot_map &= slot_map - 1) {
    const std::uint64_t index = static_cast<std::uint32_t>(std::countr_zero(slot_map));
    visit(object.address() + (index << kShift));
  }
}

// Calls `visit(Address)` for each slot of a part of a reference array.
template <RefEncoding kEncoding, class Visit>
[[gnu::always_inline]] inline void walk_elements(Span part, Visit&& visit) {
  constexpr std::uint32_t kStep = RefCodec{.encoding = kEncoding}.slot_bytes();
  for (Address slot = part.begin; slot < part.end; slot += kStep) visit(slot);
}

// Calls `visit(const ObjectSlot&)` for the fields that the map lacks: strong ones, then weak ones.
template <class Visit>
void walk_unmapped_fields(Ref object, const TypeRecord& record, Visit&& visit) {
  for (const auto* fields : {&record.other_slots, &record.weak_slots}) {
    for (const Field& field : *fields) {
      const Slot slot = ObjectModel::slot(object, field);
      visit(ObjectSlot{slot, slot.address,
                       field.is_weak ? ObjectSlot::Role::kWeak : ObjectSlot::Role::kStrong});
    }
  }
}

// The same for what the trace callback reports, if there is one. Only a pause may run it.
template <class Visit>
void walk_traced_slots(Ref object, const TypeRecord& record, Visit&& visit) {
  SlotVisitorOf adapter(
      [&](Slot slot) { visit(ObjectSlot{slot, object.address(), ObjectSlot::Role::kTraced}); });
  if (record.trace) record.trace(object, adapter);
}

// Those two steps, for the slots whose place is in `window`.
template <class Visit>
void walk_irregular_slots(Ref object, const TypeRecord& record, Span window, Visit&& visit) {
  walk_unmapped_fields(object, record, [&](const ObjectSlot& found) {
    if (window.contains(found.place)) visit(found);
  });
  if (window.contains(object.address())) walk_traced_slots(object, record, visit);
}

// ---- The walk

// Calls `on_mapped(Address)` for each slot of the map. Then it calls `on_elements(Span)` if the
// object is a reference array, or `on_irregular(const TypeRecord&)` if it has any other slots.
template <RefEncoding kEncoding, class OnMapped, class OnElements, class OnIrregular>
[[gnu::always_inline]] inline void walk_slots(const ObjectModel& model, Ref object,
                                              const Shape& shape, OnMapped&& on_mapped,
                                              OnElements&& on_elements,
                                              OnIrregular&& on_irregular) {
  walk_mapped_slots<kEncoding>(object, shape.slot_map, on_mapped);
  if (shape.rest == Shape::Rest::kNone) return;
  shape.rest == Shape::Rest::kElements ? on_elements(model.elements(object))
                                       : on_irregular(*shape.record);
}

// The same for paths that are not hot: calls `visit(const ObjectSlot&)` for every regular slot.
template <class Visit, class OnIrregular>
void for_each_slot(const ObjectModel& model, Ref object, Visit&& visit,
                   OnIrregular&& on_irregular) {
  const auto visit_encoded = [&](Address slot) { visit(ObjectSlot{{slot}, slot}); };
  with_encoding(model.codec().encoding, [&]<RefEncoding kEncoding>() {
    walk_slots<kEncoding>(
        model, object, model.shape(object), visit_encoded,
        [&](Span elements) { walk_elements<kEncoding>(elements, visit_encoded); }, on_irregular);
  });
}

// ... and for the irregular ones too.
template <class Visit>
void for_each_slot(const ObjectModel& model, Ref object, Visit&& visit) {
  for_each_slot(model, object, visit, [&](const TypeRecord& record) {
    walk_irregular_slots(object, record, Span::everything(), visit);
  });
}

}  // namespace weir::detail
