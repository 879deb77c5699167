/* The core of a Lua-like VM, in C, under stress. A coroutine, below three hand-written frames, puts
 * objects with finalizers into a weak-keyed table and yields them. Its resumer keeps every third.
 *
 * tests/package/check also builds this against an installed Weir, and the manual quotes it. */
#include <stdio.h>
#include <stdlib.h>
#include <weir/weir.h>

#include "own_frames.h"

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define CHECK(call) EXPECT((call) == WEIR_OK)

static void expect(bool holds, const char* text, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s; the last error is \"%s\"\n", line, text, weir_last_error());
  abort();
}

enum { KEY_COUNT = 60, CAPACITY = 128, STACK_BYTES = 512 << 10 };

static weir_heap* heap;
static weir_thread* thread;
static weir_value nil; /* what a dead key leaves behind; a free entry has 0 */

/* ---- Cells */

static const weir_type* cell_type;
enum { OWNER_OFFSET = 8, NUMBER_OFFSET = 16 };

static uint64_t* number_of(weir_ref cell) { return weir_field(cell, NUMBER_OFFSET).address; }
static weir_slot owner_of(weir_ref cell) {
  return (weir_slot){weir_field(cell, OWNER_OFFSET).address, WEIR_SLOT_RAW};
}

static weir_ref make_cell(uint64_t number) {
  weir_ref cell;
  CHECK(weir_allocate(thread, cell_type, &cell));
  *number_of(cell) = number;
  return cell;
}

static weir_handle hold(weir_scope* scope, weir_ref object) {
  weir_handle handle;
  CHECK(weir_hold(scope, weir_box(thread, object, 0), &handle));
  return handle;
}

/* ---- The table: a tail of ephemerons, with linear probing */

static const weir_type* table_type;
static weir_tail_field keys, values;
static weir_root* table_root;

static void define_types(void) {
  const weir_field_spec fields[] = {{"owner", WEIR_FIELD_RAW_REF}, {"number", WEIR_FIELD_DATA, 8}};
  const weir_type_spec cell = {sizeof cell, "Cell", fields, 2};
  CHECK(weir_define_type(heap, &cell, &cell_type));

  const weir_field_spec entry[] = {{"key", WEIR_FIELD_EPHEMERON_KEY},
                                   {"value", WEIR_FIELD_EPHEMERON_VALUE}};
  weir_type_spec spec = WEIR_TYPE_SPEC_INIT;
  spec.name = "WeakKeyedTable";
  spec.tail = entry;
  spec.tail_count = 2;
  CHECK(weir_define_type(heap, &spec, &table_type));
  CHECK(weir_find_tail_field(table_type, "key", &keys));
  CHECK(weir_find_tail_field(table_type, "value", &values));
}

static weir_slot entry_slot(weir_tail_field field, uint64_t index) {
  return weir_tail_slot(weir_unbox(thread, *weir_root_cell(table_root)), field, index);
}

/* The key's entry, or a free one. */
static uint64_t find(weir_value key) {
  for (uint64_t i = weir_identity_hash(thread, weir_unbox(thread, key));; i++) {
    const weir_value found = weir_load_weak(thread, entry_slot(keys, i % CAPACITY));
    if (found == key || found == 0) return i % CAPACITY;
  }
}

static void put(weir_value key, weir_value value) {
  const uint64_t index = find(key);
  weir_store(thread, entry_slot(keys, index), key, WEIR_WEAK_SLOT);
  weir_store(thread, entry_slot(values, index), value, WEIR_WEAK_SLOT);
}

static weir_ref get(weir_value key) {
  return weir_unbox(thread, weir_load_weak(thread, entry_slot(values, find(key))));
}

static uint64_t count_of(weir_tail_field field, weir_value wanted) {
  uint64_t count = 0;
  for (uint64_t i = 0; i < CAPACITY; i++)
    count += weir_load_weak(thread, entry_slot(field, i)) == wanted;
  return count;
}

/* ---- Finalizers */

