/* Weak references, ephemerons, finalizers and weak tables. The three weir_make_ functions may
 * collect, and keep their own arguments up to date. An object of another type is WEIR_INVALID. */
#ifndef WEIR_C_WEAK_H_
#define WEIR_C_WEAK_H_

#include "weir/c/base.h"

#ifdef __cplusplus
extern "C" {
#endif

/* When the referent dies it is cleared, and the weak reference joins `queue`, if that is not NULL
 * and it is itself alive. `payload` is held strongly. */
weir_status weir_make_weak(weir_thread* thread, weir_value referent, weir_ref queue,
                           weir_value payload, weir_ref* weak);
weir_status weir_weak_get(weir_thread* thread, weir_ref weak, weir_value* referent);
weir_status weir_weak_payload(weir_thread* thread, weir_ref weak, weir_value* payload);
/* Does not enqueue. */
weir_status weir_weak_clear(weir_thread* thread, weir_ref weak);

weir_status weir_make_queue(weir_thread* thread, weir_ref* queue);
/* Takes the oldest weak reference, or gives NULL with WEIR_OK. Several threads may poll one queue.
 */
weir_status weir_poll_queue(weir_thread* thread, weir_ref queue, weir_ref* weak);

/* Holds `value` for as long as `key` is reachable otherwise; then both are cleared. */
weir_status weir_make_ephemeron(weir_thread* thread, weir_value key, weir_value value,
                                weir_ref* ephemeron);
weir_status weir_ephemeron_key(weir_thread* thread, weir_ref ephemeron, weir_value* key);
weir_status weir_ephemeron_value(weir_thread* thread, weir_ref ephemeron, weir_value* value);
weir_status weir_set_ephemeron_value(weir_thread* thread, weir_ref ephemeron, weir_value value);

/* When the object is found unreachable it is kept, and `finalizer` is queued, once. That may use
 * the heap as any code does; its `object` is no root. None runs when the heap is freed. */
weir_status weir_add_finalizer(weir_thread* thread, weir_ref object,
                               void (*finalizer)(void* context, weir_thread* thread,
                                                 weir_ref object),
                               void* context);
/* Runs the queued finalizers on this thread. May collect. `count` may be NULL. */
weir_status weir_run_finalizers(weir_thread* thread, uint64_t* count);

/* A table in your own memory that keeps no object alive. `sweep` runs in a pause, once for each
 * collection that moves or frees objects. A low-pause cycle may also run it with a sweep in which
 * nothing moves or dies. It must not read objects, and may call only the three functions below. A
 * thread that takes an object out of the table calls weir_keep_alive on it. */
typedef struct weir_sweep weir_sweep;
weir_status weir_add_weak_table(weir_heap* heap,
                                void (*sweep)(void* context, const weir_sweep* sweep),
                                void* context, weir_registration** registration);
/* Where the object will be when the pause ends, or NULL if it is dead. */
weir_ref weir_sweep_survivor(const weir_sweep* sweep, weir_ref object);
/* Whether only young objects can have moved or died. */
bool weir_sweep_is_young_only(const weir_sweep* sweep);
/* Whether a survivor is still young. A large table can keep those apart. */
bool weir_sweep_is_young(const weir_sweep* sweep, weir_ref survivor);

#ifdef __cplusplus
}
#endif

#endif /* WEIR_C_WEAK_H_ */
