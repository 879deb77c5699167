// Allocation, and what can be asked of an object.
#include "capi/bridge.h"
#include "weir/detail/alignment.h"

using namespace weir::capi;
using weir::Value;

namespace weir::capi {
namespace {

const Type& own_type(const Mutator& mutator, const weir_type* given) {
  const Type& type = *from_c(required(given, "type"));
  check_own(mutator.heap().config(), type);
  return type;
}

const Type& concrete_type(const Mutator& mutator, const weir_type* given) {
  const Type& type = own_type(mutator, given);
  if (type.kind() == Type::Kind::kInterface) detail::refuse("'", type.name(), "' is an interface");
  return type;
}

bool fits_buffer(const detail::ThreadBlock& block, const Type& type, std::uint64_t length) {
  const LayoutHelper layout = type.layout();
  const TailLayout tail = type.info().tail;
  if (length > detail::kMaxInlineLength ||
      (type.has_tail() ? tail.needs_slow_path : layout.needs_slow_path()))
    return false;
  std::uint64_t size_bytes =
      layout.is_array() ? layout.array_bytes(length) : layout.instance_bytes();
  if (type.has_tail()) size_bytes = detail::align_up(tail.offset + length * tail.element_bytes, 8);
  return block.tlab_top + size_bytes <= block.tlab_end;
}

// Only an allocation that misses the thread's buffer can wait, so only that pays for Uncancellable.
Ref allocate_uncancelled(const Mutator& mutator, const Type& type, std::uint64_t length,
                         const auto& allocate) {
  if (fits_buffer(mutator.block(), type, length)) return allocate();
  const Uncancellable uncancellable;
  return allocate();
}

}  // namespace
}  // namespace weir::capi

weir_status weir_allocate(weir_thread* thread, const weir_type* type, weir_ref* object) {
  return allocating(thread, object, [&](weir::Mutator& mutator) {
    const weir::Type& known = own_type(mutator, type);
    if (known.kind() != weir::Type::Kind::kInstance) {
      weir::detail::refuse("'", known.name(), "' is an array or an interface");
    }
    if (known.has_tail())
      weir::detail::refuse("'", known.name(), "' has a tail: use weir_allocate_array");
    return allocate_uncancelled(mutator, known, 0, [&] { return mutator.allocate(known); });
  });
}

weir_status weir_allocate_array(weir_thread* thread, const weir_type* type, uint64_t length,
                                weir_ref* array) {
  return allocating(thread, array, [&](weir::Mutator& mutator) {
    const weir::Type& known = own_type(mutator, type);
    if (!known.is_array() && !known.has_tail())
      weir::detail::refuse("'", known.name(), "' is no array, and has no tail");
    return allocate_uncancelled(mutator, known, length,
                                [&] { return mutator.allocate_array(known, length); });
  });
}

weir_status weir_allocate_non_moving(weir_thread* thread, const weir_type* type, uint64_t length,
                                     weir_ref* object) {
  const Uncancellable uncancellable;
  return allocating(thread, object, [&](weir::Mutator& mutator) {
    return mutator.allocate_non_moving(concrete_type(mutator, type), length);
  });
}

weir_status weir_allocate_sized(weir_thread* thread, const weir_type* type, uint64_t size_bytes,
                                weir_ref* object) {
  const Uncancellable uncancellable;
  return allocating(thread, object, [&](weir::Mutator& mutator) {
    return mutator.allocate_sized(concrete_type(mutator, type), size_bytes);
  });
}

weir_status weir_clone(weir_thread* thread, weir_ref object, weir_ref* copy) {
  return allocating(thread, copy, [&](weir::Mutator& mutator) {
    const weir::Ref original = from_c(required(object, "object"));
    if (!mutator.heap().contains(original.address())) {
      weir::detail::refuse("the object belongs to another heap");
    }
    const weir::Type& type = mutator.heap().type_of(original);
    const std::uint64_t length =
        type.is_array() || type.has_tail() ? mutator.array_length(original) : 0;
    return allocate_uncancelled(mutator, type, length, [&] { return mutator.clone(original); });
  });
}

weir_status weir_shorten(weir_thread* thread, weir_ref object, uint64_t length) {
  return guarded_wait(
      [&] { mutator_of(required(thread, "thread")).shorten(from_c(object), length); });
}

void weir_publish(void) { weir::Interpreter::publish(); }

bool weir_is_instance(weir_thread* thread, weir_ref object, const weir_type* type) {
  return infallible(__func__,
                    [&] { return mutator_of(thread).is_instance(from_c(object), *from_c(type)); });
}

bool weir_is_young(weir_thread* thread, weir_ref object) {
  return infallible(__func__, [&] { return mutator_of(thread).heap().is_young(from_c(object)); });
}

const weir_type* weir_type_of(weir_thread* thread, weir_ref object) {
  return infallible(__func__,
                    [&] { return to_c(mutator_of(thread).heap().type_of(from_c(object))); });
}

uint64_t weir_object_size(weir_thread* thread, weir_ref object) {
  return infallible(__func__, [&] { return mutator_of(thread).object_size(from_c(object)); });
}

uint64_t weir_array_length(weir_thread* thread, weir_ref array) {
  return infallible(__func__, [&] { return mutator_of(thread).array_length(from_c(array)); });
}

uint32_t weir_identity_hash(weir_thread* thread, weir_ref object) {
  std::uint32_t hash = 0;
  guarded([&] { hash = mutator_of(required(thread, "thread")).identity_hash(from_c(object)); });
  return hash;
}

weir_status weir_pin(weir_thread* thread, weir_ref object) {
  return guarded(
      [&] { mutator_of(required(thread, "thread")).pin(from_c(required(object, "object"))); });
}

weir_status weir_unpin(weir_thread* thread, weir_ref object) {
  return guarded(
      [&] { mutator_of(required(thread, "thread")).unpin(from_c(required(object, "object"))); });
}

uint32_t weir_object_flags(weir_ref object) { return weir::Mutator::flags(from_c(object)); }

weir_status weir_set_object_flags(weir_ref object, uint32_t flags) {
  return guarded([&] {
    if (flags > UINT8_MAX) weir::detail::refuse("set_flags: ", flags, " does not fit in two bits");
    weir::Mutator::set_flags(from_c(required(object, "object")), static_cast<std::uint8_t>(flags));
  });
}

weir_status weir_set_external_bytes(weir_thread* thread, weir_ref object, uint64_t size_bytes) {
  return guarded([&] {
    mutator_of(required(thread, "thread")).set_external_bytes(from_c(object), size_bytes);
  });
}

void weir_keep_alive(weir_thread* thread, weir_ref object) {
  infallible(__func__, [&] { mutator_of(thread).keep_alive(from_c(object)); });
}

weir_value weir_box(weir_thread* thread, weir_ref object, uint64_t tag) {
  return infallible(__func__, [&] { return mutator_of(thread).box(from_c(object), tag).bits(); });
}

weir_ref weir_unbox(weir_thread* thread, weir_value value) {
  return infallible(__func__, [&] { return to_c(mutator_of(thread).unbox(Value(value))); });
}
