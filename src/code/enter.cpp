// The entry trampoline. It is assembly so that its return address has a name, weir_enter_return.
//
// On x86-64 its unwind rows start one byte early, like those of emitted code: see
// jit/code/unwind_rows.h. So its push and pop have an idle prefix, with the row after that.
#include "weir/detail/enter.h"

#if defined(__x86_64__)
asm(R"(
  .pushsection .text
  .p2align 4
  .globl weir_enter, weir_enter_return
  .hidden weir_enter_return
  .type weir_enter, @function
  .cfi_startproc
  .fill 16, 1, 0xcc
weir_enter:
  endbr64
  .byte 0x40
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  push %rbp
  mov %rsp, %rbp
  mov %rsp, (%rdx)
  mov %rdi, %rax
  mov 40(%rsi), %r9
  mov 32(%rsi), %r8
  mov 24(%rsi), %rcx
  mov 16(%rsi), %rdx
  mov (%rsi), %rdi
  mov 8(%rsi), %rsi
  notrack call *%rax
weir_enter_return:
  .byte 0x40
  .cfi_def_cfa_offset 8
  .cfi_restore %rbp
  pop %rbp
  ret
  .cfi_endproc
  .size weir_enter, . - weir_enter
  .popsection
)");
#elif defined(__aarch64__)
asm(R"(
  .pushsection .text
  .p2align 4
  .globl weir_enter, weir_enter_return
  .hidden weir_enter_return
  .type weir_enter, %function
weir_enter:
  .cfi_startproc
  hint 34  // bti c
  stp x29, x30, [sp, -16]!
  .cfi_def_cfa_offset 16
  .cfi_offset x29, -16
  .cfi_offset x30, -8
  mov x29, sp
  str x29, [x2]
  mov x16, x0
  ldp x4, x5, [x1, 32]
  ldp x2, x3, [x1, 16]
  ldp x0, x1, [x1]
  blr x16
weir_enter_return:
  ldp x29, x30, [sp], 16
  .cfi_def_cfa_offset 0
  .cfi_restore x29
  .cfi_restore x30
  ret
  .cfi_endproc
  .size weir_enter, . - weir_enter
  .popsection
)");
#else
#error "Weir runs on x86-64 and AArch64"
#endif
