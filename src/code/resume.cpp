// An unwinder cannot get past the trampoline of a redirected frame, whose code may be gone. So the
// trampoline catches every exception, takes the frame off, and raises it again from the caller.
//
// As in enter.cpp, unwind rows on x86-64 start one byte early.
#include "src/code/resume.h"

#include <algorithm>

// It is there if the embedder is built with AddressSanitizer, whether or not Weir is.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" [[gnu::weak]] void __asan_handle_no_return();

#if defined(__x86_64__)
asm(R"(
  .pushsection .text
  .macro weir_for_each_register move
  \move rax, 0; \move rcx, 1; \move rdx, 2; \move rbx, 3; \move rbp, 5; \move rsi, 6
  .irp n, 8, 9, 10, 11, 12, 13, 14, 15
  \move r\n, \n
  .endr
  .endm
  .macro weir_save name, n
  mov %\name, 8 * \n(%rsp)
  .endm
  .macro weir_load name, n
  mov 8 * \n(%rdi), %\name
  .endm

  # Fills a RedirectedCall, and leaves its address in rbx.
  .macro weir_save_state
  lea -1024(%rsp), %rsp
  weir_for_each_register weir_save
  weir_save rdi, 7
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
  movq %xmm\n, 256 + 8 * \n(%rsp)
  .endr
  lea 1024(%rsp), %rbx
  mov %rbx, 512(%rsp)
  mov %rsp, %rbx
  and $-16, %rsp
  .endm

  .p2align 4
  .irp name, weir_redirected, weir_handler_return, weir_callee_threw, weir_handler_threw, weir_resume
  .globl \name
  .hidden \name
  .endr
  .type weir_redirected, @function
  .cfi_startproc
  .cfi_personality 0x1b, weir_catch_at_redirect
  .cfi_undefined %rip
  int3
weir_redirected:
  endbr64
  weir_save_state
  mov %rbx, %rdi
  call weir_run_handler
weir_handler_return:
  mov %rbx, %rdi
  jmp weir_resume
weir_callee_threw:
  endbr64
  weir_save_state
weir_handler_threw:
  endbr64
  mov %rbx, %rdi
  mov %rax, %rsi
  call weir_pass_exception
  mov %rbx, %rdi
  # The last two words wait in the new red zone, where a signal leaves them alone.
weir_resume:
  mov 512(%rdi), %rax
  mov 520(%rdi), %rcx
  mov %rcx, -8(%rax)
  mov 56(%rdi), %rcx
  mov %rcx, -16(%rax)
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
  movq 256 + 8 * \n(%rdi), %xmm\n
  .endr
  weir_for_each_register weir_load
  mov 512(%rdi), %rsp
  mov -16(%rsp), %rdi
  notrack jmp *-8(%rsp)
  .cfi_endproc
  .size weir_redirected, . - weir_redirected

  .macro weir_push name
  .byte 0x40
  .cfi_adjust_cfa_offset 8
  .cfi_rel_offset %\name, 0
  push %\name
  .endm
  .macro weir_pop name
  .byte 0x40
  .cfi_adjust_cfa_offset -8
  .cfi_restore %\name
  pop %\name
  .endm

  .p2align 4
  .globl weir_swap_stacks
  .hidden weir_swap_stacks
  .type weir_swap_stacks, @function
  .cfi_startproc
  .fill 16, 1, 0xcc
weir_swap_stacks:
  .irp name, rbp, r15, r14, r13, r12, rbx
  weir_push \name
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp name, rbx, r12, r13, r14, r15, rbp
  weir_pop \name
  .endr
  mov %rdx, %rax
  # A `ret` would be mispredicted. For unwinders, the return address stays in the red zone.
  .byte 0x40
  .cfi_adjust_cfa_offset -8
  pop %rcx
  notrack jmp *%rcx
  .cfi_endproc
  .size weir_swap_stacks, . - weir_swap_stacks

  .globl weir_start_stack
  .hidden weir_start_stack
  .type weir_start_stack, @function
  .cfi_startproc
  .cfi_undefined %rip
  int3
weir_start_stack:
  mov %r12, %rdi
  mov %rax, %rsi
  notrack call *%rbx
  ud2
  .cfi_endproc
  .size weir_start_stack, . - weir_start_stack
  .popsection
)");
#elif defined(__aarch64__)
asm(R"(
  .pushsection .text
  // All but x17, which holds the address of the MachineState.
  .macro weir_move_state one, base
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30
  \one x\n, [\base, 8 * \n]
  .endr
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
  \one d\n, [\base, 256 + 8 * \n]
  .endr
  .endm

  // Fills a RedirectedCall at sp.
  .macro weir_save_state
  mov x16, sp
  sub sp, sp, 1024
  weir_move_state str, sp
  str x16, [sp, 512]
  .endm

  .p2align 4
  .irp name, weir_redirected, weir_handler_return, weir_callee_threw, weir_handler_threw, weir_resume
  .globl \name
  .hidden \name
  .endr
  .type weir_redirected, %function
  .cfi_startproc
  .cfi_personality 0x1b, weir_catch_at_redirect
  .cfi_undefined x30
  brk 0
weir_redirected:
  weir_save_state
  mov x0, sp
  bl weir_run_handler
weir_handler_return:
  mov x0, sp
  b weir_resume
weir_callee_threw:
  hint 36  // bti j
  weir_save_state
weir_handler_threw:
  hint 36
  mov x1, x0
  mov x0, sp
  bl weir_pass_exception
  mov x0, sp
weir_resume:
  mov x17, x0
  weir_move_state ldr, x17
  ldr x16, [x17, 512]
  ldr x17, [x17, 520]
  mov sp, x16
  ret x17
  .cfi_endproc
  .size weir_redirected, . - weir_redirected

  .macro weir_move_kept pair
  \pair x19, x20, [sp, 0]
  \pair x21, x22, [sp, 16]
  \pair x23, x24, [sp, 32]
  \pair x25, x26, [sp, 48]
  \pair x27, x28, [sp, 64]
  \pair d8, d9, [sp, 80]
  \pair d10, d11, [sp, 96]
  \pair d12, d13, [sp, 112]
  \pair d14, d15, [sp, 128]
  \pair x29, x30, [sp, 144]
  .endm

  .p2align 4
  .globl weir_swap_stacks
  .hidden weir_swap_stacks
  .type weir_swap_stacks, %function
weir_swap_stacks:
  .cfi_startproc
  sub sp, sp, 160
  .cfi_def_cfa_offset 160
  weir_move_kept stp
  .irp n, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28
  .cfi_offset x\n, 8 * (\n - 19) - 160
  .endr
  .cfi_offset x29, -16
  .cfi_offset x30, -8
  mov x3, sp
  str x3, [x0]
  mov sp, x1
  weir_move_kept ldp
  .irp n, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30
  .cfi_restore x\n
  .endr
  add sp, sp, 160
  .cfi_def_cfa_offset 0
  mov x0, x2
  ret
  .cfi_endproc
  .size weir_swap_stacks, . - weir_swap_stacks

  .globl weir_start_stack
  .hidden weir_start_stack
  .type weir_start_stack, %function
  .cfi_startproc
  .cfi_undefined x30
  brk 0
weir_start_stack:
  mov x1, x0
  mov x0, x20
  blr x19
  brk 0
  .cfi_endproc
  .size weir_start_stack, . - weir_start_stack
  .popsection
)");
#else
#error "Weir runs on x86-64 and AArch64"
#endif

