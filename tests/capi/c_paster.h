/* For test programs in C: builds `uint64_t f(weir_thread*, weir_ref kept, uint64_t data)` from
 * fragments and a few instructions. Its three parameters are listed at every call. */
#ifndef WEIR_TESTS_CAPI_C_PASTER_H_
#define WEIR_TESTS_CAPI_C_PASTER_H_

#include <string.h>

#include "tests/capi/c_heap.h"

#if defined(__x86_64__)
enum { ARGUMENT_0 = 7, ARGUMENT_1 = 6, ARGUMENT_2 = 2, SPARE = 1 };
enum { RESULT = 0, THREAD = 15, KEPT = 3, DATA = 12 };
#else
enum { ARGUMENT_0 = 0, ARGUMENT_1 = 1, ARGUMENT_2 = 2, SPARE = 3 };
enum { RESULT = 0, THREAD = 28, KEPT = 19, DATA = 20 };
#endif
enum { MAX_PARTS = 16 };

/* It has two words of locals. */
static const weir_frame function_frame = {48, 1U << THREAD | 1U << KEPT | 1U << DATA, 0};
static const weir_live parameters[] = {
    {WEIR_LIVE_REF, {KEPT}}, {WEIR_LIVE_DATA, {DATA}}, {WEIR_LIVE_THREAD, {THREAD}}};

typedef struct paster {
  uint8_t bytes[4096];
  uint32_t size;
  weir_placement placements[MAX_PARTS];
  size_t placement_count;
  weir_stack_map maps[MAX_PARTS];
  uint64_t site_words[MAX_PARTS];
  uint32_t landing_offsets[MAX_PARTS];
  size_t map_count;
} paster;

/* ---- Instructions */

static inline void put(paster* f, uint64_t instruction, uint32_t size_bytes) {
  EXPECT(f->size + size_bytes <= sizeof f->bytes);
  memcpy(f->bytes + f->size, &instruction, size_bytes);
  f->size += size_bytes;
}

#if defined(__x86_64__)
static inline void put_pair(paster* f, uint32_t opcode, uint32_t to, uint32_t from) {
  put(f, 0xc00048 | (from >> 3) << 2 | to >> 3 | opcode << 8 | (from & 7) << 19 | (to & 7) << 16,
      3);
}
static inline void copy(paster* f, uint32_t to, uint32_t from) { put_pair(f, 0x89, to, from); }
static inline void add(paster* f, uint32_t to, uint32_t from) { put_pair(f, 0x01, to, from); }
static inline void set(paster* f, uint32_t to, uint64_t number) {
  put(f, 0xb848 | to >> 3 | (to & 7) << 8, 2);
  put(f, number, 8);
}
static inline void call_spare(paster* f) { put(f, 0xd1ff, 2); }
static inline void store_spare_at_sp(paster* f) { put(f, 0x240c8948, 4); }
static inline void load_spare_from_sp(paster* f) { put(f, 0x240c8b48, 4); }
#else
static inline void copy(paster* f, uint32_t to, uint32_t from) {
  put(f, 0xaa0003e0 | from << 16 | to, 4);
}
static inline void add(paster* f, uint32_t to, uint32_t from) {
  put(f, 0x8b000000 | from << 16 | to << 5 | to, 4);
}
static inline void set(paster* f, uint32_t to, uint64_t number) {
  for (uint64_t i = 0; i < 4; i++)
    put(f, 0xf2800000 | i << 21 | (number >> 16 * i & 0xffff) << 5 | to, 4);
}
static inline void call_spare(paster* f) { put(f, 0xd63f0000 | SPARE << 5, 4); }
static inline void store_spare_at_sp(paster* f) { put(f, 0xf90003e0 | SPARE, 4); }
static inline void load_spare_from_sp(paster* f) { put(f, 0xf94003e0 | SPARE, 4); }
#endif

/* ---- Fragments and calls. Each call gives the index of its stack map. */

static bool has_own_thunks; /* if not, fragments call those of the code space */

static inline const weir_config* config(void) {
  return has_own_thunks ? weir_heap_config(heap) : weir_code_space_config(space);
}

