/* Your own code's frames and stack maps. Offsets are from its start, and ascend. */
#ifndef WEIR_C_CODE_H_
#define WEIR_C_CODE_H_

#include "weir/c/fragments.h"
#include "weir/c/layouts.h"

#ifdef __cplusplus
extern "C" {
#endif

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
  /* NULL, or an element for every range. One that is not NULL takes the place of the range's
   * `frame`, whose size must be 0, and gives the range unwind data. */
  const weir_frame_layout* const* layouts;
  /* For weir_register_code, with no placements: your own .eh_frame section, ended by four bytes of
   * 0, which unwinders get in place of the layouts. It must outlive the registration. */
  const void* eh_frame;
  size_t eh_frame_bytes;
} weir_code;
#define WEIR_CODE_INIT {.struct_size = sizeof(weir_code)}

/* For code that runs where it is. It can have no patch sites, and no fragments that call a code
 * space's thunks. */
weir_status weir_register_code(weir_heap* heap, const weir_code* code,
                               weir_registration** registration);

#ifdef __cplusplus
}
#endif

#endif /* WEIR_C_CODE_H_ */
