/* Builds a list of a million cells through the C API, with emitted stubs for allocation and stores.
 *
 *   cc hello_c.c $(pkg-config --cflags --libs weir) */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <weir/weir.h>

static void check(weir_status status) {
  if (status == WEIR_OK) return;
  fprintf(stderr, "hello_c: %s\n", weir_last_error());
  exit(1);
}

static uint64_t* data_at(weir_ref object, int32_t offset) {
  return (uint64_t*)((char*)object + offset);
}

int main(void) {
  weir_heap* heap;
  weir_heap_options options = WEIR_HEAP_OPTIONS_INIT;
  options.max_bytes = 64 << 20;
  check(weir_heap_new(&options, &heap));

  const weir_field_spec fields[] = {{"next", WEIR_FIELD_REF, 0}, {"number", WEIR_FIELD_DATA, 8}};
  weir_type_spec spec = WEIR_TYPE_SPEC_INIT;
  spec.name = "Cell";
  spec.fields = fields;
  spec.field_count = 2;
  const weir_type* cell;
  int32_t next, number;
  check(weir_define_type(heap, &spec, &cell));
  check(weir_field_offset(cell, "next", &next));
  check(weir_field_offset(cell, "number", &number));

  weir_stub *alloc_stub, *store_stub;
  check(weir_stub_new(heap, &(weir_recipe){sizeof(weir_recipe), "alloc", cell}, &alloc_stub));
  check(weir_stub_new(heap, &(weir_recipe){sizeof(weir_recipe), "store", NULL, next}, &store_stub));
  weir_ref (*alloc)(weir_thread*) = (weir_ref(*)(weir_thread*))weir_stub_function(alloc_stub);
  void (*store)(weir_thread*, weir_ref, weir_ref) =
      (void (*)(weir_thread*, weir_ref, weir_ref))weir_stub_function(store_stub);

  weir_ref list = NULL; /* a root: the collector updates it */
  weir_registration* root;
  weir_thread* thread;
  check(weir_add_roots(heap, "list", (weir_slot){(void*)&list, WEIR_SLOT_RAW}, 1, &root));
  check(weir_attach(heap, "main", &thread));

  for (uint64_t i = 1; i <= 1000000; i++) {
    weir_ref fresh = alloc(thread);
    if (fresh == NULL) return 1;
    *data_at(fresh, number) = i;
    store(thread, fresh, list);
    list = fresh;
    if (i % 250000 == 0) check(weir_collect_young(heap));
  }

  uint64_t sum = 0;
  for (; list != NULL; list = weir_unbox(thread, weir_load(thread, weir_field(list, next)))) {
    sum += *data_at(list, number);
  }
  weir_statistics statistics = WEIR_STATISTICS_INIT;
  check(weir_heap_statistics(heap, &statistics));
  printf("sum %" PRIu64 ", after %" PRIu64 " young collections\n", sum,
         statistics.young_collections);

  weir_detach(thread);
  weir_registration_free(root);
  weir_stub_free(alloc_stub);
  weir_stub_free(store_stub);
  weir_heap_free(heap);
  return 0;
}
