// The interpreter path's slot operations and barriers. Include weir/interpreter.h instead.
#pragma once

#include <cstdint>

#include "weir/detail/atomics.h"
#include "weir/detail/basic_interpreter.h"
#include "weir/detail/inline.h"
#include "weir/detail/message.h"

namespace weir::detail {

inline constexpr Facts kNoPreBarrier = kFresh | kRoot | kUninitialized | kWeakSlot;
inline constexpr Facts kNoPostBarrier = kFresh | kRoot | kNull | kNotRef;

// As refs.of(kind).box and unbox, without making that codec.
WEIR_DETAIL_FORCED Value box_for(const RefCodec& refs, SlotKind kind, Ref object) {
  return refs.has_tags() && kind != SlotKind::kRaw ? refs.box(object) : RefCodec::raw().box(object);
}
WEIR_DETAIL_FORCED Ref unbox_from(const RefCodec& refs, SlotKind kind, Value value) {
  return refs.has_tags() && kind != SlotKind::kRaw ? refs.unbox(value)
                                                   : RefCodec::raw().unbox(value);
}

// The ranges may overlap.
template <class Bits>
void copy_words(Address target, Address source, std::uint64_t count) {
  // Go downwards if going upwards could overwrite a slot before it is read.
  const bool downwards = target > source;
  const std::uint64_t step = downwards ? -sizeof(Bits) : sizeof(Bits);
  std::uint64_t offset = downwards ? (count - 1) * sizeof(Bits) : 0;
  for (; count != 0; --count, offset += step) {
    atomic_write<Bits, kSlotStoreOrder>(target + offset,
                                        atomic_read<Bits, kSlotLoadOrder>(source + offset));
  }
}

template <class Bits>
void fill_words(Address target, std::uint64_t count, Bits bits) {
  for (std::uint64_t i = 0; i < count; ++i) {
    atomic_write<Bits, kSlotStoreOrder>(target + i * sizeof(Bits), bits);
  }
}

// ---- Bare access

template <class Vm>
WEIR_DETAIL_FORCED Slot BasicInterpreter<Vm>::field(Ref object, const Field& field) {
  if (!field.is_slot) refuse_plain_field(field.offset);
  return {object.address() + field.offset, field.kind};
}

template <class Vm>
inline Slot BasicInterpreter<Vm>::element(Ref array, const TypeInfo& type,
                                          std::uint64_t index) const {
  const LayoutHelper layout = type.layout;
  if (!layout.is_ref_array()) refuse("the type is not an array of references");
  const bool is_encoded = layout.element_shift() == vm_.slot_shift();
  return {array.address() + layout.header_bytes() + (index << layout.element_shift()),
          is_encoded ? SlotKind::kEncoded : SlotKind::kRaw};
}

template <class Vm>
inline Slot BasicInterpreter<Vm>::element(Ref object, const TailField& field, std::uint64_t index) {
  return {element_address(object, field, index), BasicInterpreter::field(object, field.first).kind};
}

template <class Vm>
inline Address BasicInterpreter<Vm>::element_address(Ref object, const TailField& field,
                                                     std::uint64_t index) {
  return object.address() + field.first.offset + index * field.stride_bytes;
}

template <class Vm>
WEIR_DETAIL_FORCED bool BasicInterpreter<Vm>::is_narrow(SlotKind kind) const {
  return vm_.slot_shift() != 3 && kind == SlotKind::kEncoded;
}

template <class Vm>
template <int kOrder>
WEIR_DETAIL_FORCED Value BasicInterpreter<Vm>::read(Slot slot) const {
  if (is_narrow(slot.kind)) {
    return vm_.refs().decode(atomic_read<std::uint32_t, kOrder>(slot.address));
  }
  return Value(atomic_read<std::uint64_t, kOrder>(slot.address));
}

template <class Vm>
template <int kOrder>
WEIR_DETAIL_FORCED void BasicInterpreter<Vm>::write(Slot slot, Value value) const {
  if (is_narrow(slot.kind)) {
    const auto bits = static_cast<std::uint32_t>(vm_.refs().encode(value));
    atomic_write<std::uint32_t, kOrder>(slot.address, bits);
  } else {
    atomic_write<std::uint64_t, kOrder>(slot.address, value.bits());
  }
}

// ---- Queues

// A queue's index counts down by 8, and 0 means full.
template <class Vm>
WEIR_DETAIL_FORCED bool BasicInterpreter<Vm>::try_push(std::int32_t index_offset,
                                                       std::int32_t buffer_offset,
                                                       Address item) const {
  auto& index = thread_field<std::uint64_t>(index_offset);
  if (index == 0) return false;
  const std::uint64_t next = index - 8;
  index = next;
  const Address buffer(thread_field<std::uint64_t>(buffer_offset));
  *(buffer + next).as<std::uint64_t>() = item.bits();
  return true;
}

// ---- The pre-barrier: while marking, whatever a slot held must reach the marker

template <class Vm>
WEIR_DETAIL_FORCED bool BasicInterpreter<Vm>::must_log(Facts facts) const {
  return has_satb(vm_.barrier()) && !facts.any(kNoPreBarrier) &&
         atomic_read<std::uint8_t>(thread().address() + vm_.layout().satb_active_offset) != 0;
}

template <class Vm>
WEIR_DETAIL_FORCED void BasicInterpreter<Vm>::log(Value value, SlotKind kind) const {
  const Ref object = unbox_from(vm_.refs(), kind, value);
  if (object && !try_push(vm_.layout().satb_index_offset, vm_.layout().satb_buffer_offset,
                          object.address())) {
    call_satb_queue_full(vm_.spec(), thread(), object);
  }
}

template <class Vm>
inline void BasicInterpreter<Vm>::log_range(Slot first, std::uint64_t count, Facts facts) const {
  if (!must_log(facts)) return;
  const std::uint64_t step = slot_bytes(first.kind);
  for (std::uint64_t i = 0; i < count; ++i) {
    log(load({first.address + i * step, first.kind}), first.kind);
  }
}

// ---- The post-barrier: the collector must find each slot that may point to another region

template <class Vm>
WEIR_DETAIL_FORCED Address BasicInterpreter<Vm>::card_of(Address place) const {
  const OptionalOffset in_thread = vm_.layout().card_table_base_offset;
  const Address base =
      in_thread ? Address(thread_field<std::uint64_t>(*in_thread)) : vm_.card_table_base();
  return base + (place.bits() >> vm_.layout().card_shift);
}

// What each preset does to a card once its filters have passed. For g1 the caller has fenced.
template <class Vm>
WEIR_DETAIL_FORCED void BasicInterpreter<Vm>::treat_card(Address card) const {
  const VmSpec& layout = vm_.layout();
  switch (vm_.barrier()) {
    case Barrier::kCard:
      atomic_write(card, layout.dirty_card);
      break;
    case Barrier::kCardCond:
      if (atomic_read<std::uint8_t>(card) != layout.dirty_card)
        atomic_write(card, layout.dirty_card);
      break;
    case Barrier::kG1Lean:
      if (atomic_read<std::uint8_t>(card) == layout.clean_card)
        atomic_write(card, layout.dirty_card);
      break;
    case Barrier::kG1:
      if (const std::uint8_t now = atomic_read<std::uint8_t>(card);
          now == layout.young_card || now == layout.dirty_card) {
        break;
      }
      atomic_write(card, layout.dirty_card);
      if (!try_push(layout.card_queue_index_offset, layout.card_queue_buffer_offset, card)) {
        call_card_queue_full(vm_.spec(), thread(), card);
      }
      break;
  }
}

template <class Vm>
WEIR_DETAIL_FORCED void BasicInterpreter<Vm>::post_barrier(Address place, Value value,
                                                           SlotKind kind, Facts facts) const {
  if (facts.any(kNoPostBarrier)) return;

  // The region presets remember only references that leave their region.
  if (has_satb(vm_.barrier())) {
    const Address target = unbox_from(vm_.refs(), kind, value).address();
    if ((target.bits() ^ place.bits()) < vm_.region_bytes()) return;
    if (!target) return;
  }

  // A refining thread cleans a card and then reads its slots, so the store must be visible before
  // a dirty card is trusted. Young cards are never refined.
  const Address card = card_of(place);
  if (vm_.barrier() == Barrier::kG1) {
    if (atomic_read<std::uint8_t>(card) == vm_.layout().young_card) [[likely]]
      return;
    store_load_fence();
  }
  treat_card(card);
}

template <class Vm>
inline void BasicInterpreter<Vm>::post_barrier_range(Slot first, std::uint64_t count,
                                                     Facts facts) const {
  if (count == 0 || facts.any(kNoPostBarrier)) return;
  if (vm_.barrier() == Barrier::kG1) store_load_fence();

  const Address last = first.address + (count - 1) * slot_bytes(first.kind);
  const Address end = card_of(last) + 1;
  for (Address card = card_of(first.address); card != end; card += 1) treat_card(card);
}

// ---- Loads

template <class Vm>
WEIR_DETAIL_FORCED Value BasicInterpreter<Vm>::load(Slot slot) const {
  return read<kSlotLoadOrder>(slot);
}

template <class Vm>
WEIR_DETAIL_FORCED Value BasicInterpreter<Vm>::load(Ref object, const Field& field) const {
  const Slot slot = BasicInterpreter::field(object, field);
  if (field.is_weak) [[unlikely]]
    return load_weak(slot);
  return load(slot);
}

template <class Vm>
inline Value BasicInterpreter<Vm>::load_acquire(Slot slot) const {
  return read<__ATOMIC_ACQUIRE>(slot);
}

template <class Vm>
WEIR_DETAIL_FORCED Value BasicInterpreter<Vm>::load_weak(Slot slot) const {
  const Value value = load(slot);
  if (must_log({})) [[unlikely]]
    log(value, slot.kind);
  return value;
}

template <class Vm>
inline Value BasicInterpreter<Vm>::load_weak_constant(WeakConstant constant) const {
  return load_weak({constant.cell(), SlotKind::kValue});
}

template <class Vm>
inline bool BasicInterpreter<Vm>::is_cached(Value value, WeakConstant constant) const {
  return value != Value() && load({constant.cell(), SlotKind::kValue}) == value;
}

// ---- Stores

template <class Vm>
template <int kOrder>
WEIR_DETAIL_FORCED void BasicInterpreter<Vm>::barriered_write(Address card_owner, Slot slot,
                                                              Value value, Facts facts) const {
  if (must_log(facts)) [[unlikely]]
    log(load(slot), slot.kind);
  write<kOrder>(slot, facts.any(kNull) ? Value() : value);
  post_barrier(card_owner, value, slot.kind, facts);
}

template <class Vm>
WEIR_DETAIL_FORCED void BasicInterpreter<Vm>::store(Slot slot, Value value, Facts facts) const {
  barriered_write<kSlotStoreOrder>(slot.address, slot, value, facts);
}

template <class Vm>
WEIR_DETAIL_FORCED void BasicInterpreter<Vm>::store(Ref object, const Field& field, Value value,
                                                    Facts facts) const {
  const Slot slot = BasicInterpreter::field(object, field);
  if (field.is_weak) [[unlikely]]
    facts = facts | kWeakSlot;
  store(slot, value, facts);
}

template <class Vm>
inline void BasicInterpreter<Vm>::store_release(Slot slot, Value value, Facts facts) const {
  barriered_write<__ATOMIC_RELEASE>(slot.address, slot, value, facts);
}

template <class Vm>
inline void BasicInterpreter<Vm>::store_owned(Ref owner, Slot slot, Value value,
                                              Facts facts) const {
  barriered_write<kSlotStoreOrder>(owner.address(), slot, value, facts);
}

// ---- Atomic updates

template <class Vm>
inline Value BasicInterpreter<Vm>::compare_and_swap(Slot slot, Value expected, Value desired,
                                                    Facts facts) const {
  const RefCodec codec = vm_.refs().of(slot.kind);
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

template <class Vm>
inline Value BasicInterpreter<Vm>::exchange(Slot slot, Value value, Facts facts) const {
  const RefCodec codec = vm_.refs().of(slot.kind);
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

template <class Vm>
inline void BasicInterpreter<Vm>::copy_slots(Slot target, Slot source, std::uint64_t count,
                                             Facts facts) const {
  if (source.kind != target.kind && vm_.refs().of(source.kind) != vm_.refs().of(target.kind)) {
    refuse("copy_slots needs slots of one kind");
  }
  const Facts of_target(facts.bits() & kNoPreBarrier.bits());
  log_range(target, count, of_target);
  is_narrow(target.kind) ? copy_words<std::uint32_t>(target.address, source.address, count)
                         : copy_words<std::uint64_t>(target.address, source.address, count);
  post_barrier_range(target, count, of_target);
}

template <class Vm>
inline void BasicInterpreter<Vm>::fill_slots(Slot target, std::uint64_t count, Value value,
                                             Facts facts) const {
  log_range(target, count, facts);
  if (facts.any(kNull)) value = Value();
  if (is_narrow(target.kind)) {
    fill_words(target.address, count, static_cast<std::uint32_t>(vm_.refs().encode(value)));
  } else {
    fill_words(target.address, count, value.bits());
  }
  post_barrier_range(target, count, facts);
}

}  // namespace weir::detail
