/* Heap dumps. */
#ifndef WEIR_C_DUMP_H_
#define WEIR_C_DUMP_H_

#include "weir/c/base.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Dumps. `format` is "rawheap1", "rawheap2" or "heapsnapshot". A safepoint. */

weir_status weir_dump(weir_thread* thread, const char* file, const char* format);

#ifdef __cplusplus
}
#endif

#endif /* WEIR_C_DUMP_H_ */
