// Going on somewhere else than at the end of a call: in a landing pad, past a redirected frame, or
// on another stack.
#pragma once

#include <unwind.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include "weir/detail/frame_place.h"

namespace weir::detail {

// Registers by number. Of each vector register it has the low 8 bytes.
struct MachineState {
  std::array<std::uint64_t, 32> general;
  std::array<std::uint64_t, 32> vectors;
  Address sp;
  Address pc;

  // That of a frame, as its call would leave it.
  static MachineState at(const FramePlace& place, Address pc);
  // Makes it call `function(argument)`, which would return to `pc`.
  void divert(Address function, std::uint64_t argument);
};
static_assert(offsetof(MachineState, vectors) == 256 && offsetof(MachineState, sp) == 512 &&
                  offsetof(MachineState, pc) == 520,
              "the assembly has these offsets");

// The number of the first result register of either kind, on both ISAs.
inline constexpr std::size_t kResultRegister = 0;

// Leaves every newer frame. On AArch64, x16 and x17 are not loaded.
[[noreturn]] void resume(const MachineState& state);

// What the trampoline at redirected_pc() keeps on the stack, with the state in which it was
// reached.
struct RedirectedCall {
  MachineState state;
  std::array<std::uint64_t, kKeptVectorCount + 3 + kHostTraits.register_count + 5> exit_words;

  FrameRecord& exit() {
    return *Address::of(exit_words.data() + kKeptVectorCount).as<FrameRecord>();
  }
};
static_assert(sizeof(FrameRecord) == 24 && sizeof(ExitTail) == 40 &&
              sizeof(RedirectedCall) <= 1024);

// The trampoline calls one of these two, which the runtime defines, and resumes the state that it
// leaves. The second is for an exception, from the frame's callee or from the first.
extern "C" [[gnu::visibility("hidden")]] void weir_run_handler(RedirectedCall& call);
extern "C" [[gnu::visibility("hidden")]] void weir_pass_exception(RedirectedCall& call,
                                                                  _Unwind_Exception* exception);

// Saves the callee-saved registers and then sp in `*saved_sp`, and goes to a stack that was left
// in the same way, where this gives `word`.
extern "C" [[gnu::visibility("hidden")]] std::uint64_t weir_swap_stacks(Address* saved_sp,
                                                                        Address next_sp,
                                                                        std::uint64_t word);

// Makes a stack that ends at `top` look as if it had been left so, and gives its sp. It goes on
// with `start(context, word)`, which does not return.
Address prepare_stack(Address top, void (*start)(void*, std::uint64_t), void* context);

}  // namespace weir::detail