namespace weir::detail {

extern "C" {
[[gnu::visibility("hidden")]] extern const char weir_handler_return[];
[[gnu::visibility("hidden")]] extern const char weir_callee_threw[];
[[gnu::visibility("hidden")]] extern const char weir_handler_threw[];
[[gnu::visibility("hidden")]] extern const char weir_start_stack[];
[[noreturn, gnu::visibility("hidden")]] void weir_resume(const MachineState& state);

// The trampoline's personality routine.
[[gnu::used, gnu::visibility("hidden")]] _Unwind_Reason_Code weir_catch_at_redirect(
    int /*version*/, _Unwind_Action actions, _Unwind_Exception_Class /*kind*/,
    _Unwind_Exception* exception, _Unwind_Context* context) {
  if ((actions & _UA_SEARCH_PHASE) != 0) return _URC_HANDLER_FOUND;
  const bool is_in_handler = Address(_Unwind_GetIP(context)) == Address::of(weir_handler_return);
  _Unwind_SetGR(context, __builtin_eh_return_data_regno(0), Address::of(exception).bits());
  _Unwind_SetIP(context,
                Address::of(is_in_handler ? weir_handler_threw : weir_callee_threw).bits());
  return _URC_INSTALL_CONTEXT;
}
}

MachineState MachineState::at(const FramePlace& place, Address pc) {
  MachineState state{.general = {}, .vectors = {}, .sp = place.sp, .pc = pc};
  const auto read = [](const std::uint64_t* word) { return *word; };
  std::ranges::transform(place.registers, state.general.begin(), read);
  std::ranges::transform(place.kept_vectors, state.vectors.begin() + kFirstKeptVector, read);
  return state;
}

void MachineState::divert(Address function, std::uint64_t argument) {
  if constexpr (kHostIsa == Isa::kX64) {
    sp = sp - 8;
    *sp.as<Address>() = pc;
    general[7] = argument;  // rdi
  } else {
    general[kHostTraits.link.id()] = pc.bits();
    general[0] = argument;
  }
  pc = function;
}

void resume(const MachineState& state) {
  if (__asan_handle_no_return != nullptr) __asan_handle_no_return();
  weir_resume(state);
}

// The words are those that weir_swap_stacks saves. It returns with sp aligned for a call.
Address prepare_stack(Address top, void (*start)(void*, std::uint64_t), void* context) {
  constexpr std::size_t kSavedWords = kHostIsa == Isa::kX64 ? 7 : 20;
  const Address sp = Address(top.bits() & ~std::uint64_t{15}) - 16 - 8 * kSavedWords;
  auto& words = *new (sp.as<void>()) std::array<Address, kSavedWords>{};
  words[0] = Address::of(start);
  words[1] = Address::of(context);
  words.back() = Address::of(weir_start_stack);
  return sp;
}

}  // namespace weir::detail
