// The interpreter path's allocation, type checks and poll. Include weir/interpreter.h instead.
#pragma once

#include <cstdint>
#include <cstring>

#include "weir/detail/atomics.h"
#include "weir/detail/basic_interpreter.h"
#include "weir/detail/inline.h"
#include "weir/detail/limits.h"

namespace weir::detail {

// Zeroes an object of 16 bytes or more, but for the first word, which the header takes. It goes
// inwards from both ends, until the stores meet or overlap. Up to 32 bytes, which is most objects,
// the first two are enough.
WEIR_DETAIL_FORCED void zero_small_object(Address object, std::uint64_t size_bytes) {
  const Address end = object + size_bytes;
  std::memset((object + 8).as<void>(), 0, 8);
  std::memset((end - 16).as<void>(), 0, 16);
  for (std::uint64_t depth = 16; 2 * depth < size_bytes; depth += 16) [[unlikely]] {
    std::memset((object + depth).as<void>(), 0, 16);
    std::memset((end - depth - 16).as<void>(), 0, 16);
  }
}

// ---- Types

template <class Vm>
inline Address BasicInterpreter<Vm>::load_type(Ref object) const {
  const Address at = object.address() + vm_.layout().type_offset;
  const std::uint64_t word = vm_.layout().type_bytes == 4 ? atomic_read<std::uint32_t>(at)
                                                          : atomic_read<std::uint64_t>(at);
  return vm_.type_base() + (word >> vm_.layout().type_bit_offset << vm_.layout().type_shift);
}

template <class Vm>
inline LayoutHelper BasicInterpreter<Vm>::layout_of(Ref object) const {
  return LayoutHelper(data_at<std::int32_t>(load_type(object) + vm_.layout().layout_helper_offset));
}

template <class Vm>
inline std::uint64_t BasicInterpreter<Vm>::array_length(Ref array) const {
  const Address at = array.address() + vm_.layout().array_length_offset;
  return vm_.layout().array_length_bytes == 4 ? atomic_read<std::uint32_t>(at)
                                              : atomic_read<std::uint64_t>(at);
}

template <class Vm>
inline std::uint64_t BasicInterpreter<Vm>::object_size(Ref object) const {
  const LayoutHelper layout = layout_of(object);
  if (layout.is_instance()) return aligned(layout.instance_bytes());
  if (layout.is_array())
    return layout.array_bytes(array_length(object), vm_.layout().object_alignment);
  return call_object_size(vm_.spec(), thread(), object);
}

template <class Vm>
inline bool BasicInterpreter<Vm>::check_subtype(Address subtype, Address supertype,
                                                std::int32_t check_offset) const {
  // A type in the display is at its offset in every subtype, and nowhere else.
  if (atomic_read<std::uint64_t>(subtype + check_offset) == supertype.bits()) return true;
  if (check_offset != vm_.layout().secondary_cache_offset) return false;

  // The cache missed: look among the secondary supertypes, which leave out the type itself.
  if (subtype == supertype) return true;
  const Address list(data_at<std::uint64_t>(subtype + vm_.layout().secondary_supers_offset));
  const std::int32_t length = data_at<std::int32_t>(list + vm_.layout().secondary_length_offset);
  const std::uint64_t* supers = &data_at<std::uint64_t>(list + vm_.layout().secondary_data_offset);
  for (std::int32_t i = 0; i < length; ++i) {
    if (supers[i] != supertype.bits()) continue;
    atomic_write(subtype + vm_.layout().secondary_cache_offset, supertype.bits());
    return true;
  }
  return false;
}

template <class Vm>
inline bool BasicInterpreter<Vm>::is_subtype(Address subtype, Address supertype) const {
  return check_subtype(subtype, supertype,
                       data_at<std::int32_t>(supertype + vm_.layout().super_check_offset_offset));
}

template <class Vm>
inline bool BasicInterpreter<Vm>::is_instance(Ref object, const TypeInfo& type) const {
  return check_subtype(load_type(object), type.descriptor, type.super_check_offset);
}

template <class Vm>
inline bool BasicInterpreter<Vm>::can_store(Ref array, Value value) const {
  if (!is_ref(value)) return true;
  const Address element_type(
      data_at<std::uint64_t>(load_type(array) + vm_.layout().element_type_offset));
  return is_subtype(load_type(unbox(value)), element_type);
}

// ---- Allocation

template <class Vm>
WEIR_DETAIL_FORCED std::uint64_t BasicInterpreter<Vm>::aligned(std::uint64_t size_bytes) const {
  const std::uint64_t mask = vm_.layout().object_alignment - 1;
  return (size_bytes + mask) & ~mask;
}

// Where the TLAB's next object goes.
template <class Vm>
WEIR_DETAIL_FORCED Ref BasicInterpreter<Vm>::next_object() const {
  return Ref(Address(thread_field<std::uint64_t>(vm_.layout().tlab_top_offset)));
}

template <class Vm>
WEIR_DETAIL_FORCED bool BasicInterpreter<Vm>::has_room(std::uint64_t size_bytes) const {
  return (next_object().address() + size_bytes).bits() <=
         thread_field<std::uint64_t>(vm_.layout().tlab_end_offset);
}

// A multiple of 8 from 16 to 136, in one test. For such an object a call of memset would be most of
// the allocation.
template <class Vm>
WEIR_DETAIL_FORCED bool BasicInterpreter<Vm>::is_small(std::uint64_t size_bytes) const {
  if (vm_.layout().object_alignment != 8) return false;
  if (((size_bytes - 16) & ~std::uint64_t{0x78}) != 0) [[unlikely]]
    return false;
  return true;
}

// Takes the next object's room from the TLAB, now that it is whole.
template <class Vm>
WEIR_DETAIL_FORCED Ref BasicInterpreter<Vm>::bump(Ref object, std::uint64_t size_bytes) const {
  thread_field<std::uint64_t>(vm_.layout().tlab_top_offset) =
      (object.address() + size_bytes).bits();
  publish();
  return object;
}

template <class Vm>
WEIR_DETAIL_FORCED std::uint64_t BasicInterpreter<Vm>::type_word(Address descriptor) const {
  return (descriptor - vm_.type_base()) >> vm_.layout().type_shift << vm_.layout().type_bit_offset;
}

template <class Vm>
WEIR_DETAIL_FORCED void BasicInterpreter<Vm>::write_first_word(Ref object,
                                                               Address descriptor) const {
  std::uint64_t first = vm_.layout().header_prototype;
  if (vm_.layout().type_offset < 8) first |= type_word(descriptor) << 8 * vm_.layout().type_offset;
  std::memcpy(object.address().as<void>(), &first, 8);
}

template <class Vm>
WEIR_DETAIL_FORCED void BasicInterpreter<Vm>::write_header(Ref object, Address descriptor) const {
  write_first_word(object, descriptor);
  if (vm_.layout().type_offset < 8) return;

  const std::uint64_t word = type_word(descriptor);
  const Address at = object.address() + vm_.layout().type_offset;
  void* const place = at.as<void>();
  vm_.layout().type_bytes == 4 ? std::memcpy(place, &word, 4) : std::memcpy(place, &word, 8);
}

template <class Vm>
WEIR_DETAIL_FORCED void BasicInterpreter<Vm>::write_length(Ref array, std::uint64_t length) const {
  const Address at = array.address() + vm_.layout().array_length_offset;
  void* const place = at.as<void>();
  vm_.layout().array_length_bytes == 4 ? std::memcpy(place, &length, 4)
                                       : std::memcpy(place, &length, 8);
}

template <class Vm>
WEIR_DETAIL_FORCED void BasicInterpreter<Vm>::publish() {
  store_store_fence();
}

// A layout helper that is small is the size of an instance with no slow path. The other instances
// are made out of line, so that the caller need keep nothing in registers across a call of memset.
template <class Vm>
WEIR_DETAIL_FORCED Ref BasicInterpreter<Vm>::allocate(const TypeInfo& type) const {
  const std::uint64_t size_bytes = static_cast<std::uint32_t>(type.layout.bits());
  if (!is_small(size_bytes) || !has_room(size_bytes)) [[unlikely]]
    return OutOfLine::allocate_any_size({vm_.config(), thread()}, type);

  const Ref object = next_object();
  zero_small_object(object.address(), size_bytes);
  write_header(object, type.descriptor);
  return bump(object, size_bytes);
}

template <class Vm>
WEIR_DETAIL_FORCED Ref BasicInterpreter<Vm>::allocate_array(const TypeInfo& type,
                                                            std::uint64_t length) const {
  const std::uint64_t size_bytes = inline_array_bytes(type, length);
  if (size_bytes == 0 || !has_room(size_bytes))
    return call_allocate_array(vm_.spec(), thread(), type, length);

  const Ref array = next_object();
  if (is_small(size_bytes)) [[likely]] {
    zero_small_object(array.address(), size_bytes);
  } else {
    std::memset(array.address().as<void>(), 0, size_bytes);
  }
  write_header(array, type.descriptor);
  write_length(array, length);
  return bump(array, size_bytes);
}

// 0 if only the runtime may allocate it.
template <class Vm>
WEIR_DETAIL_FORCED std::uint64_t BasicInterpreter<Vm>::inline_array_bytes(
    const TypeInfo& type, std::uint64_t length) const {
  const TailLayout tail = type.tail;
  if (length > kMaxInlineLength) return 0;
  if (tail.element_bytes != 0)
    return tail.needs_slow_path ? 0 : aligned(tail.offset + length * tail.element_bytes);
  return type.layout.is_array() ? type.layout.array_bytes(length, vm_.layout().object_alignment)
                                : 0;
}

// Everything up to the next object starts as zero, the padding too.
template <class Vm>
Ref BasicInterpreter<Vm>::allocate_any_size(Vm vm, const TypeInfo& type) {
  const BasicInterpreter path(vm);
  const bool is_inline = type.layout.is_instance() && !type.layout.needs_slow_path();
  const std::uint64_t size_bytes = path.aligned(type.layout.instance_bytes());
  if (!is_inline || !path.has_room(size_bytes))
    return call_allocate_instance(vm.spec(), vm.thread(), type);

  const Ref object = path.next_object();
  std::memset(object.address().as<void>(), 0, size_bytes);
  path.write_header(object, type.descriptor);
  return path.bump(object, size_bytes);
}

template <class Vm>
inline Ref BasicInterpreter<Vm>::clone(Ref object) const {
  const bool is_inline = !layout_of(object).needs_slow_path();
  const std::uint64_t size_bytes = is_inline ? object_size(object) : 0;
  if (!is_inline || !has_room(size_bytes)) return call_clone(vm_.spec(), thread(), object);

  // The copy is fresh, so it needs no barriers. Its age, hash and other header bits start anew.
  const Ref copy = next_object();
  for (std::uint64_t offset = 8; offset < size_bytes; offset += 8) {
    const auto word = atomic_read<std::uint64_t, kSlotLoadOrder>(object.address() + offset);
    std::memcpy((copy.address() + offset).as<void>(), &word, 8);
  }
  write_first_word(copy, load_type(object));
  if (vm_.layout().array_length_offset < 8) write_length(copy, array_length(object));
  return bump(copy, size_bytes);
}

// ---- Safepoints

template <class Vm>
WEIR_DETAIL_FORCED void BasicInterpreter<Vm>::poll() const {
  if ((atomic_read<std::uint64_t>(thread().address() + vm_.layout().poll_offset) & 1) != 0) {
    call_safepoint(vm_.spec(), thread());
  }
}

}  // namespace weir::detail
