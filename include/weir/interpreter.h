// The interpreter path: each heap operation of the Emitter, in plain C++. An embedder's interpreter
// calls it, and emitted code is checked against it, so it shares no code with the recipes.
#pragma once

#include <cstdint>

#include "weir/detail/dispatcher.h"
#include "weir/detail/inline.h"
#include "weir/facts.h"
#include "weir/layout.h"
#include "weir/value.h"
#include "weir/vm_config.h"
#include "weir/weak_constant.h"

namespace weir {

// A view of one thread of any runtime: it reads only the config, which must outlive it, and the
// thread's block. It is two words, and free to make and copy.
//
// Every operation needs that thread to be the caller, attached and not parked. Only those that say
// so may collect. One that needs an entry that the config lacks throws an Error.
class Interpreter {
 public:
  Interpreter(const VmConfig& config, Thread thread) : path_({config, thread}) {}
  Interpreter(VmConfig&&, Thread) = delete;

  Thread thread() const { return path_.vm().thread(); }

  // ---- Slots

  // Throws for a field of plain data.
  static Slot field(Ref object, const Field& field) {
    return detail::Dispatcher::General::field(object, field);
  }
  // An element of a reference array. The index is not checked.
  Slot element(Ref array, const TypeInfo& type, std::uint64_t index) const {
    return path_.general().element(array, type, index);
  }
  // The same in a tail of any size. For a weak field, use load_weak and claim kWeakSlot. Throws for
  // a field of plain data, whose place element_address gives.
  static Slot element(Ref object, const TailField& field, std::uint64_t index) {
    return detail::Dispatcher::General::element(object, field, index);
  }
  static Address element_address(Ref object, const TailField& field, std::uint64_t index) {
    return detail::Dispatcher::General::element_address(object, field, index);
  }

  WEIR_DETAIL_FLAT Value load(Slot slot) const { return path_.load(slot); }
  // A weak load, for a weak field.
  WEIR_DETAIL_FLAT Value load(Ref object, const Field& field) const {
    return path_.load(object, field);
  }
  Value load_acquire(Slot slot) const { return path_.general().load_acquire(slot); }
  // Also logs a reference while marking, since the caller now holds it strongly.
  WEIR_DETAIL_FLAT Value load_weak(Slot slot) const { return path_.general().load_weak(slot); }
  // The constant's Value, or 0 if its object is dead. Logs as load_weak does. Both of these need a
  // constant that has a cell.
  Value load_weak_constant(WeakConstant constant) const {
    return path_.general().load_weak_constant(constant);
  }
  // Whether the constant holds exactly `value`, and that is not 0. Logs nothing.
  bool is_cached(Value value, WeakConstant constant) const {
    return path_.general().is_cached(value, constant);
  }

  // Pre-barrier, store and post-barrier.
  WEIR_DETAIL_FLAT void store(Slot slot, Value value, Facts facts = {}) const {
    path_.store(slot, value, facts);
  }
  WEIR_DETAIL_FLAT void store(Ref object, const Field& field, Value value, Facts facts = {}) const {
    path_.store(object, field, value, facts);
  }
  WEIR_DETAIL_FLAT void store_null(Slot slot, Facts facts = {}) const {
    store(slot, Value(), facts | kNull);
  }
  void store_release(Slot slot, Value value, Facts facts = {}) const {
    path_.general().store_release(slot, value, facts);
  }
  // For a slot that the trace callback of `owner` reports: the card is that of the owner's header.
  void store_owned(Ref owner, Slot slot, Value value, Facts facts = {}) const {
    path_.general().store_owned(owner, slot, value, facts);
  }

  // Both are sequentially consistent, and give the slot's old value. The barriers run after the
  // slot has changed, and only if it has. Facts are about the new value. With kWeakSlot,
  // the old value is given as by load_weak.
  Value compare_and_swap(Slot slot, Value expected, Value desired, Facts facts = {}) const {
    return path_.general().compare_and_swap(slot, expected, desired, facts);
  }
  Value exchange(Slot slot, Value value, Facts facts = {}) const {
    return path_.general().exchange(slot, value, facts);
  }

  // `count` slots of the target's kind; the ranges may overlap. Bounds and element types are the
  // caller's to check. A copy uses only the facts about the target.
  void copy_slots(Slot target, Slot source, std::uint64_t count, Facts facts = {}) const {
    path_.general().copy_slots(target, source, count, facts);
  }
  void fill_slots(Slot target, std::uint64_t count, Value value, Facts facts = {}) const {
    path_.general().fill_slots(target, count, value, facts);
  }

  // ---- Values

  Value box(Ref object, std::uint64_t tag = 0) const { return path_.vm().refs().box(object, tag); }
  // Null if it is no reference.
  Ref unbox(Value value) const { return path_.vm().refs().unbox(value); }
  bool is_ref(Value value) const { return path_.vm().refs().is_ref(value); }

  // ---- Allocation, which may collect. The result is a zeroed object that kFresh is true of, or
  // null if the heap is exhausted or the length is impossible.

  WEIR_DETAIL_FLAT Ref allocate(const TypeInfo& type) const { return path_.allocate(type); }
  // An array, or an object with a tail.
  WEIR_DETAIL_FLAT Ref allocate_array(const TypeInfo& type, std::uint64_t length) const {
    return path_.allocate_array(type, length);
  }
  // A shallow copy with a new header.
  Ref clone(Ref object) const {
    return path_.with_layout([&](auto path) { return path.clone(object); });
  }
  // Orders the writes that initialised an object before the store that lets others see it.
  static void publish() { detail::Dispatcher::General::publish(); }

  // ---- Types. Objects are not null.

  Address load_type(Ref object) const {
    return path_.with_layout([&](auto path) { return path.load_type(object); });
  }
  // Of an array or a tail.
  std::uint64_t array_length(Ref array) const {
    return path_.with_layout([&](auto path) { return path.array_length(array); });
  }
  // From the layout helper. If that is zero and the config has no object_size entry, gives 0.
  std::uint64_t object_size(Ref object) const { return path_.general().object_size(object); }
  bool is_subtype(Address subtype, Address supertype) const {
    return path_.general().is_subtype(subtype, supertype);
  }
  bool is_instance(Ref object, const TypeInfo& type) const {
    return path_.with_layout([&](auto path) { return path.is_instance(object, type); });
  }
  // The array store check: whether `value` is no reference, or fits the element type.
  bool can_store(Ref array, Value value) const { return path_.general().can_store(array, value); }

  // ---- Safepoints

  // Stops if another thread wants to collect, and runs the callbacks of Mutator::interrupt. May
  // collect.
  WEIR_DETAIL_FLAT void poll() const { path_.general().poll(); }

 private:
  friend class Mutator;

  detail::Dispatcher path_;
};

}  // namespace weir
