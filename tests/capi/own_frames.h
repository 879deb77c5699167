/* What a back end of its own would emit: one function, written by hand in three frames, none of
 * which is Weir's. Include it once in a program.
 *
 *   uint64_t f(weir_thread*, weir_ref kept, const plain_call* call) {
 *     try { result = call->target(call->arguments...); } catch (word) { result = word + 1000; }
 *     return result + 2 * kept->number;    // once from a register, and once from the stack
 *   }
 *
 * The number is at offset 16.
 */
#ifndef WEIR_TESTS_CAPI_OWN_FRAMES_H_
#define WEIR_TESTS_CAPI_OWN_FRAMES_H_

#include <weir/weir.h>

typedef struct plain_call {
  uint64_t target;
  uint64_t arguments[4];
  uint64_t alloca_bytes; /* by which the third frame moves its sp; a multiple of 16 */
} plain_call;

/* The assembler fills this in. `ready` is the end of the prologue, with `kept` in both places. */
typedef struct code_offsets {
  uint32_t ready, returned, pad, end;
  uint32_t rows[];
} code_offsets;

/* The code is data, to be copied. `row` notes that the instruction before it changed the frame. */
__asm__(
    ".pushsection .rodata.own_frames, \"a\"\n"
    ".macro begin name\n"
    "  .subsection 1; .balign 4; .globl \\name\\()_offsets; \\name\\()_offsets:\n"
    "  .long 2f - 1f, 3f - 1f, 4f - 1f, 5f - 1f\n"
    "  .subsection 0; .balign 4; .globl \\name\\()_code; \\name\\()_code: 1:\n"
    ".endm\n"
    ".macro row\n"
    "  9: .subsection 1; .long 9b - 1b; .subsection 0\n"
    ".endm\n"
#if defined(__x86_64__)
    ".macro body slot\n"
    "  mov %rsi, %rbx; mov %rsi, \\slot\n"
    "2:mov %rdx, %rax\n"
    "  mov 8(%rax), %rdi; mov 16(%rax), %rsi; mov 24(%rax), %rdx; mov 32(%rax), %rcx\n"
    "  call *(%rax)\n"
    "3:add 16(%rbx), %rax; mov \\slot, %rcx; add 16(%rcx), %rax\n"
    ".endm\n"
    ".macro return_and_pad\n"
    "  row; ret; row\n"
    "4:add $1000, %rax; jmp 3b\n"
    "5:\n"
    ".endm\n"

    "begin like_cranelift\n"
    "  push %rbp; row; mov %rsp, %rbp; row; sub $32, %rsp; mov %rbx, 16(%rsp); row\n"
    "  body (%rsp)\n"
    "  mov 16(%rsp), %rbx; leave; return_and_pad\n"

    "begin upside_down\n"
    "  sub $24, %rsp; row; mov %rbx, (%rsp); row\n"
    "  body 16(%rsp)\n"
    "  mov (%rsp), %rbx; add $24, %rsp; return_and_pad\n"

    "begin moving_sp\n"
    "  push %rbp; row; mov %rsp, %rbp; row; push %rbx; row; push %rax; sub 40(%rdx), %rsp\n"
    "  body -16(%rbp)\n"
    "  mov -8(%rbp), %rbx; leave; return_and_pad\n"
#else
    ".macro body base, offset\n"
    "  mov x19, x1; str x1, [\\base, \\offset]\n"
    "2:mov x9, x2\n"
    "  ldp x0, x1, [x9, 8]; ldp x2, x3, [x9, 24]; ldr x9, [x9]\n"
    "  blr x9\n"
    "3:ldr x9, [x19, 16]; add x0, x0, x9\n"
    "  ldr x9, [\\base, \\offset]; ldr x9, [x9, 16]; add x0, x0, x9\n"
    ".endm\n"
    ".macro return_and_pad\n"
    "  row; ret; row\n"
    "4:add x0, x0, 1000; b 3b\n"
    "5:\n"
    ".endm\n"

    "begin like_cranelift\n"
    "  stp x29, x30, [sp, -16]!; row; mov x29, sp; row; str x19, [sp, -16]!; row; sub sp, sp, 16\n"
    "  body sp, 0\n"
    "  add sp, sp, 16; ldr x19, [sp], 16; row; ldp x29, x30, [sp], 16; return_and_pad\n"

    "begin upside_down\n"
    "  stp x30, x19, [sp, -48]!; row; str d8, [sp, 16]; row; fmov d8, xzr\n"
    "  body sp, 32\n"
    "  ldr d8, [sp, 16]; ldp x30, x19, [sp], 48; return_and_pad\n"

    "begin moving_sp\n"
    "  stp x29, x30, [sp, -16]!; row; mov x29, sp; row; str x19, [sp, -16]!; row\n"
    "  ldr x9, [x2, 40]; sub sp, sp, x9\n"
    "  body x29, -8\n"
    "  ldr x19, [x29, -16]; row; mov sp, x29; ldp x29, x30, [sp], 16; return_and_pad\n"
#endif
    ".popsection\n");

#ifdef __cplusplus
extern "C" {
#endif
extern const uint8_t like_cranelift_code[], upside_down_code[], moving_sp_code[];
extern const code_offsets like_cranelift_offsets, upside_down_offsets, moving_sp_offsets;
#ifdef __cplusplus
}
#endif

