/* A thread's access to a heap. */
#ifndef WEIR_C_THREADS_H_
#define WEIR_C_THREADS_H_

#include "weir/c/base.h"

#ifdef __cplusplus
extern "C" {
#endif

/* `name` may be NULL. Attaching, polling, and parking with unparking are safepoints. */
weir_status weir_attach(weir_heap* heap, const char* name, weir_thread** thread);
void weir_detach(weir_thread* thread);
weir_heap* weir_thread_heap(weir_thread* thread);
const char* weir_thread_name(weir_thread* thread);
void weir_park(weir_thread* thread);
void weir_unpark(weir_thread* thread);
void weir_poll(weir_thread* thread);
/* Between the two, which nest, this thread reaches no safepoint, so none of its references goes
 * stale. Allocations grow the heap instead of collecting, and at max_bytes give WEIR_EXHAUSTED with
 * no call of on_exhaustion. A function that pauses is WEIR_INVALID, and weir_park aborts. */
void weir_forbid_collection(weir_thread* thread);
weir_status weir_allow_collection(weir_thread* thread);
/* Any thread may call these two, for a thread that stays attached meanwhile. Each thread has
 * eight words for you, which start as 0, at the same offsets from every weir_thread*. */
weir_status weir_thread_word_offset(uint32_t index, int32_t* offset);
/* Has `thread` run `callback` at its next poll. That may collect and call emitted code. */
weir_status weir_interrupt(weir_thread* thread,
                           void (*callback)(void* context, weir_thread* thread), void* context);
/* Calls emitted code that has frames, with up to six arguments. May collect. */
weir_status weir_call(weir_thread* thread, const void* function, const uint64_t* arguments,
                      size_t count, uint64_t* result);

#ifdef __cplusplus
}
#endif

#endif /* WEIR_C_THREADS_H_ */
