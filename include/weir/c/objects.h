/* Objects. Those that allocate may collect, and give a zeroed object or a copy. */
#ifndef WEIR_C_OBJECTS_H_
#define WEIR_C_OBJECTS_H_

#include "weir/c/base.h"

#ifdef __cplusplus
extern "C" {
#endif

weir_status weir_allocate(weir_thread* thread, const weir_type* type, weir_ref* object);
/* An array, or an object with a tail. */
weir_status weir_allocate_array(weir_thread* thread, const weir_type* type, uint64_t length,
                                weir_ref* array);
/* An instance, whose `length` is 0, or an array. It never moves, and unlike a pinned one it can
 * die. */
weir_status weir_allocate_non_moving(weir_thread* thread, const weir_type* type, uint64_t length,
                                     weir_ref* object);
/* An instance of a type that has `size_of`. */
weir_status weir_allocate_sized(weir_thread* thread, const weir_type* type, uint64_t size_bytes,
                                weir_ref* object);
weir_status weir_clone(weir_thread* thread, weir_ref object, weir_ref* copy);
/* Lowers the length of an array or a tail, in place. No other thread may be using the object. */
weir_status weir_shorten(weir_thread* thread, weir_ref object, uint64_t length);
/* Orders the writes that initialised an object before the store that lets other threads see it. */
void weir_publish(void);

bool weir_is_instance(weir_thread* thread, weir_ref object, const weir_type* type);
bool weir_is_young(weir_thread* thread, weir_ref object);
const weir_type* weir_type_of(weir_thread* thread, weir_ref object);
uint64_t weir_object_size(weir_thread* thread, weir_ref object);
uint64_t weir_array_length(weir_thread* thread, weir_ref array);
/* 0, with weir_last_error(), if the object is NULL or not in this heap. */
uint32_t weir_identity_hash(weir_thread* thread, weir_ref object);
weir_status weir_pin(weir_thread* thread, weir_ref object);
weir_status weir_unpin(weir_thread* thread, weir_ref object);
/* Two header bits for you, 0 at first. */
uint32_t weir_object_flags(weir_ref object);
weir_status weir_set_object_flags(weir_ref object, uint32_t flags);
/* How much memory the object owns outside the heap, until it dies or the next call. Growth of the
 * total brings collections forward. */
weir_status weir_set_external_bytes(weir_thread* thread, weir_ref object, uint64_t size_bytes);
/* Tells a marking in progress that an object from weir_find_object or a weak table is now held. It
 * may be NULL. */
void weir_keep_alive(weir_thread* thread, weir_ref object);

weir_value weir_box(weir_thread* thread, weir_ref object, uint64_t tag);
/* NULL if the value is no reference. */
weir_ref weir_unbox(weir_thread* thread, weir_value value);

#ifdef __cplusplus
}
#endif

#endif /* WEIR_C_OBJECTS_H_ */