/* The state at each row. The last, that of the pad, is also the state at the call. */
#if defined(__x86_64__)
enum { SP = 4, FP = 5, KEPT_REGISTER = 3, ABOVE_SAVED = 16, BELOW_FP = -16 };
static const weir_saved_register like_cranelift_saved[] = {{FP, -16}, {KEPT_REGISTER, -32}};
static const weir_frame_state like_cranelift_states[] = {{SP, 16, -8, 1, like_cranelift_saved},
                                                         {FP, 16, -8, 1, like_cranelift_saved},
                                                         {FP, 16, -8, 2, like_cranelift_saved},
                                                         {SP, 8, -8},
                                                         {FP, 16, -8, 2, like_cranelift_saved}};
static const weir_saved_register upside_down_saved[] = {{KEPT_REGISTER, -32}};
static const weir_frame_state upside_down_states[] = {{SP, 32, -8},
                                                      {SP, 32, -8, 1, upside_down_saved},
                                                      {SP, 8, -8},
                                                      {SP, 32, -8, 1, upside_down_saved}};
static const weir_saved_register moving_sp_saved[] = {{FP, -16}, {KEPT_REGISTER, -24}};
static const weir_frame_state moving_sp_states[] = {{SP, 16, -8, 1, moving_sp_saved},
                                                    {FP, 16, -8, 1, moving_sp_saved},
                                                    {FP, 16, -8, 2, moving_sp_saved},
                                                    {SP, 8, -8},
                                                    {FP, 16, -8, 2, moving_sp_saved}};
#else
enum { SP = 31, FP = 29, KEPT_REGISTER = 19, ABOVE_SAVED = 32, BELOW_FP = -8 };
static const weir_saved_register like_cranelift_saved[] = {{FP, -16}, {KEPT_REGISTER, -32}};
static const weir_frame_state like_cranelift_states[] = {{SP, 16, -8, 1, like_cranelift_saved},
                                                         {FP, 16, -8, 1, like_cranelift_saved},
                                                         {FP, 16, -8, 2, like_cranelift_saved},
                                                         {FP, 16, -8, 1, like_cranelift_saved},
                                                         {SP, 0, 0},
                                                         {FP, 16, -8, 2, like_cranelift_saved}};
static const weir_saved_register upside_down_saved[] = {{KEPT_REGISTER, -40},
                                                        {WEIR_VECTOR + 8, -32}};
static const weir_frame_state upside_down_states[] = {{SP, 48, -48, 1, upside_down_saved},
                                                      {SP, 48, -48, 2, upside_down_saved},
                                                      {SP, 0, 0},
                                                      {SP, 48, -48, 2, upside_down_saved}};
#define moving_sp_states like_cranelift_states
#endif

typedef struct own_frame {
  const char* name;
  const uint8_t* code;
  const code_offsets* offsets;
  const weir_frame_state* states;
  size_t state_count;
  uint32_t locals_register;
  int32_t slot_offset;
} own_frame;

#define OWN_FRAME(name, ...)                        \
  {#name,                                           \
   name##_code,                                     \
   &name##_offsets,                                 \
   name##_states,                                   \
   sizeof name##_states / sizeof(weir_frame_state), \
   __VA_ARGS__}
enum { OWN_FRAME_COUNT = 3, MAX_ROWS = 6 };
static const own_frame own_frames[OWN_FRAME_COUNT] = {OWN_FRAME(like_cranelift, 0, 0),
                                                      OWN_FRAME(upside_down, SP, ABOVE_SAVED),
                                                      OWN_FRAME(moving_sp, FP, BELOW_FP)};

/* All that Weir is told of one. It points into itself. */
typedef struct own_description {
  weir_unwind_row rows[MAX_ROWS];
  weir_frame_layout layout;
  const weir_frame_layout* layouts[1];
  weir_code_range range;
  weir_live live[2];
  weir_stack_map map;
  uint32_t landing_offset;
  weir_code code;
} own_description;

static inline void describe_own_frame(const own_frame* frame, const weir_config* config,
                                      own_description* d) {
  const code_offsets* offsets = frame->offsets;
  for (size_t i = 0; i < frame->state_count; i++) {
    d->rows[i].offset = offsets->rows[i];
    d->rows[i].state = frame->states[i];
  }
  const weir_frame_layout layout = {.struct_size = sizeof layout,
                                    .at_calls = frame->states[frame->state_count - 1],
                                    .rows = d->rows,
                                    .row_count = frame->state_count,
                                    .locals_register = frame->locals_register};
  const weir_code_range range = {frame->name, 0, offsets->end};
  const weir_live in_register = {WEIR_LIVE_REF, {KEPT_REGISTER}};
  const weir_live in_slot = {WEIR_LIVE_REF, {WEIR_ON_STACK, frame->slot_offset}};
  const weir_stack_map map = {offsets->returned, 2, d->live};
  const weir_code code = {.struct_size = sizeof code,
                          .start = frame->code,
                          .size_bytes = offsets->end,
                          .fingerprint = weir_config_fingerprint(config),
                          .ranges = &d->range,
                          .range_count = 1,
                          .stack_maps = &d->map,
                          .stack_map_count = 1,
                          .landing_offsets = &d->landing_offset,
                          .layouts = d->layouts};
  d->layout = layout;
  d->layouts[0] = &d->layout;
  d->range = range;
  d->live[0] = in_register;
  d->live[1] = in_slot;
  d->map = map;
  d->landing_offset = offsets->pad;
  d->code = code;
}

#endif /* WEIR_TESTS_CAPI_OWN_FRAMES_H_ */
