/* Heap dumps. Making one is a safepoint. */
#ifndef WEIR_C_DUMP_H_
#define WEIR_C_DUMP_H_

#include "weir/c/base.h"

#ifdef __cplusplus
extern "C" {
#endif

/* `format` is "rawheap1", "rawheap2" or "heapsnapshot". */
weir_status weir_dump(weir_thread* thread, const char* file, const char* format);

/* Ids that an object keeps from one dump to the next. They keep nothing alive. Free them before
 * their heap. */
typedef struct weir_stable_ids weir_stable_ids;
weir_status weir_stable_ids_new(weir_heap* heap, weir_stable_ids** ids);
void weir_stable_ids_free(weir_stable_ids* ids);

/* The callbacks run while every other thread is stopped. They may read objects, and must not
 * allocate in the heap or store into it. */
typedef struct weir_dump_options {
  size_t struct_size;
  const char* format; /* by default "rawheap2", unless the file's name ends in .heapsnapshot */
  weir_stable_ids* stable_ids;
  uint64_t flags; /* WEIR_DUMP_... */
  /* An object's own name, valid until the next callback, or NULL for its type's. It may be asked
   * twice, and must answer the same. */
  const char* (*object_name)(void* context, weir_ref object);
  /* The memory that an object owns outside the heap. */
  uint64_t (*native_bytes)(void* context, weir_ref object);
  /* `total` is 0 if it is unknown. */
  void (*progress)(void* context, const char* phase, uint64_t done, uint64_t total);
  void* context;
} weir_dump_options;
#define WEIR_DUMP_OPTIONS_INIT {.struct_size = sizeof(weir_dump_options)}
enum { WEIR_DUMP_HASH_IN_IDS = 1 }; /* an identity hash is the upper half of its object's id */

typedef struct weir_dump_stats {
  size_t struct_size;
  uint64_t objects, heap_bytes, file_bytes;
} weir_dump_stats;
#define WEIR_DUMP_STATS_INIT {.struct_size = sizeof(weir_dump_stats)}

/* `options` and `stats` may be NULL. */
weir_status weir_dump_with(weir_thread* thread, const char* file, const weir_dump_options* options,
                           weir_dump_stats* stats);

#ifdef __cplusplus
}
#endif

#endif /* WEIR_C_DUMP_H_ */
