/* Status codes, and the words that all of the C API uses. */
#ifndef WEIR_C_BASE_H_
#define WEIR_C_BASE_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Status */

typedef enum weir_status {
  WEIR_OK = 0,
  WEIR_INVALID = 1,   /* a bad argument, configuration or file */
  WEIR_SYSTEM = 2,    /* the system refused memory, a read or a write */
  WEIR_EXHAUSTED = 3, /* the heap or a code space is full, and stays usable */
  WEIR_EXCEPTION = 4  /* on_exhaustion, or code that weir_call ran, threw a C++ exception */
} weir_status;

/* Why this thread's last call did not give WEIR_OK, in one line. Valid until its next call. */
const char* weir_last_error(void);
const char* weir_version(void);

/* ---- Vocabulary */

typedef struct weir_heap weir_heap;
typedef struct weir_config weir_config;
typedef struct weir_type weir_type;
/* Also what emitted code keeps in its thread register. */
typedef struct weir_thread weir_thread;
/* Roots, code, a listener or a weak table, which a heap knows of until weir_registration_free. */
typedef struct weir_registration weir_registration;

/* An object's address, or NULL. A collection makes it stale unless it is kept in a root. */
typedef struct weir_object* weir_ref;
/* What a slot holds, in the form that it has in a register. */
typedef uint64_t weir_value;

enum { WEIR_SLOT_ENCODED = 0, WEIR_SLOT_RAW = 1, WEIR_SLOT_VALUE = 2 };
typedef struct weir_slot {
  void* address;
  uint32_t kind; /* WEIR_SLOT_... */
} weir_slot;

/* What a trace callback reports slots to. That is all that it may ask of this library, besides
 * weir_field. */
typedef struct weir_visitor weir_visitor;
void weir_visit(weir_visitor* visitor, weir_slot slot);

/* Facts about a store, to be or-ed together. weir/facts.h says when each is true. */
enum {
  WEIR_NON_NULL = 1,
  WEIR_NULL = 2,
  WEIR_NOT_REF = 4,
  WEIR_FRESH = 8,
  WEIR_UNINITIALIZED = 16,
  WEIR_ROOT = 32,
  WEIR_WEAK_SLOT = 64
};

#ifdef __cplusplus
}
#endif

#endif /* WEIR_C_BASE_H_ */
