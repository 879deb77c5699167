// Frames of emitted functions, and what is live in them at a safepoint.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "weir/operands.h"

namespace weir {

// A register, or the stack word at an offset from sp.
struct Location {
  Reg reg;  // not valid for a stack word
  std::int32_t stack_offset = 0;

  constexpr Location() = default;
  template <std::convertible_to<Reg> R>
  constexpr Location(const R& in_register) : reg(in_register) {}
  static constexpr Location stack(std::int32_t offset) {
    Location location;
    location.stack_offset = offset;
    return location;
  }

  constexpr bool operator==(const Location&) const = default;
};

// Drives a function's prologue, epilogue, stack walk and unwind data. From high addresses to low, a
// frame holds the return address, the core spills (highest number first), the FP spills, and the
// locals, which start at sp. The sp does not move inside the function.
struct FrameInfo {
  std::uint32_t size_bytes = 16;    // all of the above; a multiple of 16
  RegSet core_spills = {};          // the callee-saved registers that the function changes
  std::uint32_t fp_spill_mask = 0;  // likewise vector registers, of which 8 bytes are kept
  // The arguments that the function receives on the stack, 8 bytes each. They lie just above the
  // frame, and are the function's to change and to list as live.
  std::uint32_t incoming_bytes = 0;

  // The smallest frame with room for `local_bytes`.
  static constexpr FrameInfo with(std::uint32_t local_bytes, RegSet core_spills = {},
                                  std::uint32_t fp_spill_mask = 0) {
    FrameInfo frame{0, core_spills, fp_spill_mask};
    frame.size_bytes = (local_bytes + frame.saved_bytes() + 15) & ~15U;
    return frame;
  }

  constexpr std::uint32_t return_pc_offset() const { return size_bytes - 8; }
  constexpr std::uint32_t saved_bytes() const {
    return 8 * static_cast<std::uint32_t>(1 + core_spills.size() + std::popcount(fp_spill_mask));
  }
  constexpr std::uint32_t local_bytes() const { return size_bytes - saved_bytes(); }
  // The incoming argument that the caller wrote at its own sp + `offset`.
  constexpr Location incoming(std::uint32_t offset) const {
    return Location::stack(static_cast<std::int32_t>(size_bytes + offset));
  }
};

// A pointer into an object, or anywhere at a fixed distance from it. It moves as its base does.
struct Derived {
  Location pointer;
  Location base;  // also listed as live
};

// What is live across an operation that may collect. The collector updates all of it; any other
// reference is stale afterwards.
struct Safepoint {
  std::vector<Location> live_refs = {};    // each a Ref, or null
  std::vector<Location> live_values = {};  // each a Value; the same thing unless there are tags
  std::vector<Derived> derived = {};
  // Allocations only: where to go, with a null result, if the heap is exhausted or the length is
  // impossible. Without it the process aborts with a message.
  Label on_failure = {};
  // Emitter::call and call_runtime only: the arguments at sp + 0 and upward, 8 bytes each.
  std::uint32_t outgoing_bytes = 0;

  // For StackFrame: words that the collector leaves alone, and a word of the embedder's for this
  // site, such as a bytecode index.
  std::vector<Location> live_data = {};
  std::optional<std::uint64_t> site_word = {};
  // Where StackFrame::land goes on, in this function. All that is listed is live there.
  Label landing_pad = {};
  // Where the Thread is kept besides the thread register, if the stack may move to another thread.
  std::vector<Location> thread_copies = {};
};

}  // namespace weir
