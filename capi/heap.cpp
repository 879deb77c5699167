// Heaps, types and roots.
#include <atomic>

#include "capi/bridge.h"

using namespace weir::capi;

namespace weir::capi {
namespace {

static_assert(WEIR_ARRAY_LENGTH_OFFSET == kArrayLengthOffset &&
              WEIR_ARRAY_DATA_OFFSET == kArrayDataOffset);

// The same for every heap. Null until there has been one, and so a type.
constinit std::atomic<Address> heaps_allocation_entry;

std::uint32_t saturated(std::uint64_t number) {
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(number, UINT32_MAX));
}

RefCodec custom_tags(const weir_heap_options& given, RefEncoding encoding) {
  if (encoding == RefEncoding::kTagged) return RefCodec::tagged(given.tag_mask, given.tag_bits);
  if (encoding == RefEncoding::kNanBox) return RefCodec::nanbox(given.tag_mask, given.tag_bits);
  detail::refuse("tag_mask needs refs to be \"tagged\" or \"nanbox\"");
}

HeapOptions heap_options(const weir_heap_options& given) {
  HeapOptions options;
  if (given.max_bytes != 0) options.max_bytes = given.max_bytes;
  options.min_bytes = given.min_bytes;
  if (given.collector != nullptr) options.collector = parse_collector(given.collector);
  if (given.barrier != nullptr) options.barrier = parse_barrier(given.barrier);
  if (given.refs != nullptr) options.refs = parse_ref_encoding(given.refs);
  if (given.tag_mask != 0) options.tags = custom_tags(given, options.refs);
  options.workers = saturated(given.workers);
  if (given.pause_target_us != 0) {
    options.pause_target = std::chrono::microseconds(given.pause_target_us);
  }
  if (given.on_exhaustion != nullptr) {
    options.on_exhaustion = [given](const Exhaustion& exhaustion) {
      return given.on_exhaustion(given.context, to_c(exhaustion.mutator), exhaustion.size_bytes);
    };
  }
  if (given.flags > (WEIR_HEAP_VERIFY | WEIR_HEAP_STRESS | WEIR_HEAP_CONSERVATIVE_STACKS))
    detail::refuse("flags has an unknown bit");
  options.verify = (given.flags & WEIR_HEAP_VERIFY) != 0;
  if ((given.flags & WEIR_HEAP_STRESS) != 0) options.stress = StressOptions::all();
  options.conservative_stacks = (given.flags & WEIR_HEAP_CONSERVATIVE_STACKS) != 0;
  options.overhead_limit = saturated(given.overhead_limit);
  return options;
}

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

weir_status defining(weir_heap* heap, const weir_type** type, const auto& define) {
  return guarded([&] {
    const weir_type*& result = output(type, "type");
    result = to_c(define(required(heap, "heap")->heap));
  });
}

}  // namespace

bool is_of_a_heap(const VmConfig& config) {
  return config->entries.allocate_instance.address == heaps_allocation_entry.load();
}

}  // namespace weir::capi

weir_heap::weir_heap(weir::HeapOptions options) : heap(std::move(options)), config(heap.config()) {
  heaps_allocation_entry = heap.config()->entries.allocate_instance.address;
}

weir_status weir_heap_new(const weir_heap_options* options, weir_heap** heap) {
  return guarded_wait([&] {
    weir_heap*& result = output(heap, "heap");
    result = new weir_heap(options != nullptr ? heap_options(current(options, "options"))
                                              : weir::HeapOptions());
  });
}

void weir_heap_free(weir_heap* heap) {
  const Uncancellable uncancellable;
  delete heap;
}

const weir_config* weir_heap_config(const weir_heap* heap) { return &heap->config; }

weir_status weir_heap_statistics(const weir_heap* heap, weir_statistics* statistics) {
  return guarded([&] {
    const std::size_t size = current(statistics, "statistics").struct_size;
    const weir::Statistics now = required(heap, "heap")->heap.statistics();
    const weir_statistics all = {size,
                                 now.capacity_bytes,
                                 now.used_bytes,
                                 now.live_bytes,
                                 now.allocated_bytes,
                                 now.young_collections,
                                 now.full_collections,
                                 now.concurrent_cycles,
                                 static_cast<std::uint64_t>(now.pause_total.count()),
                                 static_cast<std::uint64_t>(now.pause_max.count()),
                                 now.ambiguous_objects,
                                 now.ambiguous_bytes};
    std::memcpy(statistics, &all, std::min(size, sizeof all));
  });
}

weir_status weir_collect(weir_heap* heap) {
  return guarded_wait([&] { required(heap, "heap")->heap.collect(); });
}

weir_status weir_collect_young(weir_heap* heap) {
  return guarded_wait([&] { required(heap, "heap")->heap.collect_young(); });
}

weir_status weir_shrink(weir_heap* heap) {
  return guarded_wait([&] { required(heap, "heap")->heap.shrink(); });
}

weir_status weir_verify(weir_heap* heap) {
  return guarded_wait([&] {
    if (const auto fault = required(heap, "heap")->heap.verify()) throw weir::Error(*fault);
  });
}

weir_status weir_find_object(weir_heap* heap, const void* address, weir_ref* object) {
  return guarded_wait([&] {
    output(object, "object");
    *object = to_c(required(heap, "heap")->heap.find_object(weir::Address::of(address)));
  });
}

weir_status weir_define_type(weir_heap* heap, const weir_type_spec* spec, const weir_type** type) {
  return defining(heap, type, [&](weir::Heap& owner) -> const weir::Type& {
    const weir_type_spec given = current(spec, "spec");
    weir::TypeSpec result{.name = required(given.name, "spec->name"),
                          .super = from_c(given.super),
                          .interfaces = type_list(given.interfaces, given.interface_count)};
    for (const weir_field_spec& field : list(given.fields, given.field_count, "spec->fields")) {
      result.fields.push_back(field_spec(field));
    }
    return owner.define_type(std::move(result));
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

weir_status weir_field_offset(const weir_type* type, const char* name, int32_t* offset) {
  return guarded([&] {
    *required(offset, "offset") =
        from_c(required(type, "type"))->field(required(name, "name")).offset;
  });
}

const char* weir_type_name(const weir_type* type) { return from_c(type)->name().c_str(); }

const void* weir_type_descriptor(const weir_type* type) {
  return from_c(type)->info().descriptor.as<void>();
}

bool weir_is_subtype(const weir_type* subtype, const weir_type* supertype) {
  return from_c(subtype)->is_subtype_of(*from_c(supertype));
}

weir_status weir_add_roots(weir_heap* heap, const char* name, weir_slot first, uint64_t count,
                           weir_registration** registration) {
  return guarded([&] {
    weir_registration*& result = output(registration, "registration");
    const weir::Slot slot{weir::Address::of(required(first.address, "first.address")),
                          slot_kind(first.kind)};
    result = new weir_registration{
        required(heap, "heap")->heap.add_roots(required(name, "name"), slot, count)};
  });
}

weir_status weir_add_ambiguous_roots(weir_heap* heap, const char* name, const void* begin,
                                     uint64_t size_bytes, weir_registration** registration) {
  return guarded([&] {
    weir_registration*& result = output(registration, "registration");
    result =
        new weir_registration{required(heap, "heap")
                                  ->heap.add_ambiguous_roots(required(name, "name"),
                                                             weir::Address::of(begin), size_bytes)};
  });
}

void weir_registration_free(weir_registration* registration) {
  const Uncancellable uncancellable;
  delete registration;
}
