// The entry trampolines. They are assembly so that their return addresses have names.
//
// On x86-64 their unwind rows start one byte early, like those of emitted code: see
// jit/code/unwind_rows.h. So a push or pop has an idle prefix, with the row after that.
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

  .p2align 4
  .globl weir_enter_wide, weir_enter_wide_return
  .hidden weir_enter_wide_return
  .type weir_enter_wide, @function
  .cfi_startproc
  .fill 16, 1, 0xcc
weir_enter_wide:
  endbr64
  .byte 0x40
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  push %rbp
  .byte 0x48, 0x89  # mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  .byte 0xe5
  jrcxz 2f
1:
  pushq 120(%rsi,%rcx)
  sub $8, %rcx
  jnz 1b
2:
  mov %rsp, (%rdx)
  mov %rdi, %rax
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  movq 64 + 8 * \n(%rsi), %xmm\n
  .endr
  mov 40(%rsi), %r9
  mov 32(%rsi), %r8
  mov 24(%rsi), %rcx
  mov 16(%rsi), %rdx
  mov (%rsi), %rdi
  mov 8(%rsi), %rsi
  notrack call *%rax
weir_enter_wide_return:
  mov %rbp, %rsp
  .byte 0x40
  .cfi_def_cfa %rsp, 8
  .cfi_restore %rbp
  pop %rbp
  ret
  .cfi_endproc
  .size weir_enter_wide, . - weir_enter_wide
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

  .p2align 4
  .globl weir_enter_wide, weir_enter_wide_return
  .hidden weir_enter_wide_return
  .type weir_enter_wide, %function
weir_enter_wide:
  .cfi_startproc
  hint 34  // bti c
  stp x29, x30, [sp, -16]!
  .cfi_def_cfa_offset 16
  .cfi_offset x29, -16
  .cfi_offset x30, -8
  mov x29, sp
  .cfi_def_cfa_register x29
  cbz x3, 2f
1:
  add x4, x1, x3
  ldp x4, x5, [x4, 112]
  stp x4, x5, [sp, -16]!
  subs x3, x3, 16
  b.ne 1b
2:
  mov x4, sp
  str x4, [x2]
  mov x16, x0
  ldp d6, d7, [x1, 112]
  ldp d4, d5, [x1, 96]
  ldp d2, d3, [x1, 80]
  ldp d0, d1, [x1, 64]
  ldp x6, x7, [x1, 48]
  ldp x4, x5, [x1, 32]
  ldp x2, x3, [x1, 16]
  ldp x0, x1, [x1]
  blr x16
weir_enter_wide_return:
  fmov x1, d0  // a WideResult comes back in x0 and x1
  mov sp, x29
  ldp x29, x30, [sp], 16
  .cfi_def_cfa sp, 0
  .cfi_restore x29
  .cfi_restore x30
  ret
  .cfi_endproc
  .size weir_enter_wide, . - weir_enter_wide
  .popsection
)");
#else
#error "Weir runs on x86-64 and AArch64"
#endif
