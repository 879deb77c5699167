// The interpreter path: each heap operation of the Emitter, in plain C++. An embedder's interpreter
// calls it, and emitted code is checked against it, so it shares no code with the recipes.
#pragma once

#include <cstdint>

#include "weir/detail/inline.h"
#include "weir/detail/interpreter_calls.h"
#include "weir/detail/interpreter_vm.h"
#include "weir/facts.h"
#include "weir/layout.h"
#include "weir/value.h"
#include "weir/vm_config.h"
#include "weir/weak_constant.h"

namespace weir {

namespace detail {
template <class T>
T& data_at(Address address) {
  return *address.as<T>();
}
}  // namespace detail

// The operations, written once. `Vm` says which thread they work on, and which constants are known
// at compile time. Use them through an Interpreter (below), a Mutator or a MutatorFor.
//
// Every operation needs that thread to be the caller, attached and not parked. Only those that say
// so may collect. One that needs an entry that the config lacks throws an Error.
template <class Vm>
class BasicInterpreter {
 public:
  explicit BasicInterpreter(const Vm& vm) : vm_(vm) {}

  Thread thread() const { return vm_.thread(); }

  // ---- Slots

  // Throws for a field of plain data.
  static Slot field(Ref object, const Field& field);
  // An element of a reference array. The index is not checked.
  Slot element(Ref array, const TypeInfo& type, std::uint64_t index) const;
  // The same in a tail of any size. For a weak field, use load_weak and claim kWeakSlot. Throws for
  // a field of plain data, whose place element_address gives.
  static Slot element(Ref object, const TailField& field, std::uint64_t index);
  static Address element_address(Ref object, const TailField& field, std::uint64_t index);

  Value load(Slot slot) const;
  Value load(Ref object, const Field& field) const;  // a weak load, for a weak field
  Value load_acquire(Slot slot) const;
  // Also logs a reference while marking, since the caller now holds it strongly.
  Value load_weak(Slot slot) const;
  // The constant's Value, or 0 if its object is dead. Logs as load_weak does. Both of these need a
  // constant that has a cell.
  Value load_weak_constant(WeakConstant constant) const;
  // Whether the constant holds exactly `value`, and that is not 0. Logs nothing.
  bool is_cached(Value value, WeakConstant constant) const;

  // Pre-barrier, store and post-barrier.
  void store(Slot slot, Value value, Facts facts = {}) const;
  void store(Ref object, const Field& field, Value value, Facts facts = {}) const;
  WEIR_INLINE void store_null(Slot slot, Facts facts = {}) const {
    store(slot, Value(), facts | kNull);
  }
  void store_release(Slot slot, Value value, Facts facts = {}) const;
  // For a slot that the trace callback of `owner` reports: the card is that of the owner's header.
  void store_owned(Ref owner, Slot slot, Value value, Facts facts = {}) const;

  // Both are sequentially consistent, and give the slot's old value. The barriers run after the
  // slot has changed, and only if it has. Facts are about the new value. With kWeakSlot,
  // the old value is given as by load_weak.
  Value compare_and_swap(Slot slot, Value expected, Value desired, Facts facts = {}) const;
  Value exchange(Slot slot, Value value, Facts facts = {}) const;

  // `count` slots of the target's kind; the ranges may overlap. Bounds and element types are the
  // caller's to check. A copy uses only the facts about the target.
  void copy_slots(Slot target, Slot source, std::uint64_t count, Facts facts = {}) const;
  void fill_slots(Slot target, std::uint64_t count, Value value, Facts facts = {}) const;

  // ---- Values

  Value box(Ref object, std::uint64_t tag = 0) const { return vm_.refs().box(object, tag); }
  Ref unbox(Value value) const { return vm_.refs().unbox(value); }  // null if it is no reference
  bool is_ref(Value value) const { return vm_.refs().is_ref(value); }

  // ---- Allocation, which may collect. The result is a zeroed object that kFresh is true of, or
  // null if the heap is exhausted or the length is impossible.