static int times_finalized[KEY_COUNT];

static void finalize(void* context, weir_thread* runner, weir_ref key) {
  EXPECT(runner == thread);
  ((int*)context)[*number_of(key)]++;
  make_cell(0); /* a finalizer may collect */
}

static void collect_all_garbage(void) {
  CHECK(weir_collect(heap));
  CHECK(weir_run_finalizers(thread, NULL));
  CHECK(weir_collect(heap));
}

/* ---- The coroutine */

/* Its value refers back to it, which must not keep the two alive. */
static weir_handle make_key(uint64_t number) {
  weir_scope scope;
  weir_scope_open(thread, &scope);
  weir_handle key = hold(&scope, make_cell(number));
  CHECK(weir_add_finalizer(thread, weir_handle_ref(key), finalize, times_finalized));
  weir_ref value = make_cell(1000 + number); /* moves the key */
  weir_store(thread, owner_of(value), (uintptr_t)weir_handle_ref(key), 0);
  put(weir_handle_value(key), weir_box(thread, value, 0));
  CHECK(weir_escape(&scope, &key));
  weir_scope_close(&scope);
  return key;
}

static uint64_t yield_keys(weir_thread* runner) {
  for (uint64_t i = 0; i < KEY_COUNT; i++) {
    weir_scope scope;
    weir_scope_open(runner, &scope);
    const weir_handle key = make_key(i);
    CHECK(weir_transfer(runner, weir_own_stack(runner), weir_handle_value(key), NULL));
    EXPECT(*number_of(weir_handle_ref(key)) == i);
    weir_scope_close(&scope);
  }
  return 7;
}

static weir_loaded_code* functions[OWN_FRAME_COUNT];

static uint64_t start_of(size_t function) {
  return (uintptr_t)weir_loaded_code_start(functions[function]);
}

/* Each frame calls the next, and keeps a cell of which nothing else knows by the time it yields. */
static weir_exit run_frames(void* context, weir_thread* runner, uint64_t word) {
  weir_value cells[OWN_FRAME_COUNT];
  weir_shadow_frame roots;
  weir_shadow_push(runner, &roots, cells, OWN_FRAME_COUNT);
  for (size_t i = 0; i < OWN_FRAME_COUNT; i++)
    cells[i] = weir_box(runner, make_cell(word *= 10), 0);
  weir_shadow_pop(&roots);

  const uint64_t self = (uintptr_t)runner;
  const plain_call third = {(uintptr_t)weir_call_runtime, {(uintptr_t)yield_keys, self}, 64};
  const plain_call second = {start_of(2),
                             {self, (uintptr_t)weir_unbox(runner, cells[2]), (uintptr_t)&third}};
  const plain_call first = {start_of(1),
                            {self, (uintptr_t)weir_unbox(runner, cells[1]), (uintptr_t)&second}};
  const uint64_t arguments[] = {self, (uintptr_t)weir_unbox(runner, cells[0]), (uintptr_t)&first};
  CHECK(weir_call(runner, weir_loaded_code_start(functions[0]), arguments, 3, context));
  return (weir_exit){weir_own_stack(runner), 0};
}

/* ---- Its resumer */

static void keep_every_third_key(weir_handle kept) {
  weir_stack_options options = WEIR_STACK_OPTIONS_INIT;
  options.memory = options.context = malloc(STACK_BYTES);
  options.size_bytes = STACK_BYTES;
  options.on_release = free;
  weir_stack* coroutine;
  uint64_t sum = 0;
  CHECK(weir_stack_new(thread, &options, &coroutine));
  CHECK(weir_stack_restart(thread, coroutine, run_frames, &sum));

  for (uint64_t i = 0; i <= KEY_COUNT; i++) {
    weir_value key;
    CHECK(weir_transfer(thread, coroutine, 1, &key));
    EXPECT((key == 0) == (i == KEY_COUNT));
    if (key != 0 && i % 3 == 0)
      weir_store(thread, weir_element(thread, weir_handle_ref(kept), i / 3), key, 0);
    if (i % 7 == 0) collect_all_garbage(); /* while the frames are suspended */
  }
  EXPECT(sum == 7 + 2 * (10 + 100 + 1000));
  weir_stack_free(coroutine);
}

