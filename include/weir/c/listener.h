/* Watching a heap: pauses, their phases, and single objects. Times are of CLOCK_MONOTONIC. */
#ifndef WEIR_C_LISTENER_H_
#define WEIR_C_LISTENER_H_

#include "weir/c/base.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Made by the library, and valid in its callback. It may gain members. */
typedef struct weir_pause {
  const char* kind;  /* "young", "mixed", "full", "remark" or "pacing" */
  const char* cause; /* such as "allocation" or "request" */
  uint64_t start_ns, duration_ns;
  uint64_t used_before_bytes, used_after_bytes, capacity_bytes;
} weir_pause;

/* Any callback may be NULL. Calls come from any thread, one at a time. They may call
 * weir_heap_statistics, but must not allocate, collect or wait for a thread that uses the heap. */
typedef struct weir_listener {
  size_t struct_size;
  void* context;
  /* A phase is a kind of pause, a step of one such as "roots", or background work such as
   * "concurrent-mark". weir/listener.h lists them. */
  void (*on_phase_begin)(void* context, const char* phase, uint64_t now_ns);
  void (*on_phase_end)(void* context, const char* phase, uint64_t now_ns);
  void (*on_pause)(void* context, const weir_pause* pause);
  /* With any of these, every allocation takes the slow path. They come in an order that keeps a map
   * by address right. Do not read the objects. */
  void (*on_allocate)(void* context, weir_ref object, const weir_type* type, uint64_t size_bytes);
  void (*on_move)(void* context, weir_ref from, weir_ref to);
  void (*on_free)(void* context, weir_ref object);
} weir_listener;
#define WEIR_LISTENER_INIT {.struct_size = sizeof(weir_listener)}

/* Copies the struct. Pauses, if it watches objects. */
weir_status weir_add_listener(weir_heap* heap, const weir_listener* listener,
                              weir_registration** registration);

#ifdef __cplusplus
}
#endif

#endif /* WEIR_C_LISTENER_H_ */
