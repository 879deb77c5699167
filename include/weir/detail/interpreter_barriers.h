// The Interpreter's slot operations and barriers. Include weir/interpreter.h instead.
#pragma once

#include <cstdint>

#include "weir/detail/atomics.h"
#include "weir/detail/message.h"
#include "weir/interpreter.h"

namespace weir {

namespace detail {
inline constexpr Facts kNoPreBarrier = kFresh | kRoot | kUninitialized | kWeakSlot;
inline constexpr Facts kNoPostBarrier = kFresh | kRoot | kNull | kNotRef;
}  // namespace detail

// ---- Bare access

inline Slot Interpreter::field(Ref object, const Field& field) {
  if (!field.is_slot) detail::refuse("the field at offset ", field.offset, " holds no reference");
  return {object.address() + field.offset, field.kind};
}

inline Slot Interpreter::element(Ref array, const TypeInfo& type, std::uint64_t index) const {
  const LayoutHelper layout = type.layout;
  if (!layout.is_ref_array()) detail::refuse("the type is not an array of references");
  const bool is_encoded = layout.element_shift() == spec_->refs.slot_shift();
  return {array.address() + layout.header_bytes() + (index << layout.element_shift()),
          is_encoded ? SlotKind::kEncoded : SlotKind::kRaw};
}

inline Slot Interpreter::element(Ref object, const TailField& field, std::uint64_t index) {
  return {element_address(object, field, index), Interpreter::field(object, field.first).kind};
}

inline Address Interpreter::element_address(Ref object, const TailField& field,
                                            std::uint64_t index) {
  return object.address() + field.first.offset + index * field.stride_bytes;
}

template <int kOrder>
Value Interpreter::read(Slot slot) const {
  const RefCodec codec = spec_->refs.of(slot.kind);
  if (codec.slot_bytes() == 4) {
    return codec.decode(detail::atomic_read<std::uint32_t, kOrder>(slot.address));
  }
  return Value(detail::atomic_read<std::uint64_t, kOrder>(slot.address));
}

template <int kOrder>
void Interpreter::write(Slot slot, Value value) const {
  const RefCodec codec = spec_->refs.of(slot.kind);
  if (codec.slot_bytes() == 4) {
    const auto bits = static_cast<std::uint32_t>(codec.encode(value));
    detail::atomic_write<std::uint32_t, kOrder>(slot.address, bits);
  } else {
    detail::atomic_write<std::uint64_t, kOrder>(slot.address, value.bits());
  }
}

// ---- Queues

// A queue's index counts down by 8, and 0 means full.
inline bool Interpreter::try_push(std::int32_t index_offset, std::int32_t buffer_offset,
                                  Address item) const {
  auto& index = thread_field<std::uint64_t>(index_offset);
  if (index == 0) return false;
  index -= 8;
  const Address buffer(thread_field<std::uint64_t>(buffer_offset));
  *(buffer + index).as<std::uint64_t>() = item.bits();
  return true;
}

// ---- The pre-barrier: while marking, whatever a slot held must reach the marker

inline bool Interpreter::must_log(Facts facts) const {
  return has_satb(spec_->barrier) && !facts.any(detail::kNoPreBarrier) &&
         detail::atomic_read<std::uint8_t>(thread_.address() + spec_->satb_active_offset) != 0;
}

inline void Interpreter::log(Value value, SlotKind kind) const {
  const Ref object = spec_->refs.of(kind).unbox(value);
  if (object && !try_push(spec_->satb_index_offset, spec_->satb_buffer_offset, object.address())) {
    call_satb_queue_full(object);
  }
}

inline void Interpreter::log_range(Slot first, std::uint64_t count, Facts facts) const {
  if (!must_log(facts)) return;
  const std::uint8_t shift = spec_->refs.of(first.kind).slot_shift();
  for (std::uint64_t i = 0; i < count; ++i) {
    log(load({first.address + (i << shift), first.kind}), first.kind);
  }
}

// ---- The post-barrier: the collector must find each slot that may point to another region

inline Address Interpreter::card_of(Address place) const {
  const OptionalOffset in_thread = spec_->card_table_base_offset;
  const Address base =
      in_thread ? Address(thread_field<std::uint64_t>(*in_thread)) : spec_->card_table_base;
  return base + (place.bits() >> spec_->card_shift);
}

// What each preset does to a card once its filters have passed. For g1 the caller has fenced.
inline void Interpreter::treat_card(Address card) const {
  const auto state = [card] { return detail::atomic_read<std::uint8_t>(card); };
  const auto dirty = [card, this] { detail::atomic_write(card, spec_->dirty_card); };
  switch (spec_->barrier) {
    case Barrier::kCard:
      dirty();
      break;
    case Barrier::kCardCond:
      if (state() != spec_->dirty_card) dirty();
      break;
    case Barrier::kG1Lean:
      if (state() == spec_->clean_card) dirty();
      break;
    case Barrier::kG1:
      if (const std::uint8_t now = state(); now == spec_->young_card || now == spec_->dirty_card) {
        break;
      }
      dirty();
      if (!try_push(spec_->card_queue_index_offset, spec_->card_queue_buffer_offset, card)) {
        call_card_queue_full(card);
      }
      break;
  }
}

inline void Interpreter::post_barrier(Address place, Value value, SlotKind kind,
                                      Facts facts) const {
  if (facts.any(detail::kNoPostBarrier)) return;

  // The region presets remember only references that leave their region.
  if (has_satb(spec_->barrier)) {
    const Address target = spec_->refs.of(kind).unbox(value).address();
    if (!target) return;
    if (target.bits() >> spec_->region_shift == place.bits() >> spec_->region_shift) return;
  }

  // A refining thread cleans a card and then reads its slots, so the store must be visible before
  // a dirty card is trusted. Young cards are never refined.
  const Address card = card_of(place);
  if (spec_->barrier == Barrier::kG1) {
    if (detail::atomic_read<std::uint8_t>(card) == spec_->young_card) return;
    detail::store_load_fence();
  }
  treat_card(card);
}

inline void Interpreter::post_barrier_range(Slot first, std::uint64_t count, Facts facts) const {
  if (count == 0 || facts.any(detail::kNoPostBarrier)) return;
  if (spec_->barrier == Barrier::kG1) detail::store_load_fence();

  const Address last = first.address + ((count - 1) << spec_->refs.of(first.kind).slot_shift());
  const Address end = card_of(last) + 1;
  for (Address card = card_of(first.address); card != end; card += 1) treat_card(card);
}

// ---- Loads

inline Value Interpreter::load(Slot slot) const { return read<detail::kSlotLoadOrder>(slot); }

inline Value Interpreter::load(Ref object, const Field& field) const {
  const Slot slot = Interpreter::field(object, field);
  return field.is_weak ? load_weak(slot) : load(slot);
}

inline Value Interpreter::load_acquire(Slot slot) const { return read<__ATOMIC_ACQUIRE>(slot); }

inline Value Interpreter::load_weak(Slot slot) const {
  const Value value = load(slot);
  if (must_log({})) log(value, slot.kind);
  return value;
}

inline Value Interpreter::load_weak_constant(WeakConstant constant) const {
  return load_weak({constant.cell(), SlotKind::kValue});
}

inline bool Interpreter::is_cached(Value value, WeakConstant constant) const {
  return value != Value() && load({constant.cell(), SlotKind::kValue}) == value;
}

// ---- Stores

template <int kOrder>
void Interpreter::barriered_write(Address card_owner, Slot slot, Value value, Facts facts) const {
  if (must_log(facts)) log(load(slot), slot.kind);
  write<kOrder>(slot, facts.any(kNull) ? Value() : value);
  post_barrier(card_owner, value, slot.kind, facts);
}

inline void Interpreter::store(Slot slot, Value value, Facts facts) const {
  barriered_write<detail::kSlotStoreOrder>(slot.address, slot, value, facts);
}

inline void Interpreter::store(Ref object, const Field& field, Value value, Facts facts) const {
  store(Interpreter::field(object, field), value, field.is_weak ? facts | kWeakSlot : facts);
}

inline void Interpreter::store_release(Slot slot, Value value, Facts facts) const {
  barriered_write<__ATOMIC_RELEASE>(slot.address, slot, value, facts);
}

inline void Interpreter::store_owned(Ref owner, Slot slot, Value value, Facts facts) const {
  barriered_write<detail::kSlotStoreOrder>(owner.address(), slot, value, facts);
}

// ---- Atomic updates

inline Value Interpreter::compare_and_swap(Slot slot, Value expected, Value desired,
                                           Facts facts) const {
  const RefCodec codec = spec_->refs.of(slot.kind);
  if (facts.any(kNull)) desired = Value();

  const auto swap = [&]<class Bits>(Bits* word) {
    auto seen = static_cast<Bits>(codec.encode(expected));
    if (__atomic_compare_exchange_n(word, &seen, static_cast<Bits>(codec.encode(desired)), false,
                                    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
      if (must_log(facts)) log(codec.decode(seen), slot.kind);
      post_barrier(slot.address, desired, slot.kind, facts);
    }
    // The result is a weak load, swapped or not.
    if (facts.any(kWeakSlot) && must_log({})) log(codec.decode(seen), slot.kind);
    return codec.decode(seen);
  };
  return codec.slot_bytes() == 4 ? swap(slot.address.as<std::uint32_t>())
                                 : swap(slot.address.as<std::uint64_t>());
}

inline Value Interpreter::exchange(Slot slot, Value value, Facts facts) const {
  const RefCodec codec = spec_->refs.of(slot.kind);
  if (facts.any(kNull)) value = Value();

  const auto swap = [&]<class Bits>(Bits* word) {
    const auto bits = static_cast<Bits>(codec.encode(value));
    return codec.decode(__atomic_exchange_n(word, bits, __ATOMIC_SEQ_CST));
  };
  const Value old = codec.slot_bytes() == 4 ? swap(slot.address.as<std::uint32_t>())
                                            : swap(slot.address.as<std::uint64_t>());
  if (must_log(facts)) log(old, slot.kind);
  post_barrier(slot.address, value, slot.kind, facts);
  if (facts.any(kWeakSlot) && must_log({})) log(old, slot.kind);
  return old;
}

// ---- Ranges

inline void Interpreter::copy_slots(Slot target, Slot source, std::uint64_t count,
                                    Facts facts) const {
  if (source.kind != target.kind && spec_->refs.of(source.kind) != spec_->refs.of(target.kind)) {
    detail::refuse("copy_slots needs slots of one kind");
  }
  const Facts of_target(facts.bits() & detail::kNoPreBarrier.bits());
  log_range(target, count, of_target);

  // Go downwards if going upwards could overwrite a slot before it is read.
  const std::uint8_t shift = spec_->refs.of(target.kind).slot_shift();
  const bool downwards = target.address > source.address;
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::uint64_t offset = (downwards ? count - 1 - i : i) << shift;
    write<detail::kSlotStoreOrder>({target.address + offset, target.kind},
                                   load({source.address + offset, source.kind}));
  }
  post_barrier_range(target, count, of_target);
}

inline void Interpreter::fill_slots(Slot target, std::uint64_t count, Value value,
                                    Facts facts) const {
  log_range(target, count, facts);
  const std::uint8_t shift = spec_->refs.of(target.kind).slot_shift();
  for (std::uint64_t i = 0; i < count; ++i) {
    write<detail::kSlotStoreOrder>({target.address + (i << shift), target.kind},
                                   facts.any(kNull) ? Value() : value);
  }
  post_barrier_range(target, count, facts);
}

}  // namespace weir
