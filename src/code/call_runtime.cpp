// weir_call_runtime: an exit record for code that can only make plain C calls, such as LLVM's. Its
// frame is laid out as a thunk's (see SiteArea), from sp upward:
//
//   kept vectors | FrameRecord | general registers | ExitTail | gap | the caller's frame
//
// Only the callee-saved registers are filled in. As in enter.cpp, unwind rows on x86-64 start one
// byte early.
#include <unwind.h>

#include <cstddef>

#include "src/code/frame_steps.h"
#include "weir/detail/thread_block.h"

#if defined(__x86_64__)
asm(R"(
  .pushsection .text
  .macro weir_for_each_kept each
  \each rbx, 3; \each rbp, 5; \each r12, 12; \each r13, 13; \each r14, 14; \each r15, 15
  .endm
  .macro weir_record name, n
  mov %\name, 24 + 8 * \n(%rsp)
  .cfi_rel_offset %\name, 24 + 8 * \n
  .endm
  .macro weir_reload name, n
  mov 24 + 8 * \n(%rsp), %\name
  .cfi_restore %\name
  .endm

  .p2align 4
  .globl weir_call_runtime
  .type weir_call_runtime, @function
  .cfi_startproc
  .cfi_personality 0x1b, weir_unlink_plain_call
  .fill 16, 1, 0xcc
weir_call_runtime:
  endbr64
  .byte 0x48, 0x81, 0xec, 200, 0, 0  # sub $200, %rsp
  .cfi_def_cfa_offset 208
  .byte 0
  weir_for_each_kept weir_record

  # tail = {fp, return address, thread}; record = {thread.frame_link, return address, caller's sp}
  mov 200(%rsp), %rax
  mov %rbp, 152(%rsp)
  mov %rax, 160(%rsp)
  .cfi_rel_offset %rip, 160
  mov %rsi, 184(%rsp)
  lea 152(%rsp), %rbp
  mov %rax, 8(%rsp)
  lea 208(%rsp), %rax
  mov %rax, 16(%rsp)
  mov 64(%rsi), %rax
  mov %rax, (%rsp)
  mov %rsp, 64(%rsi)

  # callee(thread, ...). For a variadic one, al bounds the vector arguments.
  mov %rdi, %r11
  mov %rsi, %rdi
  mov %rdx, %rsi
  mov %rcx, %rdx
  mov %r8, %rcx
  mov %r9, %r8
  mov $8, %eax
  notrack call *%r11

  # tail.thread.frame_link = record.previous
  mov 184(%rsp), %rsi
  mov (%rsp), %rdi
  mov %rdi, 64(%rsi)
  weir_for_each_kept weir_reload
  mov 160(%rsp), %rsi
  cmp 200(%rsp), %rsi
  jne 1f
  .byte 0x48, 0x81, 0xc4, 200, 0, 0  # add $200, %rsp
  .cfi_def_cfa_offset 8
  .cfi_offset %rip, -8  # LLVM 14's libunwind would loop after a .cfi_restore of it
  .byte 0, 0xf3
  .cfi_undefined %rip
  .byte 0xc3  # rep ret

  # The caller has been redirected. Its handler expects the result at sp, as from a thunk.
1:
  mov %rax, 168(%rsp)
  add $168, %rsp
  notrack jmp *%rsi
  .cfi_endproc
  .size weir_call_runtime, . - weir_call_runtime
  .popsection
)");
#elif defined(__aarch64__)
asm(R"(
  .pushsection .text
  .macro weir_move_recorded pair
  \pair d8, d9, [sp, 0]
  \pair d10, d11, [sp, 16]
  \pair d12, d13, [sp, 32]
  \pair d14, d15, [sp, 48]
  \pair x19, x20, [sp, 88 + 8 * 19]
  \pair x21, x22, [sp, 88 + 8 * 21]
  \pair x23, x24, [sp, 88 + 8 * 23]
  \pair x25, x26, [sp, 88 + 8 * 25]
  \pair x27, x28, [sp, 88 + 8 * 27]
  \pair x29, x30, [sp, 88 + 8 * 29]
  .endm

  .p2align 4
  .globl weir_call_runtime
  .type weir_call_runtime, %function
weir_call_runtime:
  .cfi_startproc
  .cfi_personality 0x1b, weir_unlink_plain_call
  hint 34  // bti c
  sub sp, sp, 400
  .cfi_def_cfa_offset 400
  weir_move_recorded stp

  // tail = {fp, return address, thread}; record = {thread.frame_link, return address, caller's sp}
  stp x29, x30, [sp, 336]
  .irp n, 8, 9, 10, 11, 12, 13, 14, 15
  .cfi_rel_offset d\n, 8 * (\n - 8)
  .endr
  .irp n, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29
  .cfi_rel_offset x\n, 88 + 8 * \n
  .endr
  .cfi_rel_offset x30, 344
  str x1, [sp, 368]
  add x29, sp, 336
  add x9, sp, 400
  stp x30, x9, [sp, 72]
  ldr x9, [x1, 64]
  str x9, [sp, 64]
  add x9, sp, 64
  str x9, [x1, 64]

  // callee(thread, ...)
  mov x16, x0
  mov x0, x1
  mov x1, x2
  mov x2, x3
  mov x3, x4
  mov x4, x5
  blr x16

  // tail.thread.frame_link = record.previous
  ldr x9, [sp, 368]
  ldr x10, [sp, 64]
  str x10, [x9, 64]
  weir_move_recorded ldp
  .irp n, 8, 9, 10, 11, 12, 13, 14, 15
  .cfi_restore d\n
  .endr
  .irp n, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30
  .cfi_restore x\n
  .endr
  ldr x9, [sp, 344]
  cmp x9, x30
  b.ne 1f
  add sp, sp, 400
  .cfi_def_cfa_offset 0
  ret

  // The caller has been redirected. Its handler expects the result at sp, as from a thunk.
1:
  .cfi_undefined x30
  str x0, [sp, 352]
  add sp, sp, 352
  ret x9
  .cfi_endproc
  .size weir_call_runtime, . - weir_call_runtime
  .popsection
)");
#else
#error "Weir runs on x86-64 and AArch64"
#endif

namespace weir::detail {

static_assert(offsetof(ThreadBlock, frame_link) == 64 && sizeof(FrameRecord) == 24 &&
                  offsetof(ExitTail, result) == 16 && offsetof(ExitTail, thread) == 32 &&
                  kPlainCallGapBytes == (kHostIsa == Isa::kX64 ? 208 - 168 : 400 - 352),
              "the assembly has these offsets");

// The trampoline's personality routine. During the call, its frame pointer points to the tail.
extern "C" [[gnu::used, gnu::visibility("hidden")]] _Unwind_Reason_Code weir_unlink_plain_call(
    int /*version*/, _Unwind_Action actions, _Unwind_Exception_Class /*kind*/,
    _Unwind_Exception* /*exception*/, _Unwind_Context* context) {
  if ((actions & _UA_CLEANUP_PHASE) != 0) {
    const auto fp = static_cast<int>(kHostTraits.dwarf.of_general(kHostTraits.fp));
    const ExitTail& tail = *Address(_Unwind_GetGR(context, fp)).as<ExitTail>();
    FrameRecord*& newest = tail.thread.address().as<ThreadBlock>()->frame_link;
    newest = newest->previous;
  }
  return _URC_CONTINUE_UNWIND;
}

}  // namespace weir::detail
