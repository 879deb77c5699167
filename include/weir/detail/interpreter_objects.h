// The Interpreter's allocation, type checks and poll. Include weir/interpreter.h instead.
#pragma once

#include <cstdint>
#include <cstring>

#include "weir/detail/atomics.h"
#include "weir/detail/limits.h"
#include "weir/interpreter.h"

namespace weir {

// ---- Types

inline Address Interpreter::load_type(Ref object) const {
  const Address at = object.address() + spec_->type_offset;
  const std::uint64_t word = spec_->type_bytes == 4 ? detail::atomic_read<std::uint32_t>(at)
                                                    : detail::atomic_read<std::uint64_t>(at);
  return spec_->type_base + (word >> spec_->type_bit_offset << spec_->type_shift);
}

inline LayoutHelper Interpreter::layout_of(Ref object) const {
  return LayoutHelper(*(load_type(object) + spec_->layout_helper_offset).as<std::int32_t>());
}

inline std::uint64_t Interpreter::array_length(Ref array) const {
  const Address at = array.address() + spec_->array_length_offset;
  return spec_->array_length_bytes == 4 ? detail::atomic_read<std::uint32_t>(at)
                                        : detail::atomic_read<std::uint64_t>(at);
}

inline std::uint64_t Interpreter::object_size(Ref object) const {
  const LayoutHelper layout = layout_of(object);
  const std::uint64_t mask = spec_->object_alignment - 1;
  if (layout.is_instance()) return (layout.instance_bytes() + mask) & ~mask;
  if (layout.is_array()) return layout.array_bytes(array_length(object), spec_->object_alignment);
  return call_object_size(object);
}

inline bool Interpreter::check_subtype(Address subtype, Address supertype,
                                       std::int32_t check_offset) const {
  // A type in the display is at its offset in every subtype, and nowhere else.
  if (detail::atomic_read<std::uint64_t>(subtype + check_offset) == supertype.bits()) return true;
  if (check_offset != spec_->secondary_cache_offset) return false;

  // The cache missed: look among the secondary supertypes, which leave out the type itself.
  if (subtype == supertype) return true;
  const Address list(*(subtype + spec_->secondary_supers_offset).as<std::uint64_t>());
  const std::int32_t length = *(list + spec_->secondary_length_offset).as<std::int32_t>();
  const std::uint64_t* supers = (list + spec_->secondary_data_offset).as<std::uint64_t>();
  for (std::int32_t i = 0; i < length; ++i) {
    if (supers[i] != supertype.bits()) continue;
    detail::atomic_write(subtype + spec_->secondary_cache_offset, supertype.bits());
    return true;
  }
  return false;
}

inline bool Interpreter::is_subtype(Address subtype, Address supertype) const {
  return check_subtype(subtype, supertype,
                       *(supertype + spec_->super_check_offset_offset).as<std::int32_t>());
}

inline bool Interpreter::is_instance(Ref object, const TypeInfo& type) const {
  return check_subtype(load_type(object), type.descriptor, type.super_check_offset);
}

inline bool Interpreter::can_store(Ref array, Value value) const {
  if (!is_ref(value)) return true;
  const Address element_type(*(load_type(array) + spec_->element_type_offset).as<std::uint64_t>());
  return is_subtype(load_type(unbox(value)), element_type);
}

// ---- Allocation

// Takes room from the TLAB, or gives null.
inline Ref Interpreter::bump(std::uint64_t size_bytes) const {
  const std::uint64_t mask = spec_->object_alignment - 1;
  auto& top = thread_field<std::uint64_t>(spec_->tlab_top_offset);
  const std::uint64_t new_top = top + ((size_bytes + mask) & ~mask);
  if (new_top > thread_field<std::uint64_t>(spec_->tlab_end_offset)) return {};

  // Everything up to the next object starts as zero, the padding too.
  const Ref object{Address(top)};
  std::memset(object.address().as<void>(), 0, new_top - top);
  top = new_top;
  return object;
}

inline std::uint64_t Interpreter::type_word(Address descriptor) const {
  return (descriptor - spec_->type_base) >> spec_->type_shift << spec_->type_bit_offset;
}

inline void Interpreter::write_first_word(Ref object, Address descriptor) const {
  std::uint64_t first = spec_->header_prototype;
  if (spec_->type_offset < 8) first |= type_word(descriptor) << 8 * spec_->type_offset;
  std::memcpy(object.address().as<void>(), &first, 8);
}

inline void Interpreter::write_header(Ref object, Address descriptor) const {
  write_first_word(object, descriptor);
  if (spec_->type_offset < 8) return;

  const std::uint64_t word = type_word(descriptor);
  void* const place = (object.address() + spec_->type_offset).as<void>();
  spec_->type_bytes == 4 ? std::memcpy(place, &word, 4) : std::memcpy(place, &word, 8);
}

inline void Interpreter::write_length(Ref array, std::uint64_t length) const {
  void* const place = (array.address() + spec_->array_length_offset).as<void>();
  spec_->array_length_bytes == 4 ? std::memcpy(place, &length, 4) : std::memcpy(place, &length, 8);
}

inline void Interpreter::publish() { detail::store_store_fence(); }

inline Ref Interpreter::allocate(const TypeInfo& type) const {
  const bool is_inline = type.layout.is_instance() && !type.layout.needs_slow_path();
  const Ref object = is_inline ? bump(type.layout.instance_bytes()) : Ref();
  if (!object) return call_allocate_instance(type);

  write_header(object, type.descriptor);
  publish();
  return object;
}

inline Ref Interpreter::allocate_array(const TypeInfo& type, std::uint64_t length) const {
  const TailLayout tail = type.tail;
  const bool has_tail = tail.element_bytes != 0;
  const bool is_inline = (has_tail ? !tail.needs_slow_path : type.layout.is_array()) &&
                         length <= detail::kMaxInlineLength;
  const std::uint64_t size_bytes =
      has_tail ? tail.offset + length * tail.element_bytes : type.layout.array_bytes(length);
  const Ref array = is_inline ? bump(size_bytes) : Ref();
  if (!array) return call_allocate_array(type, length);

  write_header(array, type.descriptor);
  write_length(array, length);
  publish();
  return array;
}

inline Ref Interpreter::clone(Ref object) const {
  const bool is_inline = !layout_of(object).needs_slow_path();
  const std::uint64_t size_bytes = is_inline ? object_size(object) : 0;
  const Ref copy = is_inline ? bump(size_bytes) : Ref();
  if (!copy) return call_clone(object);

  // The copy is fresh, so it needs no barriers. Its age, hash and other header bits start anew.
  for (std::uint64_t offset = 8; offset < size_bytes; offset += 8) {
    const auto word =
        detail::atomic_read<std::uint64_t, detail::kSlotLoadOrder>(object.address() + offset);
    std::memcpy((copy.address() + offset).as<void>(), &word, 8);
  }
  write_first_word(copy, load_type(object));
  if (spec_->array_length_offset < 8) write_length(copy, array_length(object));
  publish();
  return copy;
}

// ---- Safepoints

inline void Interpreter::poll() const {
  if ((detail::atomic_read<std::uint64_t>(thread_.address() + spec_->poll_offset) & 1) != 0) {
    call_safepoint();
  }
}

}  // namespace weir
