/* Stacks, for coroutines and fibers. weir/stack.h has the rules. */
#ifndef WEIR_C_STACKS_H_
#define WEIR_C_STACKS_H_

#include "weir/c/base.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct weir_stack weir_stack;

typedef struct weir_stack_options {
  size_t struct_size;
  const char* name; /* for messages and dumps; it is copied, and may be NULL */
  /* The native stack, which is yours. An entry needs it, and so does
   * WEIR_HEAP_CONSERVATIVE_STACKS. */
  void* memory;
  uint64_t size_bytes;
  /* Calls weir_visit once for each further slot of the stack, such as an interpreter's values. It
   * may run on any thread, and must call nothing else of this library. */
  void (*trace)(void* context, weir_visitor* visitor);
  /* Runs once Weir has done with the stack, and may free `memory`. It may run on any thread, inside
   * an allocation, and must not use the heap. */
  void (*on_release)(void* context);
  void* context;
} weir_stack_options;
#define WEIR_STACK_OPTIONS_INIT {.struct_size = sizeof(weir_stack_options)}

/* A suspended stack, whose slots are roots. `options` may be NULL. May collect. If it fails,
 * on_release does not run. */
weir_status weir_stack_new(weir_thread* thread, const weir_stack_options* options,
                           weir_stack** stack);
/* Aborts if it is running, belongs to an object, or is a thread's own. */
void weir_stack_free(weir_stack* stack);
/* Gives the stack to an object, with which it dies. Do not free it afterwards. */
weir_status weir_make_stack_object(weir_thread* thread, weir_stack* stack, weir_ref* object);
weir_status weir_stack_of(weir_thread* thread, weir_ref object, weir_stack** stack);

/* It lasts as long as the stack. */
const char* weir_stack_name(const weir_stack* stack);
weir_stack* weir_current_stack(weir_thread* thread);
/* The one that the thread attached on. */
weir_stack* weir_own_stack(weir_thread* thread);
/* The thread that runs it, or NULL. After a switch, that may be another one than before. */
weir_thread* weir_stack_thread(const weir_stack* stack);
/* Lets the caller use the slots that `trace` reports of a suspended stack, until its next
 * safepoint. */
weir_status weir_stack_touch(weir_thread* thread, weir_stack* stack);

/* Where control goes when an entry returns, as by weir_transfer. If it cannot, the process ends. */
typedef struct weir_exit {
  weir_stack* next;
  uint64_t word;
} weir_exit;
typedef weir_exit (*weir_entry)(void* context, weir_thread* thread, uint64_t word);
/* Forgets all that is on a suspended stack. The next transfer to it calls `entry`, which may be
 * NULL. */
weir_status weir_stack_restart(weir_thread* thread, weir_stack* stack, weir_entry entry,
                               void* context);

/* Call it just before you switch by your own means, such as swapcontext. By the time that the
 * calling stack runs again, any reference outside a root is stale. */
weir_status weir_switch_to(weir_thread* thread, weir_stack* next);
/* That, and the switch itself. `next` has an entry, or is suspended in a transfer, and gets `word`.
 * `result`, which may be NULL, gets the word with which the calling stack is resumed. */
weir_status weir_transfer(weir_thread* thread, weir_stack* next, uint64_t word, uint64_t* result);

/* A place to come back to by longjmp. It may be copied, and needs no freeing. */
typedef struct weir_unwind_mark {
  uint64_t opaque[16];
} weir_unwind_mark;
void weir_set_unwind_mark(weir_thread* thread, weir_unwind_mark* mark);
/* Ends each emitted frame, scope, shadow frame and weir_forbid_collection that has begun since the
 * mark. Call it after the jump, before any other use of the heap. The mark's stack must be the
 * running one. */
weir_status weir_unwind(const weir_unwind_mark* mark);

#ifdef __cplusplus
}
#endif

#endif /* WEIR_C_STACKS_H_ */
