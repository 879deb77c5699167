// Constant pools, and their weak cells.
#include "capi/bridge.h"

using namespace weir::capi;

weir_status weir_constants_new(weir_heap* heap, weir_constants** constants) {
  return guarded([&] {
    weir_constants*& result = output(constants, "constants");
    result = new weir_constants(required(heap, "heap")->heap);
  });
}

void weir_constants_free(weir_constants* constants) {
  const Uncancellable uncancellable;
  delete constants;
}

weir_status weir_constants_add(weir_constants* constants, weir_value value, weir_slot* slot) {
  return guarded_wait([&] {
    *required(slot, "slot") = {nullptr, WEIR_SLOT_VALUE};
    const weir::Value own =
        own_value(required(constants, "constants")->heap, value, "the constant");
    slot->address = constants->pool.add(own).address.as<void>();
  });
}

weir_status weir_constants_add_weak(weir_constants* constants, weir_value value,
                                    const weir_value** cell) {
  return guarded_wait([&] {
    const weir_value*& result = output(cell, "cell");
    weir::ConstantPool& pool = required(constants, "constants")->pool;
    result = pool.add_weak(weir::Value(value)).cell().as<const weir_value>();
  });
}

weir_value weir_load_weak_constant(weir_thread* thread, const weir_value* cell) {
  return infallible(__func__, [&] {
    const weir::WeakConstant constant(weir::Address::of(required(cell, "cell")));
    return mutator_of(thread).load_weak_constant(constant).bits();
  });
}

weir_status weir_store_weak_constant(weir_thread* thread, const weir_value* cell,
                                     weir_value value) {
  return guarded_wait([&] {
    const weir::WeakConstant constant(weir::Address::of(required(cell, "cell")));
    mutator_of(required(thread, "thread")).store_weak(constant, weir::Value(value));
  });
}
