/* Weir's C API, for JITs in other languages or with their own assembler. Link libweir.so.
 *
 * Each function does what the C++ function of the same name does, under the same rules: one that
 * takes a weir_thread needs the caller to be that thread, and not parked, and only those that say
 * so may collect.
 *
 * No exception leaves the library. A function that gives no status cannot fail, unless its comment
 * says how; misuse that it notices aborts the process with a message. A type or object of another
 * heap is WEIR_INVALID. No function acts on pthread_cancel, though code that weir_call runs may.
 *
 * A struct whose first member is `struct_size` may gain members in a later release. Start from its
 * _INIT macro; a member that is zero has its default. */
#ifndef WEIR_WEIR_H_
#define WEIR_WEIR_H_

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
/* Roots, or code, that a heap knows of until weir_registration_free. */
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

/* ---- Heaps. Free a heap's threads, stacks, registrations, stubs, code spaces, loaded code and
 * constants before it. */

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

/* ---- Configs */

/* Reads Weir's JSON, or a JVM's printed configuration. */
weir_status weir_config_parse(const char* text, size_t size_bytes, weir_config** config);
void weir_config_free(weir_config* config);
/* Valid for as long as the config. */
const char* weir_config_json(const weir_config* config);
/* The number or address under a key of that JSON, such as "card_shift"; a dot steps into an object.
 * A negative offset comes in two's complement. */
weir_status weir_config_get(const weir_config* config, const char* key, uint64_t* value);
uint64_t weir_config_fingerprint(const weir_config* config);

/* ---- Types, which live as long as their heap */

enum { WEIR_FIELD_REF = 0, WEIR_FIELD_RAW_REF = 1, WEIR_FIELD_WEAK_REF = 2, WEIR_FIELD_DATA = 3 };
typedef struct weir_field_spec {
  const char* name;
  uint32_t kind;       /* WEIR_FIELD_... */
  uint32_t size_bytes; /* of WEIR_FIELD_DATA */
} weir_field_spec;

typedef struct weir_type_spec {
  size_t struct_size;
  const char* name;
  const weir_field_spec* fields;
  size_t field_count;
  const weir_type* super;
  const weir_type* const* interfaces;
  size_t interface_count;
} weir_type_spec;
#define WEIR_TYPE_SPEC_INIT {.struct_size = sizeof(weir_type_spec)}

/* Every array has its 64-bit length and then its elements at these offsets. */
enum { WEIR_ARRAY_LENGTH_OFFSET = 8, WEIR_ARRAY_DATA_OFFSET = 16 };

weir_status weir_define_type(weir_heap* heap, const weir_type_spec* spec, const weir_type** type);
weir_status weir_define_interface(weir_heap* heap, const char* name,
                                  const weir_type* const* extends, size_t count,
                                  const weir_type** type);
weir_status weir_define_data_array(weir_heap* heap, const char* name, uint32_t element_bytes,
                                   const weir_type** type);
/* `element` may be NULL, for any object. */
weir_status weir_array_of(weir_heap* heap, const weir_type* element, const weir_type** type);
weir_status weir_field_offset(const weir_type* type, const char* name, int32_t* offset);
const char* weir_type_name(const weir_type* type);
const void* weir_type_descriptor(const weir_type* type);
/* False for types of two heaps. */
bool weir_is_subtype(const weir_type* subtype, const weir_type* supertype);

/* ---- Roots: slots outside the heap, read and written with no barrier */

weir_status weir_add_roots(weir_heap* heap, const char* name, weir_slot first, uint64_t count,
                           weir_registration** registration);
/* Memory that may hold anything. What its aligned words seem to point to stays alive and in place,
 * as under WEIR_HEAP_CONSERVATIVE_STACKS. */
weir_status weir_add_ambiguous_roots(weir_heap* heap, const char* name, const void* begin,
                                     uint64_t size_bytes, weir_registration** registration);
void weir_registration_free(weir_registration* registration);

/* ---- Threads */

/* `name` may be NULL. Attaching, polling, and parking with unparking are safepoints. */
weir_status weir_attach(weir_heap* heap, const char* name, weir_thread** thread);
void weir_detach(weir_thread* thread);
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

/* ---- Stacks, for coroutines and fibers. weir/stack.h has the rules. */

typedef struct weir_stack weir_stack;
typedef struct weir_visitor weir_visitor;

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
void weir_visit(weir_visitor* visitor, weir_slot slot);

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
/* Ends each emitted frame and weir_forbid_collection that has begun since the mark. Call it after
 * the jump, before any other use of the heap. The mark's stack must be the running one. */
weir_status weir_unwind(const weir_unwind_mark* mark);

/* ---- Objects. The three that allocate may collect, and give a zeroed object or a copy. */

