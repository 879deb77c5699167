/* For test programs in C: a heap of numbered cells that collects at every allocation. */
#ifndef WEIR_TESTS_CAPI_C_HEAP_H_
#define WEIR_TESTS_CAPI_C_HEAP_H_

#include <stdio.h>
#include <stdlib.h>

#include "weir/weir.h"

#define EXPECT(condition) expect(condition, #condition, __FILE__, __LINE__)
#define CHECK(call) EXPECT((call) == WEIR_OK)

static inline void expect(bool holds, const char* text, const char* file, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: %s; the last error is \"%s\"\n", file, line, text, weir_last_error());
  abort();
}

static weir_heap* heap;
static weir_thread* main_thread;
static weir_code_space* space;
static const weir_type* cell_type;
static int32_t number_offset;

static inline void open_heap(const char* collector, uint64_t flags) {
  weir_heap_options options = WEIR_HEAP_OPTIONS_INIT;
  options.max_bytes = 8 << 20;
  options.collector = collector;
  options.flags = WEIR_HEAP_VERIFY | WEIR_HEAP_STRESS | flags;
  CHECK(weir_heap_new(&options, &heap));
  const weir_field_spec number = {"number", WEIR_FIELD_DATA, 8};
  const weir_type_spec spec = {sizeof spec, "Cell", &number, 1};
  CHECK(weir_define_type(heap, &spec, &cell_type));
  CHECK(weir_field_offset(cell_type, "number", &number_offset));
  CHECK(weir_code_space_new(heap, 1 << 20, &space));
  CHECK(weir_attach(heap, NULL, &main_thread));
}

static inline void close_heap(void) {
  weir_detach(main_thread);
  weir_code_space_free(space);
  weir_heap_free(heap);
}

static inline uint64_t bits_of(const void* pointer) { return (uintptr_t)pointer; }
static inline weir_ref ref_of(uint64_t word) { return (weir_ref)(uintptr_t)word; }

static inline uint64_t number_of(weir_ref cell) {
  return *(uint64_t*)weir_field(cell, number_offset).address;
}

static inline weir_ref make_cell(weir_thread* thread, uint64_t number) {
  weir_ref cell;
  CHECK(weir_allocate(thread, cell_type, &cell));
  *(uint64_t*)weir_field(cell, number_offset).address = number;
  return cell;
}

#endif /* WEIR_TESTS_CAPI_C_HEAP_H_ */