  Ref allocate(const TypeInfo& type) const;
  // An array, or an object with a tail.
  Ref allocate_array(const TypeInfo& type, std::uint64_t length) const;
  // A shallow copy with a new header.
  Ref clone(Ref object) const;
  // Orders the writes that initialised an object before the store that lets others see it.
  static void publish();

  // ---- Types. Objects are not null.

  Address load_type(Ref object) const;
  std::uint64_t array_length(Ref array) const;  // or that of a tail
  // From the layout helper. If that is zero and the config has no object_size entry, gives 0.
  std::uint64_t object_size(Ref object) const;
  bool is_subtype(Address subtype, Address supertype) const;
  bool is_instance(Ref object, const TypeInfo& type) const;
  // The array store check: whether `value` is no reference, or fits the element type.
  bool can_store(Ref array, Value value) const;

  // ---- Safepoints

  // Stops if another thread wants to collect, and runs the callbacks of Mutator::interrupt. May
  // collect.
  void poll() const;

 protected:
  const Vm& vm() const { return vm_; }

 private:
  // Slots and barriers: detail/interpreter_barriers.h
  bool is_narrow(SlotKind kind) const;
  std::uint64_t slot_bytes(SlotKind kind) const { return is_narrow(kind) ? 4 : 8; }
  template <int kOrder>
  Value read(Slot slot) const;
  template <int kOrder>
  void write(Slot slot, Value value) const;
  template <int kOrder>
  void barriered_write(Address card_owner, Slot slot, Value value, Facts facts) const;
  bool must_log(Facts facts) const;
  void log(Value value, SlotKind kind) const;
  void log_range(Slot first, std::uint64_t count, Facts facts) const;
  void post_barrier(Address place, Value value, SlotKind kind, Facts facts) const;
  void post_barrier_range(Slot first, std::uint64_t count, Facts facts) const;
  Address card_of(Address place) const;
  void treat_card(Address card) const;
  bool try_push(std::int32_t index_offset, std::int32_t buffer_offset, Address item) const;

  // Objects: detail/interpreter_objects.h
  // Out of line, on a `Vm` that is small enough to go in registers.
  template <class>
  friend class BasicInterpreter;
  using OutOfLine = BasicInterpreter<typename Vm::Compact>;
  [[gnu::noinline]] static Ref allocate_any_size(Vm vm, const TypeInfo& type);
  std::uint64_t inline_array_bytes(const TypeInfo& type, std::uint64_t length) const;
  std::uint64_t aligned(std::uint64_t size_bytes) const;
  Ref next_object() const;
  bool has_room(std::uint64_t size_bytes) const;
  bool is_small(std::uint64_t size_bytes) const;
  Ref bump(Ref object, std::uint64_t size_bytes) const;
  std::uint64_t type_word(Address descriptor) const;
  void write_first_word(Ref object, Address descriptor) const;
  void write_header(Ref object, Address descriptor) const;
  void write_length(Ref array, std::uint64_t length) const;
  LayoutHelper layout_of(Ref object) const;
  bool check_subtype(Address subtype, Address supertype, std::int32_t check_offset) const;

  template <class T>
  T& thread_field(std::int32_t offset) const {
    return detail::data_at<T>(thread().address() + offset);
  }

  Vm vm_;
};

// A view of one thread of any runtime: it reads only the config, which must outlive it, and the
// thread's block. It is two words, and free to make and copy.
class Interpreter : public BasicInterpreter<detail::AnyVm> {
 public:
  Interpreter(const VmConfig& config, Thread thread) : BasicInterpreter({*config, thread}) {}
  Interpreter(VmConfig&&, Thread) = delete;

  // With every preset and encoding in them, these are too long to be inlined by force.
  void store(Slot slot, Value value, Facts facts = {}) const {
    BasicInterpreter::store(slot, value, facts);
  }
  void store(Ref object, const Field& field, Value value, Facts facts = {}) const {
    BasicInterpreter::store(object, field, value, facts);
  }
  void store_null(Slot slot, Facts facts = {}) const { BasicInterpreter::store_null(slot, facts); }
};

}  // namespace weir

#include "weir/detail/interpreter_barriers.h"
#include "weir/detail/interpreter_objects.h"