static void expect_only_kept_keys(weir_handle kept) {
  collect_all_garbage();
  const uint64_t count = weir_array_length(thread, weir_handle_ref(kept));
  for (uint64_t i = 0; i < count; i++) {
    const weir_value key = weir_load(thread, weir_element(thread, weir_handle_ref(kept), i));
    EXPECT(*number_of(get(key)) == 1000 + 3 * i);
    EXPECT(weir_load(thread, owner_of(get(key))) == (uintptr_t)weir_unbox(thread, key));
  }
  const uint64_t cleared = KEY_COUNT - count;
  EXPECT(count_of(keys, nil) == cleared && count_of(values, nil) == cleared);
  for (uint64_t i = 0; i < KEY_COUNT; i++)
    EXPECT(times_finalized[i] == (i % 3 != 0 || i / 3 >= count));
}

static void run_program(void) {
  weir_ref object;
  CHECK(weir_allocate_array(thread, table_type, CAPACITY, &object));
  CHECK(weir_root_new(heap, weir_box(thread, object, 0), &table_root));
  const weir_type* array_type;
  CHECK(weir_array_of(heap, cell_type, &array_type));
  CHECK(weir_allocate_array(thread, array_type, KEY_COUNT / 3, &object));

  weir_scope scope;
  weir_scope_open(thread, &scope);
  const weir_handle kept = hold(&scope, object);
  keep_every_third_key(kept);
  expect_only_kept_keys(kept);
  CHECK(weir_shorten(thread, weir_handle_ref(kept), 5));
  expect_only_kept_keys(kept);
  weir_scope_close(&scope);
  weir_root_free(table_root);
}

static void run_in_a_heap(weir_heap_options options) {
  options.struct_size = sizeof options;
  options.max_bytes = 8 << 20;
  options.flags = WEIR_HEAP_STRESS | WEIR_HEAP_VERIFY;
  nil = options.cleared_weak;
  for (size_t i = 0; i < KEY_COUNT; i++) times_finalized[i] = 0;
  CHECK(weir_heap_new(&options, &heap));
  CHECK(weir_attach(heap, "main", &thread));
  define_types();

  weir_code_space* space;
  CHECK(weir_code_space_new(heap, 1 << 20, &space));
  for (size_t i = 0; i < OWN_FRAME_COUNT; i++) {
    own_description described;
    describe_own_frame(&own_frames[i], weir_heap_config(heap), &described);
    CHECK(weir_load_code(space, &described.code, NULL, &functions[i]));
  }
  run_program();

  for (size_t i = 0; i < OWN_FRAME_COUNT; i++) weir_loaded_code_free(functions[i]);
  weir_code_space_free(space);
  weir_detach(thread);
  weir_heap_free(heap);
}

int main(void) {
  const weir_heap_options encodings[] = {
      /* V8's, with the small integer -1 for nil */
      {.refs = "tagged32", .cleared_weak = 0xfffffffe},
      /* LuaJIT's */
      {.refs = "nanbox",
       .tag_mask = ~UINT64_C(0) << 47,
       .tag_bits = UINT64_C(0x1fff3) << 47,
       .tag_range = UINT64_C(8) << 47,
       .cleared_weak = UINT64_MAX},
      /* JavaScriptCore's, with its `undefined` */
      {.refs = "nanbox", .tag_mask = UINT64_C(0xfffe000000000002), .cleared_weak = 0xa}};
  const char* const collectors[] = {"throughput", "low-pause"};
  for (size_t i = 0; i < 6; i++) {
    weir_heap_options options = encodings[i / 2];
    options.collector = collectors[i % 2];
    run_in_a_heap(options);
    printf("%s, %s: ok\n", options.refs, options.collector);
  }
  return 0;
}
