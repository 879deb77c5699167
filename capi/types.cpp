// Defining types, and asking about them.
#include "capi/bridge.h"

using namespace weir::capi;

namespace weir::capi {
namespace {

static_assert(WEIR_ARRAY_LENGTH_OFFSET == kArrayLengthOffset &&
              WEIR_ARRAY_DATA_OFFSET == kArrayDataOffset);

static_assert(Type::Kind{WEIR_INSTANCE} == Type::Kind::kInstance &&
              Type::Kind{WEIR_INTERFACE} == Type::Kind::kInterface &&
              Type::Kind{WEIR_REF_ARRAY} == Type::Kind::kRefArray &&
              Type::Kind{WEIR_DATA_ARRAY} == Type::Kind::kDataArray);

FieldSpec field_spec(const weir_field_spec& field) {
  const char* const name = required(field.name, "a field's name");
  switch (field.kind) {
    case WEIR_FIELD_REF:
      return ref(name);
    case WEIR_FIELD_RAW_REF:
      return raw_ref(name);
    case WEIR_FIELD_WEAK_REF:
      return weak_ref(name);
    case WEIR_FIELD_DATA:
      return data(name, field.size_bytes);
    case WEIR_FIELD_EPHEMERON_KEY:
      return ephemeron_key(name);
    case WEIR_FIELD_EPHEMERON_VALUE:
      return ephemeron_value(name);
    default:
      detail::refuse("the kind of field '", name, "' is no WEIR_FIELD_ constant");
  }
}

std::vector<const Type*> type_list(const weir_type* const* first, std::size_t count) {
  std::vector<const Type*> types;
  for (const weir_type* type : list(first, count, "the list of interfaces")) {
    types.push_back(from_c(required(type, "an interface")));
  }
  return types;
}

std::uint32_t kind_of(const Field& field) {
  if (!field.is_slot) return WEIR_FIELD_DATA;
  if (field.is_weak) return WEIR_FIELD_WEAK_REF;
  return field.kind == SlotKind::kRaw ? WEIR_FIELD_RAW_REF : WEIR_FIELD_REF;
}

TypeSpec type_spec(const weir_type_spec& given) {
  if (given.flags > WEIR_TYPE_NON_MOVING) detail::refuse("spec->flags has an unknown bit");
  if (given.static_slots > UINT32_MAX) detail::refuse("spec->static_slots does not fit in 32 bits");
  TypeSpec spec{.name = required(given.name, "spec->name"),
                .super = from_c(given.super),
                .interfaces = type_list(given.interfaces, given.interface_count),
                .static_slots = static_cast<std::uint32_t>(given.static_slots),
                .non_moving = (given.flags & WEIR_TYPE_NON_MOVING) != 0};
  for (const weir_field_spec& field : list(given.fields, given.field_count, "spec->fields"))
    spec.fields.push_back(field_spec(field));
  for (const weir_field_spec& field : list(given.tail, given.tail_count, "spec->tail"))
    spec.tail.push_back(field_spec(field));

  void* const context = given.context;
  if (const auto trace = given.trace) {
    spec.trace = [trace, context](Ref object, SlotVisitor& visitor) {
      trace(context, to_c(object), to_c(visitor));
    };
  }
  if (const auto size_of = given.size_of)
    spec.size_of = [size_of, context](Ref object) { return size_of(context, to_c(object)); };
  return spec;
}

weir_status defining(weir_heap* heap, const weir_type** type, const auto& define) {
  return guarded([&] {
    const weir_type*& result = output(type, "type");
    result = to_c(define(required(heap, "heap")->heap));
  });
}

}  // namespace
}  // namespace weir::capi

weir_status weir_define_type(weir_heap* heap, const weir_type_spec* spec, const weir_type** type) {
  return defining(heap, type, [&](weir::Heap& owner) -> const weir::Type& {
    return owner.define_type(type_spec(current(spec, "spec")));
  });
}

weir_status weir_define_interface(weir_heap* heap, const char* name,
                                  const weir_type* const* extends, size_t count,
                                  const weir_type** type) {
  return defining(heap, type, [&](weir::Heap& owner) -> const weir::Type& {
    return owner.define_interface(required(name, "name"), type_list(extends, count));
  });
}

