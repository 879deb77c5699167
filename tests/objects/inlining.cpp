// Compiled with -O2 -Winline -Werror, and never run: these must stay within g++'s limits.
#include "weir/heap.h"

namespace weir::test {

// NOLINTBEGIN(misc-unused-parameters)
#define WEIR_CALL(name, call)                                                               \
  auto name(const Mutator& m, const TypeInfo& type, Slot slot, Ref ref, const Field& field, \
            Value value, Handle handle) {                                                   \
    return m.call;                                                                          \
  }

WEIR_CALL(instance, allocate(type))
WEIR_CALL(array, allocate_array(type, value.bits()))
WEIR_CALL(poll, poll())
WEIR_CALL(slot_value, load(slot))
WEIR_CALL(slot_ref, load_ref(slot))
WEIR_CALL(field_value, load(ref, field))
WEIR_CALL(field_ref, load_ref(ref, field))
WEIR_CALL(null_to_slot, store_null(slot))
WEIR_CALL(value_to_slot, store(slot, value))
WEIR_CALL(ref_to_slot, store(slot, ref))
WEIR_CALL(value_to_field, store(ref, field, value))
WEIR_CALL(ref_to_field, store(ref, field, ref))
WEIR_CALL(handle_to_field, store(ref, field, handle))
WEIR_CALL(value_to_handle, store(handle, field, value))
WEIR_CALL(ref_to_handle, store(handle, field, ref))
WEIR_CALL(handle_to_handle, store(handle, field, handle))
WEIR_CALL(value_to_fresh_slot, store(slot, value, kFresh))
WEIR_CALL(ref_to_fresh_slot, store(slot, ref, kFresh))
WEIR_CALL(value_to_fresh_field, store(ref, field, value, kFresh))
WEIR_CALL(ref_to_fresh_field, store(ref, field, ref, kFresh))
WEIR_CALL(handle_to_fresh_field, store(ref, field, handle, kFresh))
WEIR_CALL(ref_to_fresh_handle, store(handle, field, ref, kFresh))
// NOLINTEND(misc-unused-parameters)

}  // namespace weir::test
