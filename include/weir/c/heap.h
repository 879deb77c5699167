/* Heaps. Free a heap's threads, stacks, registrations, stubs, code spaces, loaded code and
 * constants before it. */
#ifndef WEIR_C_HEAP_H_
#define WEIR_C_HEAP_H_

#include "weir/c/base.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct weir_heap_options {
  size_t struct_size;
  uint64_t max_bytes;
  uint64_t min_bytes;
  const char* collector; /* "throughput", "low-pause" */
  const char* barrier;   /* "card", "card-cond", "g1", "g1-lean" */
  const char* refs;      /* "raw", "compressed", "tagged", "nanbox" */
  uint64_t tag_mask;     /* if not 0, these two replace the tags of "tagged" or "nanbox" */
  uint64_t tag_bits;
  uint64_t workers;
  uint64_t pause_target_us;
  /* Runs before an allocation fails, and may dump or drop roots. If true, the heap tries again. */
  bool (*on_exhaustion)(void* context, weir_thread* thread, uint64_t size_bytes);
  void* context;
  uint64_t flags; /* WEIR_HEAP_... */
  /* An allocation fails once three full collections in a row have each traced more than so many
   * bytes for each byte allocated since the one before. 0 for no limit; 50 suits most programs. */
  uint64_t overhead_limit;
} weir_heap_options;
#define WEIR_HEAP_OPTIONS_INIT {.struct_size = sizeof(weir_heap_options)}
enum {
  WEIR_HEAP_VERIFY = 1,
  WEIR_HEAP_STRESS = 2,
  /* Any word in an attached thread's native frames or registers that points into an object, or one
   * past its end, keeps that object alive and in place. Stores still need their barrier. */
  WEIR_HEAP_CONSERVATIVE_STACKS = 4
};

typedef struct weir_statistics {
  size_t struct_size;
  uint64_t capacity_bytes, used_bytes, live_bytes, allocated_bytes;
  uint64_t young_collections, full_collections, concurrent_cycles;
  uint64_t pause_total_ns, pause_max_ns;
  /* What ambiguous roots held in place, of all that the last collection could have freed. */
  uint64_t ambiguous_objects, ambiguous_bytes;
} weir_statistics;
#define WEIR_STATISTICS_INIT {.struct_size = sizeof(weir_statistics)}

/* `options` may be NULL. */
weir_status weir_heap_new(const weir_heap_options* options, weir_heap** heap);
void weir_heap_free(weir_heap* heap);
const weir_config* weir_heap_config(const weir_heap* heap);
weir_status weir_heap_statistics(const weir_heap* heap, weir_statistics* statistics);
/* These four pause, and the first three collect. A fault in the heap is WEIR_INVALID. */
weir_status weir_collect(weir_heap* heap);
weir_status weir_collect_young(weir_heap* heap);
weir_status weir_shrink(weir_heap* heap);
weir_status weir_verify(weir_heap* heap);
/* Pauses, and gives the object that `address` lies in, or NULL with WEIR_OK. Any number may be
 * asked about. It may find a dead object that remains; to keep that one, call weir_keep_alive. */
weir_status weir_find_object(weir_heap* heap, const void* address, weir_ref* object);

#ifdef __cplusplus
}
#endif

#endif /* WEIR_C_HEAP_H_ */
