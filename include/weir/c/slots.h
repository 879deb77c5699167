/* Slots, with their barriers. Offsets and indexes are not checked. */
#ifndef WEIR_C_SLOTS_H_
#define WEIR_C_SLOTS_H_

#include "weir/c/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The encoded slot at `offset`; for a WEIR_FIELD_RAW_REF, change its kind. */
weir_slot weir_field(weir_ref object, int32_t offset);
weir_slot weir_element(weir_thread* thread, weir_ref array, uint64_t index);
/* For plain data, use only its address. */
weir_slot weir_tail_slot(weir_ref object, weir_tail_field field, uint64_t index);

weir_value weir_load(weir_thread* thread, weir_slot slot);
weir_value weir_load_acquire(weir_thread* thread, weir_slot slot);
weir_value weir_load_weak(weir_thread* thread, weir_slot slot);
void weir_store(weir_thread* thread, weir_slot slot, weir_value value, uint32_t facts);
void weir_store_release(weir_thread* thread, weir_slot slot, weir_value value, uint32_t facts);
/* For a slot that the trace callback of `owner` reports, or a constant of that code object. */
void weir_store_owned(weir_thread* thread, weir_ref owner, weir_slot slot, weir_value value,
                      uint32_t facts);
weir_value weir_compare_and_swap(weir_thread* thread, weir_slot slot, weir_value expected,
                                 weir_value desired, uint32_t facts);
weir_value weir_exchange(weir_thread* thread, weir_slot slot, weir_value value, uint32_t facts);
weir_status weir_copy_slots(weir_thread* thread, weir_slot target, weir_slot source, uint64_t count,
                            uint32_t facts);
void weir_fill_slots(weir_thread* thread, weir_slot target, uint64_t count, weir_value value,
                     uint32_t facts);
bool weir_can_store(weir_thread* thread, weir_ref array, weir_value value);

#ifdef __cplusplus
}
#endif

#endif /* WEIR_C_SLOTS_H_ */
