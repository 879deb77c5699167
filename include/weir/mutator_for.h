// A Mutator's operations, compiled for one barrier preset and one encoding.
#pragma once

#include <cstdint>

#include "weir/detail/heap_vm.h"
#include "weir/handles.h"
#include "weir/interpreter.h"
#include "weir/mutator.h"

namespace weir {

namespace detail {
bool heap_has(const Mutator& mutator, Barrier barrier, RefEncoding encoding);
// The config of its heap. Throws an Error unless that has them.
const VmConfig& config_for(const Mutator& mutator, Barrier barrier, RefEncoding encoding);
}  // namespace detail

// A view of a Mutator for a program that fixes its HeapOptions. It has the operations of
// weir/interpreter.h, and the Mutator's for Refs and handles. They do the same, without the tests
// of preset and encoding, and the two may be used side by side.
//
//   using Fast = weir::MutatorFor<weir::Barrier::kCard, weir::RefEncoding::kRaw>;
//   const Fast fast(mutator);
//   weir::HandleScope scope(fast);  // it converts to the Mutator
//   const weir::Handle list = scope.hold(fast.allocate(pair));
//   fast.store(list, cdr, fast.allocate(pair));
//
// It holds a copy of the heap's constants, so make it once and pass it by reference. It is for the
// Mutator's thread, and must not outlive the Mutator. On a Stack that moves to another thread, make
// a new one after each switch.
template <Barrier kBarrier, RefEncoding kEncoding = RefEncoding::kRaw>
class MutatorFor : public detail::BasicInterpreter<detail::FixedVm<kBarrier, kEncoding>> {
  using Vm = detail::FixedVm<kBarrier, kEncoding>;
  using Base = detail::BasicInterpreter<Vm>;

 public:
  // Throws an Error that names both pairs, if the heap has another preset or encoding.
  explicit MutatorFor(Mutator& mutator)
      : Base(Vm(detail::config_for(mutator, kBarrier, kEncoding), mutator.thread())),
        mutator_(&mutator) {}

  // Whether the constructor would accept it.
  static bool matches(const Mutator& mutator) {
    return detail::heap_has(mutator, kBarrier, kEncoding);
  }

  // For everything else.
  Mutator& mutator() const { return *mutator_; }
  operator Mutator&() const { return *mutator_; }

  // ---- Slots, in terms of Ref

  using Base::store;
  WEIR_DETAIL_FORCED void store(Slot slot, Ref value, Facts facts = {}) const {
    store(slot, box_for(slot.kind, value), facts);
  }
  WEIR_DETAIL_FORCED void store(Ref object, const Field& field, Ref value, Facts facts = {}) const {
    store(object, field, box_for(field.kind, value), facts);
  }
  WEIR_DETAIL_FORCED Ref load_ref(Slot slot) const {
    return unbox_from(slot.kind, this->load(slot));
  }
  WEIR_DETAIL_FORCED Ref load_ref(Ref object, const Field& field) const {
    return unbox_from(field.kind, this->load(object, field));
  }
  using Base::element;
  Slot element(Ref array, std::uint64_t index) const {
    return {array.address() + kArrayDataOffset + (index << Vm::slot_shift())};
  }

  // ---- The same through handles and Roots, which are read last

  // As handle.ref(), which has to test the encoding.
  WEIR_DETAIL_FORCED Ref ref(Handle handle) const { return this->unbox(handle.value()); }
  WEIR_DETAIL_FORCED void store(Handle object, const Field& field, Value value,
                                Facts facts = {}) const {
    store(ref(object), field, value, facts);
  }
  WEIR_DETAIL_FORCED void store(Handle object, const Field& field, Ref value,
                                Facts facts = {}) const {
    store(ref(object), field, value, facts);
  }
  WEIR_DETAIL_FORCED void store(Handle object, const Field& field, Handle value,
                                Facts facts = {}) const {
    store(ref(object), field, value, facts);
  }
  WEIR_DETAIL_FORCED void store(Ref object, const Field& field, Handle value,
                                Facts facts = {}) const {
    const bool is_raw = field.kind == SlotKind::kRaw;
    store(object, field, is_raw ? RefCodec::raw().box(ref(value)) : value.value(), facts);
  }

 private:
  WEIR_DETAIL_FORCED Value box_for(SlotKind kind, Ref object) const {
    return detail::box_for(this->vm().refs(), kind, object);
  }
  WEIR_DETAIL_FORCED Ref unbox_from(SlotKind kind, Value value) const {
    return detail::unbox_from(this->vm().refs(), kind, value);
  }

  Mutator* mutator_;
};

}  // namespace weir
