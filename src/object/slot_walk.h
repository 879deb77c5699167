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

// Calls `visit(Address)` with the start of each element of a tail that lies at least partly in
// `window`.
template <class Visit>
[[gnu::always_inline]] inline void walk_tail(Ref object, const TypeRecord& record, Span window,
                                             Visit&& visit) {
  const TailLayout tail = record.type->info().tail;
  Address at = object.address() + tail.offset;
  const Address end = std::min(at + ObjectModel::length(object) * tail.element_bytes, window.end);
  if (at < window.begin) at += (window.begin - at) / tail.element_bytes * tail.element_bytes;
  for (; at < end; at += tail.element_bytes) visit(at);
}

// Calls `visit(Address)` for each slot of the tail map that lies in `window`.
template <RefEncoding kEncoding, class Visit>
[[gnu::always_inline]] inline void walk_tail_map(Ref object, const TypeRecord& record, Span window,
                                                 Visit&& visit) {
  const std::uint64_t map = record.tail_map;
  if (map == 0) return;
  walk_tail(object, record, window, [&](Address element) __attribute__((always_inline)) {
    walk_mapped_slots<kEncoding>(Ref(element), map,
                                 [&](Address slot) __attribute__((always_inline)) {
                                   if (window.contains(slot)) visit(slot);
                                 });
  });
}

// A SlotList in one object, or in one element of its tail.
struct PlacedList {
  const SlotList* list;
  Address base;  // what the offsets of its fields are relative to

  Slot slot(const Field& field) const { return {base + field.offset, field.kind}; }
};

// Calls `visit(PlacedList)` for each that may have a slot in `window`.
template <class Visit>
void walk_slot_lists(Ref object, const TypeRecord& record, Span window, Visit&& visit) {
  visit(PlacedList{&record.fields, object.address()});
  if (record.tail.is_empty()) return;
  const std::uint16_t offset = record.type->info().tail.offset;
  walk_tail(object, record, window,
            [&](Address element) { visit(PlacedList{&record.tail, element - offset}); });
}

// Calls `visit(const ObjectSlot&)` for the slots of those lists that lie in `window`.
template <class Visit>
void walk_listed_slots(Ref object, const TypeRecord& record, Span window, Visit&& visit) {
  walk_slot_lists(object, record, window, [&](PlacedList placed) {
    for (const auto* fields : {&placed.list->strong, &placed.list->weak, &placed.list->ephemeron}) {
      for (const Field& field : *fields) {
        const Slot slot = placed.slot(field);
        if (!window.contains(slot.address)) continue;
        visit(ObjectSlot{slot, slot.address,
                         field.is_weak ? ObjectSlot::Role::kWeak : ObjectSlot::Role::kStrong});
      }
    }
  });
}

// The same for what the trace callback reports, if there is one. Only a pause may run it.
template <class Visit>
void walk_traced_slots(Ref object, const TypeRecord& record, Visit&& visit) {
  SlotVisitorOf adapter(
      [&](Slot slot) { visit(ObjectSlot{slot, object.address(), ObjectSlot::Role::kTraced}); });
  if (record.trace) record.trace(object, adapter);
}

// The last two steps, for the slots whose place is in `window`.
template <class Visit>
void walk_unmapped_slots(Ref object, const TypeRecord& record, Span window, Visit&& visit) {
  walk_listed_slots(object, record, window, visit);
  if (window.contains(object.address())) walk_traced_slots(object, record, visit);
}

// ---- The walk

// Calls `on_mapped(Address)` for each slot of the map. Then it calls `on_elements(Span)` if the
// rest is a run of references, or `on_irregular(const TypeRecord&)` if it has any other slots.
template <RefEncoding kEncoding, class OnMapped, class OnElements, class OnIrregular>
[[gnu::always_inline]] inline void walk_slots(Ref object, const Shape& shape, OnMapped&& on_mapped,
                                              OnElements&& on_elements,
                                              OnIrregular&& on_irregular) {
  walk_mapped_slots<kEncoding>(object, shape.slot_map, on_mapped);
  if (shape.rest == Shape::Rest::kNone) return;
  shape.rest == Shape::Rest::kElements ? on_elements(ObjectModel::elements(object, shape))
                                       : on_irregular(*shape.record);
}

// The same for paths that are not hot: calls `visit(const ObjectSlot&)` for the elements and for
// each slot of the two maps.
template <class Visit, class OnUnmapped>
void for_each_slot(const ObjectModel& model, Ref object, Visit&& visit, OnUnmapped&& on_unmapped) {
  const auto visit_encoded = [&](Address slot) { visit(ObjectSlot{{slot}, slot}); };
  with_encoding(model.codec().encoding, [&]<RefEncoding kEncoding>() {
    walk_slots<kEncoding>(
        object, model.shape(object), visit_encoded,
        [&](Span elements) { walk_elements<kEncoding>(elements, visit_encoded); },
        [&](const TypeRecord& record) {
          walk_tail_map<kEncoding>(object, record, Span::everything(), visit_encoded);
          on_unmapped(record);
        });
  });
}

// ... and for the unmapped ones too.
template <class Visit>
void for_each_slot(const ObjectModel& model, Ref object, Visit&& visit) {
  for_each_slot(model, object, visit, [&](const TypeRecord& record) {
    walk_unmapped_slots(object, record, Span::everything(), visit);
  });
}

}  // namespace weir::detail
