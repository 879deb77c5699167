// The interpreter path's operations, written once. weir/interpreter.h says what each does.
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

namespace weir::detail {

template <class T>
T& data_at(Address address) {
  return *address.as<T>();
}

// `Vm` says which thread they work on, and which constants are known at compile time.
template <class Vm>
class BasicInterpreter {
 public:
  explicit BasicInterpreter(const Vm& vm) : vm_(vm) {}

  Thread thread() const { return vm_.thread(); }

  // ---- Slots

  static Slot field(Ref object, const Field& field);
  Slot element(Ref array, const TypeInfo& type, std::uint64_t index) const;
  static Slot element(Ref object, const TailField& field, std::uint64_t index);
  static Address element_address(Ref object, const TailField& field, std::uint64_t index);

  Value load(Slot slot) const;
  Value load(Ref object, const Field& field) const;
  Value load_acquire(Slot slot) const;
  Value load_weak(Slot slot) const;
  Value load_weak_constant(WeakConstant constant) const;
  bool is_cached(Value value, WeakConstant constant) const;

  void store(Slot slot, Value value, Facts facts = {}) const;
  void store(Ref object, const Field& field, Value value, Facts facts = {}) const;
  WEIR_DETAIL_FORCED void store_null(Slot slot, Facts facts = {}) const {
    store(slot, Value(), facts | kNull);
  }
  void store_release(Slot slot, Value value, Facts facts = {}) const;
  void store_owned(Ref owner, Slot slot, Value value, Facts facts = {}) const;

  Value compare_and_swap(Slot slot, Value expected, Value desired, Facts facts = {}) const;
  Value exchange(Slot slot, Value value, Facts facts = {}) const;

  void copy_slots(Slot target, Slot source, std::uint64_t count, Facts facts = {}) const;
  void fill_slots(Slot target, std::uint64_t count, Value value, Facts facts = {}) const;

  // ---- Values

  Value box(Ref object, std::uint64_t tag = 0) const { return vm_.refs().box(object, tag); }
  Ref unbox(Value value) const { return vm_.refs().unbox(value); }
  bool is_ref(Value value) const { return vm_.refs().is_ref(value); }

  // ---- Allocation

  Ref allocate(const TypeInfo& type) const;
  Ref allocate_array(const TypeInfo& type, std::uint64_t length) const;
  Ref clone(Ref object) const;
  static void publish();

  // ---- Types

  Address load_type(Ref object) const;
  std::uint64_t array_length(Ref array) const;
  std::uint64_t object_size(Ref object) const;
  bool is_subtype(Address subtype, Address supertype) const;
  bool is_instance(Ref object, const TypeInfo& type) const;
  bool can_store(Ref array, Value value) const;

  // ---- Safepoints

  void poll() const;

 protected:
  const Vm& vm() const { return vm_; }

 private:
  template <class>
  friend class BasicInterpreter;
  friend class Dispatcher;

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
  WEIR_DETAIL_FORCED T& thread_field(std::int32_t offset) const {
    return data_at<T>(thread().address() + offset);
  }

  Vm vm_;
};

}  // namespace weir::detail

#include "weir/detail/interpreter_barriers.h"
#include "weir/detail/interpreter_objects.h"