weir_status weir_allocate(weir_thread* thread, const weir_type* type, weir_ref* object);
weir_status weir_allocate_array(weir_thread* thread, const weir_type* type, uint64_t length,
                                weir_ref* array);
weir_status weir_clone(weir_thread* thread, weir_ref object, weir_ref* copy);
const weir_type* weir_type_of(weir_thread* thread, weir_ref object);
uint64_t weir_object_size(weir_thread* thread, weir_ref object);
uint64_t weir_array_length(weir_thread* thread, weir_ref array);
/* 0, with weir_last_error(), if the object is NULL or not in this heap. */
uint32_t weir_identity_hash(weir_thread* thread, weir_ref object);
weir_status weir_pin(weir_thread* thread, weir_ref object);
weir_status weir_unpin(weir_thread* thread, weir_ref object);
/* Tells a marking in progress that an object from weir_find_object is now held. It may be NULL. */
void weir_keep_alive(weir_thread* thread, weir_ref object);

weir_value weir_box(weir_thread* thread, weir_ref object, uint64_t tag);
/* NULL if the value is no reference. */
weir_ref weir_unbox(weir_thread* thread, weir_value value);

/* ---- Slots, with their barriers. Offsets and indexes are not checked. */

/* The encoded slot at `offset`; for a WEIR_FIELD_RAW_REF, change its kind. */
weir_slot weir_field(weir_ref object, int32_t offset);
weir_slot weir_element(weir_thread* thread, weir_ref array, uint64_t index);

weir_value weir_load(weir_thread* thread, weir_slot slot);
weir_value weir_load_acquire(weir_thread* thread, weir_slot slot);
weir_value weir_load_weak(weir_thread* thread, weir_slot slot);
void weir_store(weir_thread* thread, weir_slot slot, weir_value value, uint32_t facts);
void weir_store_release(weir_thread* thread, weir_slot slot, weir_value value, uint32_t facts);
/* For a constant of the code object `owner`. */
void weir_store_owned(weir_thread* thread, weir_ref owner, weir_slot slot, weir_value value,
                      uint32_t facts);
weir_value weir_compare_and_swap(weir_thread* thread, weir_slot slot, weir_value expected,
                                 weir_value desired, uint32_t facts);
weir_value weir_exchange(weir_thread* thread, weir_slot slot, weir_value value, uint32_t facts);
weir_status weir_copy_slots(weir_thread* thread, weir_slot target, weir_slot source, uint64_t count,
                            uint32_t facts);
void weir_fill_slots(weir_thread* thread, weir_slot target, uint64_t count, weir_value value,
                     uint32_t facts);
bool weir_can_store(weir_thread* thread, weir_ref array, weir_value value);

/* ---- Dumps. `format` is "rawheap1", "rawheap2" or "heapsnapshot". A safepoint. */

weir_status weir_dump(weir_thread* thread, const char* file, const char* format);

/* ---- Recipes, by the names that `weir emit --list` prints with their inputs */

typedef struct weir_recipe {
  size_t struct_size;
  const char* name;
  const weir_type* type; /* for the allocations and "instance-of" */
  int32_t offset;        /* of the field, or of element 0 */
  uint32_t slot_kind;
  uint64_t facts;
  uint64_t length; /* for "alloc-fixed-array" */
  uint64_t tag;    /* for "box" */
  /* For "load-weak-constant" and "is-cached": see weir_constants_add_weak. It must outlive the
   * code. */
  const weir_value* weak_cell;
} weir_recipe;
#define WEIR_RECIPE_INIT {.struct_size = sizeof(weir_recipe)}

/* A recipe as a C function of (weir_thread*, inputs...). A failed allocation gives NULL. */
typedef struct weir_stub weir_stub;
typedef void (*weir_function)(void);
weir_status weir_stub_new(weir_heap* heap, const weir_recipe* recipe, weir_stub** stub);
weir_function weir_stub_function(const weir_stub* stub);
void weir_stub_free(weir_stub* stub);

/* ---- Fragments: machine code for this machine, to copy into your own */

/* Registers are hardware numbers. Bit n of a mask is register n. */
typedef struct weir_registers {
  size_t struct_size;
  uint32_t thread;
  uint32_t result;
  uint32_t inputs[4]; /* as many as the recipe has */
  uint64_t temp_mask;
} weir_registers;
#define WEIR_REGISTERS_INIT {.struct_size = sizeof(weir_registers)}

/* See weir::FrameInfo. */
typedef struct weir_frame {
  uint32_t size_bytes;
  uint32_t core_spill_mask;
  uint32_t fp_spill_mask;
} weir_frame;

