/* Roots: slots outside the heap, read and written with no barrier. */
#ifndef WEIR_C_ROOTS_H_
#define WEIR_C_ROOTS_H_

#include "weir/c/base.h"

#ifdef __cplusplus
extern "C" {
#endif

weir_status weir_add_roots(weir_heap* heap, const char* name, weir_slot first, uint64_t count,
                           weir_registration** registration);
/* Roots that `trace` reports in each pause, by weir_visit. It must not read objects. */
weir_status weir_add_traced_roots(weir_heap* heap, const char* name,
                                  void (*trace)(void* context, weir_visitor* visitor),
                                  void* context, weir_registration** registration);
/* Memory that may hold anything. What its aligned words seem to point to stays alive and in place,
 * as under WEIR_HEAP_CONSERVATIVE_STACKS. */
weir_status weir_add_ambiguous_roots(weir_heap* heap, const char* name, const void* begin,
                                     uint64_t size_bytes, weir_registration** registration);
void weir_registration_free(weir_registration* registration);

/* One root in Weir's memory, for a reference that native code keeps. Many of these cost a
 * collection less than as many registrations. Free it before its heap. */
typedef struct weir_root weir_root;
weir_status weir_root_new(weir_heap* heap, weir_value value, weir_root** root);
/* Where its value is, for as long as it lives. */
weir_value* weir_root_cell(const weir_root* root);
void weir_root_free(weir_root* root);

#ifdef __cplusplus
}
#endif

#endif /* WEIR_C_ROOTS_H_ */