weir_status weir_define_data_array(weir_heap* heap, const char* name, uint32_t element_bytes,
                                   const weir_type** type) {
  return defining(heap, type, [&](weir::Heap& owner) -> const weir::Type& {
    return owner.define_data_array(required(name, "name"), element_bytes);
  });
}

weir_status weir_array_of(weir_heap* heap, const weir_type* element, const weir_type** type) {
  return defining(heap, type, [&](weir::Heap& owner) -> const weir::Type& {
    return owner.array_of(element != nullptr ? *from_c(element) : owner.object_type());
  });
}

weir_status weir_define_ref_array(weir_heap* heap, const char* name, const weir_type* element,
                                  const weir_type** type) {
  return defining(heap, type, [&](weir::Heap& owner) -> const weir::Type& {
    return owner.define_ref_array(required(name, "name"), from_c(element));
  });
}

const weir_type* weir_object_type(const weir_heap* heap) { return to_c(heap->heap.object_type()); }

const weir_type* weir_weak_ref_type(const weir_heap* heap) {
  return to_c(heap->heap.weak_ref_type());
}

const weir_type* weir_ephemeron_type(const weir_heap* heap) {
  return to_c(heap->heap.ephemeron_type());
}

weir_status weir_field_offset(const weir_type* type, const char* name, int32_t* offset) {
  return guarded([&] {
    *required(offset, "offset") =
        from_c(required(type, "type"))->field(required(name, "name")).offset;
  });
}

weir_status weir_find_tail_field(const weir_type* type, const char* name, weir_tail_field* field) {
  return guarded([&] {
    const auto [first, stride_bytes] = from_c(required(type, "type"))->tail(required(name, "name"));
    *required(field, "field") = {first.offset, stride_bytes,
                                 static_cast<std::uint32_t>(first.kind)};
  });
}

const char* weir_type_name(const weir_type* type) { return from_c(type)->name().c_str(); }

const void* weir_type_descriptor(const weir_type* type) {
  return from_c(type)->info().descriptor.as<void>();
}

bool weir_is_subtype(const weir_type* subtype, const weir_type* supertype) {
  return from_c(subtype)->is_subtype_of(*from_c(supertype));
}

weir_status weir_static_slot(const weir_type* type, uint32_t index, weir_slot* slot) {
  return guarded([&] {
    *required(slot, "slot") = {nullptr, WEIR_SLOT_VALUE};
    slot->address = from_c(required(type, "type"))->static_slot(index).address.as<void>();
  });
}

weir_status weir_describe_type(const weir_type* type, weir_type_info* info) {
  return guarded([&] {
    const weir::Type& known = *from_c(required(type, "type"));
    const auto or_null = [](const weir::Type* other) { return other ? to_c(*other) : nullptr; };
    give({.kind = static_cast<std::uint32_t>(known.kind()),
          .id = known.id(),
          .size_bytes = known.size_bytes(),
          .layout_helper = known.layout().bits(),
          .super_check_offset = known.info().super_check_offset,
          .static_slot_count = known.static_slot_count(),
          .field_count = known.fields().size(),
          .super = or_null(known.super()),
          .element = or_null(known.element_type()),
          .tail_field_count = known.tail_fields().size(),
          .tail_offset = known.info().tail.offset,
          .tail_element_bytes = known.info().tail.element_bytes,
          .tail_needs_slow_path = known.info().tail.needs_slow_path},
         info, "info");
  });
}

weir_status weir_describe_field(const weir_type* type, size_t index, weir_field_spec* field,
                                int32_t* offset) {
  return guarded([&] {
    const auto fields = from_c(required(type, "type"))->fields();
    const auto tail = from_c(type)->tail_fields();
    if (index >= fields.size() + tail.size()) {
      weir::detail::refuse("'", from_c(type)->name(), "' has ", fields.size() + tail.size(),
                           " fields, and none with the index ", index);
    }
    const auto& [name, known] = index < fields.size() ? fields[index] : tail[index - fields.size()];
    *required(field, "field") = {name.c_str(), kind_of(known), known.size_bytes};
    *required(offset, "offset") = known.offset;
  });
}
