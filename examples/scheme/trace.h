// Stack traces. A Failure gathers its own while it unwinds the stack, so a program that does not
// fail pays nothing. The frames come newest first, and each kind has its way in:
//
//   an interpreted frame      Evaluator::evaluate catches the Failure, and adds the call's node
//   a run of compiled frames  the C++ that it called catches it, and reads each frame's site word
//   the start of a coroutine  Coroutines::run catches it, and the resumer throws it again
//
// Only a frame that waits for a call is listed. A tail call has left its frame in every mode, so
// the text is the same in all.
#pragma once

#include <string>

#include "program.h"
#include "weir/frame.h"
#include "weir/mutator.h"

namespace scheme {

// For a compiled frame that waits for `call`. With null, traces leave the frame out.
inline weir::Safepoint waiting_for(const Node* call) {
  if (call == nullptr) return {};
  return {.site_word = weir::Address::of(call).bits()};
}

// Adds the newest run of compiled frames, up to the C++ that entered it. Does not collect.
void add_compiled_frames(Failure& failure, weir::Mutator& mutator);

// Each C++ function that compiled code calls, and that may fail, does its work in this.
auto traced(weir::Mutator& mutator, const auto& work) {
  try {
    return work();
  } catch (Failure& failure) {
    add_compiled_frames(failure, mutator);
    throw;
  }
}

// Fills in the failure's `trace`, once it has left the top-level `form`.
void finish_trace(Failure& failure, const Procedure& form);

}  // namespace scheme
