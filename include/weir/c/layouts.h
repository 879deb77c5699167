/* For a back end of your own, such as Cranelift: frames of any layout, and calls that may collect.
 */
#ifndef WEIR_C_LAYOUTS_H_
#define WEIR_C_LAYOUTS_H_

#include "weir/c/recipes.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Calls `callee(thread, ...)`, which may collect, park, walk the stack, land, throw or switch
 * stacks. Your code calls this as it would any C function, and needs a weir_stack_map for the
 * return address, in which only callee-saved registers and stack words may be live.
 *
 * The callee is a C function, a stub, or an entry of the config. Declare this with the callee's own
 * parameters and result: up to four words after `thread` and eight floats or doubles go on to it,
 * and the registers of its result come back. It is not to be called from C. */
uint64_t weir_call_runtime(weir_function callee, weir_thread* thread, uint64_t first,
                           uint64_t second, uint64_t third, uint64_t fourth);

enum { WEIR_VECTOR = 64 };
typedef struct weir_saved_register {
  uint32_t reg;   /* a hardware number; plus WEIR_VECTOR for the low 8 bytes of a vector register */
  int32_t offset; /* from the CFA, so negative */
} weir_saved_register;

/* Where a function keeps its caller's state. The CFA is the caller's sp before the call. */
typedef struct weir_frame_state {
  uint32_t cfa_register; /* the CFA is this register plus the offset */
  int32_t cfa_offset;
  int32_t return_address_offset; /* from the CFA; 0 while it is only in x30 */
  uint32_t saved_count;
  const weir_saved_register* saved; /* each callee-saved register that the function changes */
} weir_frame_state;

/* The state before the instruction at `offset` in its range, and up to the next row. */
typedef struct weir_unwind_row {
  uint32_t offset;
  weir_frame_state state;
} weir_unwind_row;

typedef struct weir_frame_layout {
  size_t struct_size;
  /* At each place that has a stack map. If that varies, divide the function into ranges. */
  weir_frame_state at_calls;
  /* For unwinders, ascending. Before the first, the state is that at a function's entry. With none,
   * `at_calls` is taken to hold throughout, which serves exceptions but not a sampling profiler. */
  const weir_unwind_row* rows;
  size_t row_count;
  /* What WEIR_ON_STACK offsets count from: sp, which 0 means too, or a callee-saved register such
   * as the frame pointer. From that they may be negative, and sp may move. */
  uint64_t locals_register;
} weir_frame_layout;
#define WEIR_FRAME_LAYOUT_INIT {.struct_size = sizeof(weir_frame_layout)}

#ifdef __cplusplus
}
#endif

#endif /* WEIR_C_LAYOUTS_H_ */