static inline size_t add_map(paster* f, uint32_t return_offset) {
  f->maps[f->map_count] = (weir_stack_map){return_offset, 3, parameters};
  return f->map_count++;
}

/* A fragment that may collect must do so in its hot part. */
static inline size_t paste(paster* f, const weir_fragment* fragment) {
  const uint32_t start = f->size;
  EXPECT(f->placement_count < MAX_PARTS);
  f->placements[f->placement_count++] = (weir_placement){fragment, {start, 0}};
  f->size += (uint32_t)fragment->size_bytes[WEIR_HOT];
  return fragment->may_collect ? add_map(f, start + fragment->safepoint_offset) : 0;
}

static inline void begin(paster* f) {
  weir_fragment* prologue;
  memset(f, 0, sizeof *f);
  CHECK(weir_fragment_prologue(config(), function_frame, &prologue));
  paste(f, prologue);
  copy(f, THREAD, ARGUMENT_0);
  copy(f, KEPT, ARGUMENT_1);
  copy(f, DATA, ARGUMENT_2);
}

static inline void leave(paster* f) {
  weir_fragment* epilogue;
  CHECK(weir_fragment_epilogue(config(), function_frame, &epilogue));
  paste(f, epilogue);
}

static inline void pass_parameters(paster* f) {
  copy(f, ARGUMENT_0, THREAD);
  copy(f, ARGUMENT_1, KEPT);
  copy(f, ARGUMENT_2, DATA);
}

static inline size_t call_c(paster* f, uint64_t (*callee)(weir_thread*, weir_ref, uint64_t)) {
  weir_fragment* call;
  CHECK(weir_fragment_call_runtime(config(), THREAD, (weir_function)callee, &call));
  pass_parameters(f);
  return paste(f, call);
}

static inline size_t call_pasted(paster* f, const weir_loaded_code* callee) {
  pass_parameters(f);
  set(f, SPARE, bits_of(weir_loaded_code_start(callee)));
  call_spare(f);
  return add_map(f, f->size);
}

static inline weir_loaded_code* finish(paster* f, const char* name) {
  for (size_t i = 0; i < f->placement_count; i++) {
    weir_placement* at = &f->placements[i];
    at->offsets[WEIR_COLD] = f->size;
    f->size += (uint32_t)at->fragment->size_bytes[WEIR_COLD];
    EXPECT(f->size <= sizeof f->bytes);
    CHECK(weir_fragment_place(at->fragment, f->bytes + at->offsets[0], f->bytes + at->offsets[1]));
  }
  const weir_code_range range = {name, 0, f->size, function_frame};
  weir_code code = WEIR_CODE_INIT;
  code.start = f->bytes;
  code.size_bytes = f->size;
  code.fingerprint = weir_config_fingerprint(config());
  code.ranges = &range;
  code.range_count = 1;
  code.stack_maps = f->maps;
  code.stack_map_count = f->map_count;
  code.placements = f->placements;
  code.placement_count = f->placement_count;
  code.site_words = f->site_words;
  code.landing_offsets = f->landing_offsets;

  weir_loaded_code* loaded;
  CHECK(weir_load_code(space, &code, NULL, &loaded));
  for (size_t i = 0; i < f->placement_count; i++)
    weir_fragment_free((weir_fragment*)f->placements[i].fragment);
  return loaded;
}

/* Calls a function with a new cell that holds `number`. */
static inline uint64_t run(weir_thread* thread, const weir_loaded_code* code, uint64_t number,
                           uint64_t data) {
  const uint64_t arguments[] = {bits_of(thread), bits_of(make_cell(thread, number)), data};
  uint64_t result;
  CHECK(weir_call(thread, weir_loaded_code_start(code), arguments, 3, &result));
  return result;
}

/* For call_c. */
static inline uint64_t add_up(weir_thread* thread, weir_ref kept, uint64_t data) {
  EXPECT(weir_stack_thread(weir_current_stack(thread)) == thread);
  return number_of(kept) + data;
}

#endif /* WEIR_TESTS_CAPI_C_PASTER_H_ */
