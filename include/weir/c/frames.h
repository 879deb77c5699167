/* Emitted frames: stack traces, landing pads and deoptimisation. weir/stack_frame.h has the
 * rules. */
#ifndef WEIR_C_FRAMES_H_
#define WEIR_C_FRAMES_H_

#include "weir/c/code.h"
#include "weir/c/stacks.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Made by the library, and read-only. It may gain members. It is valid, across collections too, in
 * the callback that it was given to, unless that lets the frame go on or die. */
typedef struct weir_stack_frame {
  const char* name; /* its range's, with no NUL after it */
  size_t name_bytes;
  const void* code; /* where that starts */
  const void* pc;
  void* sp;
  uint64_t site_word;
  size_t ref_count, value_count, data_count;
  bool is_entered_from_c; /* by weir_call */
  bool has_landing_pad;
  bool is_redirected;
} weir_stack_frame;

/* Calls `visit` for each frame, from the newest, until that gives false. It may collect, land and
 * redirect. `stack` is the running one, which NULL means too, or a suspended one that no other
 * thread uses meanwhile. */
weir_status weir_walk(weir_thread* thread, weir_stack* stack,
                      bool (*visit)(void* context, const weir_stack_frame* frame), void* context);

/* What the stack map lists as WEIR_LIVE_REF, _VALUE or _DATA, by its index among those of its kind.
 * A derived pointer follows its base when that is set. */
weir_status weir_frame_get(const weir_stack_frame* frame, uint32_t kind, size_t index,
                           uint64_t* word);
weir_status weir_frame_set(const weir_stack_frame* frame, uint32_t kind, size_t index,
                           uint64_t word);
/* Any word of its locals, or a register that survives its call, listed or not. */
weir_status weir_frame_read(const weir_stack_frame* frame, weir_location location, uint64_t* word);
weir_status weir_frame_write(const weir_stack_frame* frame, weir_location location, uint64_t word);

/* Goes to the landing pad of a frame of the running stack, with `word` in register 0. It returns
 * only if it cannot. */
weir_status weir_land(const weir_stack_frame* frame, uint64_t word);
/* Likewise for the newest frame that has a pad. It looks no further than the newest weir_call, and
 * gives WEIR_OK if there is no pad up to there. */
weir_status weir_land_at_nearest_pad(weir_thread* thread, uint64_t word);

/* What a call gives. A float is the low half of `number`'s bits. */
typedef struct weir_call_result {
  uint64_t word;
  double number;
} weir_call_result;
/* Does what was left of a frame's work, and gives what its function returns. `result` is that of
 * the call or allocation that the frame stood at, or the word of a landing, and is no root. */
typedef weir_call_result (*weir_deopt_handler)(void* context, weir_thread* thread,
                                               const weir_stack_frame* frame,
                                               weir_call_result result, bool is_landing);
/* When the frame's call comes back, `handler` runs and the frame's own code does not. */
weir_status weir_redirect(const weir_stack_frame* frame, weir_deopt_handler handler, void* context);
/* Pauses, and redirects every frame of the code that starts at `code`, on all stacks. `count` may
 * be NULL. If all its fragments are of a code space's config, the code may then be unloaded, while
 * the space stays. Other code must stay until each handler has begun. */
weir_status weir_deoptimize(weir_heap* heap, const void* code, weir_deopt_handler handler,
                            void* context, uint64_t* count);

#ifdef __cplusplus
}
#endif

#endif /* WEIR_C_FRAMES_H_ */
