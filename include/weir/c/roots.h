/* Roots: slots outside the heap, read and written with no barrier. */
#ifndef WEIR_C_ROOTS_H_
#define WEIR_C_ROOTS_H_

#include "weir/c/base.h"

#ifdef __cplusplus
extern "C" {
#endif

weir_status weir_add_roots(weir_heap* heap, const char* name, weir_slot first, uint64_t count,
                           weir_registration** registration);
/* Memory that may hold anything. What its aligned words seem to point to stays alive and in place,
 * as under WEIR_HEAP_CONSERVATIVE_STACKS. */
weir_status weir_add_ambiguous_roots(weir_heap* heap, const char* name, const void* begin,
                                     uint64_t size_bytes, weir_registration** registration);
void weir_registration_free(weir_registration* registration);

#ifdef __cplusplus
}
#endif

#endif /* WEIR_C_ROOTS_H_ */
