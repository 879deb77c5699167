/* A C program that keeps its references in plain locals, while every allocation collects. */
#include <stdio.h>
#include <stdlib.h>

#include "weir/weir.h"

enum { DEPTH = 6, NODE_COUNT = (1 << DEPTH) - 1, LENGTH = 40 };

static weir_thread* thread;
static const weir_type* node;
static const weir_type* numbers;
static int32_t left, right, number;

static void check(weir_status status) {
  if (status == WEIR_OK) return;
  fprintf(stderr, "%s\n", weir_last_error());
  abort();
}

static uint64_t* number_of(weir_ref object) { return weir_field(object, number).address; }

/* Its nodes are numbered from `first` by level. The result stays in the heap's encoding. */
static weir_value make_tree(int depth, uint64_t first) {
  if (depth == 0) return 0;
  const weir_value low = make_tree(depth - 1, 2 * first);
  weir_ref parent;
  check(weir_allocate(thread, node, &parent));
  *number_of(parent) = first;
  const weir_value high = make_tree(depth - 1, 2 * first + 1);
  weir_store(thread, weir_field(parent, left), low, 0);
  weir_store(thread, weir_field(parent, right), high, 0);
  return weir_box(thread, parent, 0);
}

static uint64_t sum_tree(weir_value tree) {
  weir_ref object = weir_unbox(thread, tree);
  if (object == NULL) return 0;
  return *number_of(object) + sum_tree(weir_load(thread, weir_field(object, left))) +
         sum_tree(weir_load(thread, weir_field(object, right)));
}

static uint64_t* make_numbers(void) {
  weir_ref array;
  check(weir_allocate_array(thread, numbers, LENGTH, &array));
  return weir_field(array, WEIR_ARRAY_DATA_OFFSET).address;
}

/* Only a cursor holds the array, and at the turn it is one past the end. */
static uint64_t sum_by_cursor(void) {
  uint64_t* cursor = make_numbers();
  for (uint64_t i = 1; i <= LENGTH; i++) *cursor++ = sum_tree(make_tree(1, i));
  uint64_t sum = 0;
  for (int i = 0; i < LENGTH; i++) {
    make_tree(1, 0);
    sum += *--cursor;
  }
  return sum;
}

static bool run(const char* collector, const char* refs) {
  weir_heap_options options = WEIR_HEAP_OPTIONS_INIT;
  options.max_bytes = 8 << 20;
  options.collector = collector;
  options.refs = refs;
  options.workers = 1;
  options.flags = WEIR_HEAP_CONSERVATIVE_STACKS | WEIR_HEAP_STRESS | WEIR_HEAP_VERIFY;
  weir_heap* heap;
  check(weir_heap_new(&options, &heap));

  const weir_field_spec fields[] = {
      {"left", WEIR_FIELD_REF, 0}, {"right", WEIR_FIELD_REF, 0}, {"number", WEIR_FIELD_DATA, 8}};
  weir_type_spec spec = WEIR_TYPE_SPEC_INIT;
  spec.name = "Node";
  spec.fields = fields;
  spec.field_count = 3;
  check(weir_define_type(heap, &spec, &node));
  check(weir_field_offset(node, "left", &left));
  check(weir_field_offset(node, "right", &right));
  check(weir_field_offset(node, "number", &number));
  check(weir_define_data_array(heap, "Numbers", 8, &numbers));
  check(weir_attach(heap, "main", &thread));

  const weir_value tree = make_tree(DEPTH, 1);
  bool is_right = sum_by_cursor() == LENGTH * (LENGTH + 1) / 2;
  check(weir_collect(heap));
  is_right &= sum_tree(tree) == NODE_COUNT * (NODE_COUNT + 1) / 2;

  weir_statistics statistics = WEIR_STATISTICS_INIT;
  check(weir_heap_statistics(heap, &statistics));
  is_right &= statistics.young_collections >= NODE_COUNT && statistics.ambiguous_objects != 0;
  weir_detach(thread);
  weir_heap_free(heap);
  printf("%s, %s: %s\n", collector, refs, is_right ? "right" : "WRONG");
  return is_right;
}

int main(void) {
  const char* const encodings[] = {"raw", "compressed", "tagged", "nanbox"};
  bool is_right = true;
  for (int i = 0; i < 4; i++) {
    is_right &= run("throughput", encodings[i]);
    is_right &= run("low-pause", encodings[i]);
  }
  return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
