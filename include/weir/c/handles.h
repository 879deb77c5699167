/* Roots that belong to one stack, and end with a block of C. Only the thread that runs that stack
 * uses them, while it is not parked. They end in the reverse order of their making, or by
 * weir_unwind or a landing. Nothing here collects. */
#ifndef WEIR_C_HANDLES_H_
#define WEIR_C_HANDLES_H_

#include "weir/c/base.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Any number of handles. It must stay where it is while it is open. */
typedef struct weir_scope {
  uint64_t opaque[12];
} weir_scope;
void weir_scope_open(weir_thread* thread, weir_scope* scope);
void weir_scope_close(weir_scope* scope);

/* Refers to a root; a copy refers to the same one. Under WEIR_HEAP_VERIFY, the use of one whose
 * scope has closed aborts, as soon as it could give a wrong answer. */
typedef struct weir_handle {
  uint64_t opaque[4];
} weir_handle;
/* Aborts if an inner scope holds handles. */
weir_status weir_hold(weir_scope* scope, weir_value value, weir_handle* handle);
weir_value weir_handle_value(weir_handle handle);
/* NULL if the value is no reference. */
weir_ref weir_handle_ref(weir_handle handle);
void weir_handle_set(weir_handle handle, weir_value value);
/* Ends all of the scope's handles, and replaces `handle` by one of the scope around it. The scope
 * must still be closed. */
weir_status weir_escape(weir_scope* scope, weir_handle* handle);

/* Makes roots of an array of yours, such as a local one, and sets its values to 0. Read and write
 * them directly. Both must stay where they are until the pop. */
typedef struct weir_shadow_frame {
  uint64_t opaque[6];
} weir_shadow_frame;
void weir_shadow_push(weir_thread* thread, weir_shadow_frame* frame, weir_value* values,
                      size_t count);
void weir_shadow_pop(weir_shadow_frame* frame);

#ifdef __cplusplus
}
#endif

#endif /* WEIR_C_HANDLES_H_ */