/* The hot part goes inline, and control falls out of its end. The cold part goes anywhere within
 * reach that control does not fall into. */
enum { WEIR_HOT = 0, WEIR_COLD = 1 };
enum {
  WEIR_X64_REL32 = 0,    /* the four bytes at `offset`, counted from their end */
  WEIR_A64_BRANCH26 = 1, /* the b or bl at `offset` */
  WEIR_A64_BRANCH19 = 2  /* the b.cond, cbz or cbnz at `offset` */
};
/* A branch from one part into the other. Nothing else in a fragment depends on where it is. */
typedef struct weir_relocation {
  uint32_t kind;
  uint32_t part; /* where the branch is */
  uint32_t offset;
  uint32_t target_offset; /* in the other part */
} weir_relocation;

/* Made by the library, and read-only. It may gain members. */
typedef struct weir_fragment {
  const uint8_t* bytes[2]; /* by part */
  size_t size_bytes[2];
  const weir_relocation* relocations;
  size_t relocation_count;
  uint32_t clobber_mask; /* besides the result and the flags */
  /* If so, the return address at this place needs a weir_stack_map. */
  bool may_collect;
  uint32_t safepoint_part;
  uint32_t safepoint_offset;
} weir_fragment;

weir_status weir_fragment_recipe(const weir_config* config, const weir_recipe* recipe,
                                 const weir_registers* registers, weir_fragment** fragment);
weir_status weir_fragment_prologue(const weir_config* config, weir_frame frame,
                                   weir_fragment** fragment);
/* With the return. */
weir_status weir_fragment_epilogue(const weir_config* config, weir_frame frame,
                                   weir_fragment** fragment);
/* Calls a C function or stub that may collect, whose arguments are in their registers. */
weir_status weir_fragment_call_runtime(const weir_config* config, uint32_t thread_register,
                                       weir_function callee, weir_fragment** fragment);
/* weir_transfer, as such a call. The two inputs are the weir_stack* and the word, and the result
 * may be one of them. It needs no temporaries. */
weir_status weir_fragment_switch_stack(const weir_config* config, const weir_registers* registers,
                                       weir_fragment** fragment);
/* Copies both parts and applies the relocations. The code must run with its parts as far apart as
 * `hot` and `cold` are. Flushing the instruction cache is up to you. */
weir_status weir_fragment_place(const weir_fragment* fragment, uint8_t* hot, uint8_t* cold);
void weir_fragment_free(weir_fragment* fragment);

/* ---- Your own code's frames and stack maps. Offsets are from its start, and ascend. */

typedef struct weir_code_range {
  const char* name;
  uint32_t begin, end;
  weir_frame frame; /* of size 0 for code with no Weir frame; a cold part has its function's */
} weir_code_range;

/* An incoming argument is the word that the function's caller wrote at its own sp + stack_offset.
 */
enum { WEIR_ON_STACK = -1, WEIR_INCOMING = -2 };
typedef struct weir_location {
  int32_t reg; /* or one of those */
  int32_t stack_offset;
} weir_location;

enum {
  WEIR_LIVE_REF = 0,
  WEIR_LIVE_VALUE = 1,
  WEIR_LIVE_DERIVED = 2,
  WEIR_LIVE_DATA = 3,        /* for weir_frame_get; the collector leaves it alone */
  WEIR_LIVE_THREAD = 4,      /* the weir_thread*. To let a stack change threads, list every copy */
  WEIR_LIVE_LANDING_FLAG = 5 /* a word that a landing sets to 1; at most one */
};
typedef struct weir_live {
  uint32_t kind;
  weir_location location;
  weir_location base; /* of a derived pointer; also listed as live */
} weir_live;

typedef struct weir_stack_map {
  uint32_t return_offset;
  uint32_t live_count;
  const weir_live* live;
} weir_stack_map;

/* Where a fragment was placed. It need live only until the code is registered or loaded. */
typedef struct weir_placement {
  const weir_fragment* fragment;
  uint32_t offsets[2]; /* by part */
} weir_placement;

typedef struct weir_code {
  size_t struct_size;
  const void* start;
  uint64_t size_bytes;
  uint64_t fingerprint; /* of the config that its fragments were made for */
  const weir_code_range* ranges;
  size_t range_count;
  const weir_stack_map* stack_maps;
  size_t stack_map_count;
  /* Every fragment in the code, in any order. The code then gets unwind data. Optional, unless a
   * fragment is a patch site or calls a code space's thunks. */
  const weir_placement* placements;
  size_t placement_count;
  /* Each is NULL, or has an element for every stack map, which is 0 for none. */
  const uint64_t* site_words;      /* yours, such as a bytecode index */
  const uint32_t* landing_offsets; /* where weir_land goes on, in a range with the same frame */
} weir_code;
#define WEIR_CODE_INIT {.struct_size = sizeof(weir_code)}

