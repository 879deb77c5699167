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
  const char* refs;      /* "raw", "compressed", "tagged", "nanbox", "tagged32" */
  uint64_t tag_mask;     /* if not 0, these two replace the tags of the last three */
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
  /* Gets one line for each pause, with no line end and no NUL after it. */
  void (*log)(void* context, const char* line, size_t size_bytes);
  uint64_t young_bytes;  /* allocation between young collections; by default it adapts */
  uint64_t region_bytes; /* a power of two, 16 KiB to 32 MiB */
  /* The young collection, from an object's 1st to its 16th, that promotes it; by default it adapts.
   */
  uint64_t promote_at;
  /* Aborts if a thread takes longer to reach a safepoint. By default 60 s; UINT64_MAX for never. */
  uint64_t safepoint_timeout_ms;
  /* For tests; see weir::StressOptions. */
  uint64_t collect_every, promote_every, copy_limit_objects, work_stack_entries;
  /* For "nanbox": a value is a reference if value & tag_mask is from tag_bits to tag_bits +
   * tag_range. */
  uint64_t tag_range;
  /* What a weak field holds once its object has died, such as your nil. It is no reference. */
  weir_value cleared_weak;
} weir_heap_options;
#define WEIR_HEAP_OPTIONS_INIT {.struct_size = sizeof(weir_heap_options)}
enum {
  WEIR_HEAP_VERIFY = 1,
  WEIR_HEAP_STRESS =
      2, /* WEIR_HEAP_ALWAYS_MOVE, WEIR_HEAP_POISON, and by default collect_every 1 */
  /* Any word in an attached thread's native frames or registers that points into an object, or one
   * past its end, keeps that object alive and in place. Stores still need their barrier. */
  WEIR_HEAP_CONSERVATIVE_STACKS = 4,
  WEIR_HEAP_MANUAL_MARKING = 8, /* low-pause cycles advance only by weir_start_marking and kin */
  WEIR_HEAP_PRETOUCH = 16,      /* faults in min_bytes at the start */
  WEIR_HEAP_NO_HUGE_PAGES = 32,
  WEIR_HEAP_NO_FIXED_MAPPINGS = 64,
  WEIR_HEAP_ALWAYS_MOVE = 128, /* each collection moves all that it can */
  WEIR_HEAP_POISON = 256       /* freed memory is filled with 0xdb */
};

typedef struct weir_statistics {
  size_t struct_size;
  uint64_t capacity_bytes, used_bytes, live_bytes, allocated_bytes;
  uint64_t young_collections, full_collections, concurrent_cycles;
  uint64_t pause_total_ns, pause_max_ns;
  /* What ambiguous roots held in place, of all that the last collection could have freed. */
  uint64_t ambiguous_objects, ambiguous_bytes;
  /* weir/statistics.h says what each counts. */
  uint64_t max_bytes, committed_bytes, external_bytes;
  uint64_t mixed_collections, failed_allocations, pauses, pacing_holds;
  uint64_t cards_searched, cards_scanned, copied_objects, copied_bytes, promoted_bytes;
  uint64_t regions_kept_in_place, satb_entries, work_stack_overflows;
} weir_statistics;
#define WEIR_STATISTICS_INIT {.struct_size = sizeof(weir_statistics)}

/* `options` may be NULL. */
weir_status weir_heap_new(const weir_heap_options* options, weir_heap** heap);
void weir_heap_free(weir_heap* heap);
const weir_config* weir_heap_config(const weir_heap* heap);
weir_status weir_heap_statistics(const weir_heap* heap, weir_statistics* statistics);
void weir_reset_pause_max(weir_heap* heap);
/* Whether the address is in the heap's reserved range. */
bool weir_heap_contains(const weir_heap* heap, const void* address);

/* These four pause, and the first three collect. A fault in the heap is WEIR_INVALID. */
weir_status weir_collect(weir_heap* heap);
weir_status weir_collect_young(weir_heap* heap);
weir_status weir_shrink(weir_heap* heap);
weir_status weir_verify(weir_heap* heap);
/* Pauses, and gives the object that `address` lies in, or NULL with WEIR_OK. Any number may be
 * asked about. It may find a dead object that remains; to keep that one, call weir_keep_alive. */
weir_status weir_find_object(weir_heap* heap, const void* address, weir_ref* object);

/* Pauses, and raises the capacity to at least so much. */
weir_status weir_grow(weir_heap* heap, uint64_t capacity_bytes);
/* Pauses, and visits every object by ascending address, dead ones that remain included. `visit` may
 * read objects, but must not allocate or collect, nor keep a dead one. */
weir_status weir_for_each_object(weir_heap* heap, void (*visit)(void* context, weir_ref object),
                                 void* context);

/* A low-pause cycle in steps, each of which pauses. A step scans up to so many objects, and says
 * whether none is left; `is_done` may be NULL. */
weir_status weir_start_marking(weir_heap* heap);
weir_status weir_step_marking(weir_heap* heap, uint64_t objects, bool* is_done);
weir_status weir_finish_marking(weir_heap* heap);
bool weir_is_marking(const weir_heap* heap);

#ifdef __cplusplus
}
#endif

#endif /* WEIR_C_HEAP_H_ */