/* For code that runs where it is. It can have no patch sites, and no fragments that call a code
 * space's thunks. */
weir_status weir_register_code(weir_heap* heap, const weir_code* code,
                               weir_registration** registration);

/* ---- Constants: the objects that a block of code refers to */

typedef struct weir_constants weir_constants;

weir_status weir_constants_new(weir_heap* heap, weir_constants** constants);
/* Drops the constants that no code has taken. */
void weir_constants_free(weir_constants* constants);
/* Gives a root of kind WEIR_SLOT_VALUE, whose address never changes. */
weir_status weir_constants_add(weir_constants* constants, weir_value value, weir_slot* slot);
/* Gives a cell that follows its object, and becomes 0 when that dies. */
weir_status weir_constants_add_weak(weir_constants* constants, weir_value value,
                                    const weir_value** cell);
/* These two take such a cell. Other threads may use it meanwhile. */
weir_value weir_load_weak_constant(weir_thread* thread, const weir_value* cell);
weir_status weir_store_weak_constant(weir_thread* thread, const weir_value* cell, weir_value value);

/* ---- Code spaces: executable memory for many small functions. Any thread may use one. */

typedef struct weir_code_space weir_code_space;
typedef struct weir_loaded_code weir_loaded_code;

/* `max_bytes` is rounded up to whole pages; 0 means 128 MiB, the most on AArch64. */
weir_status weir_code_space_new(weir_heap* heap, uint64_t max_bytes, weir_code_space** space);
/* Its code stays loaded. */
void weir_code_space_free(weir_code_space* space);
/* The heap's config, valid for as long as the space. Its fragments have no thunks of their own, but
 * call the space's, so only this space can load them. The first that needs a thunk adds it to the
 * space, and may give WEIR_EXHAUSTED. */
const weir_config* weir_code_space_config(const weir_code_space* space);
/* By code, its padding and the thunks. */
uint64_t weir_code_space_used_bytes(const weir_code_space* space);

/* Copies the code from `code->start`, which may be any memory, and makes it known to the heap, the
 * unwinder, gdb and perf. Your own instructions must work at any address. The code takes all that
 * is in `constants`, which may be NULL, and leaves that empty; if the call fails, it takes none. */
weir_status weir_load_code(weir_code_space* space, const weir_code* code, weir_constants* constants,
                           weir_loaded_code** loaded);
/* A multiple of 16. */
const void* weir_loaded_code_start(const weir_loaded_code* loaded);
/* Unloads a result of weir_load_code, with its constants. No thread may be running it, and no
 * stack may have a frame of it, except as weir_deoptimize says. */
void weir_loaded_code_free(weir_loaded_code* loaded);

/* As weir_load_code, but a new object owns the code, which stays loaded while that is reachable or
 * a frame runs the code. The constants become the object's slots, so they may refer back to it:
 * from now on, write them with weir_store_owned. May collect. */
weir_status weir_load_code_object(weir_thread* thread, weir_code_space* space,
                                  const weir_code* code, weir_constants* constants,
                                  weir_ref* object);
/* The code of such an object, valid for as long as that lives. Do not free it. */
weir_status weir_code_of(weir_thread* thread, weir_ref object, weir_loaded_code** loaded);

/* ---- Patch sites, in code that a space loads. Each placement of one of these fragments is a site,
 * and the offset of its hot part names it. The cold part needs no more alignment than any code. */

/* A plain call: of your own function, or of anything that cannot collect. It has `may_collect` set,
 * but needs no stack map if none of its targets collects. */
weir_status weir_fragment_call_site(const weir_config* config, const void* target,
                                    weir_fragment** fragment);
/* An epilogue that ends in a jump to `target`: a tail call. */
weir_status weir_fragment_jump_site(const weir_config* config, weir_frame frame, const void* target,
                                    weir_fragment** fragment);
/* Loads a number. The collector does not see it, so it cannot be a reference. */
weir_status weir_fragment_immediate_site(const weir_config* config, uint32_t result_register,
                                         uint64_t value, weir_fragment** fragment);

/* Any thread may patch while others run the code. They get the old value or, once this returns,
 * only the new. The first is for calls and jumps; a target's address keeps no code object alive. */
weir_status weir_patch_target(weir_loaded_code* loaded, uint32_t site_offset, const void* target);
weir_status weir_patch_immediate(weir_loaded_code* loaded, uint32_t site_offset, uint64_t value);

/* ---- Emitted frames: stack traces, landing pads and deoptimisation. weir/stack_frame.h has the
 * rules. */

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

#endif /* WEIR_WEIR_H_ */
