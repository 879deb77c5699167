// The ways in which a stack holds values while it does something else.
#pragma once

#include <array>
#include <cstdint>
#include <functional>

#include "tests/model/function_builder.h"
#include "weir/stack.h"

namespace weir::test {

enum class Way : std::uint8_t {
  kTraced,  // reported by StackOptions::trace
  kHandles,
  kShadowFrame,
  kWords,    // C++ locals, under conservative_stacks
  kEmitted,  // registers and stack words of two emitted frames, with derived pointers
};
inline constexpr std::size_t kWayCount = 5;

inline constexpr std::uint32_t kFrameValues = 6;
// Emitted code holds every third value as a Ref, which has room for neither a tag nor a number.
constexpr bool is_held_raw(std::uint32_t index) { return index % 3 == 2; }

// It lies outside the stack, which may be dropped with no destructor run.
struct Frame {
  Way way = Way::kTraced;
  // What hold() begins with, and then what it ends with.
  std::array<Value, kFrameValues> values = {};
  // Where each value can be read meanwhile, unless it is in an emitted frame. A word is never
  // updated, so `values` stands for it.
  std::array<Value*, kFrameValues> cells = {};

  std::function<void(std::uint64_t word)> body = {};
  bool is_interrupted = false;  // the body runs as an interrupt, at a poll

  // For kEmitted. With a stack in `next`, the code switches to that before it calls the body, which
  // gets the word that comes back.
  Address code = {};
  Stack* next = nullptr;
  std::uint64_t word = 0;
};

// The code for Way::kEmitted. It is not attached yet.
struct FrameCode {
  Code code;
  std::uint32_t entry = 0;
};
FrameCode emit_frame_code(Heap& heap, const CodeStyle& style);

// Runs the body with the values on the running stack, which may be on another thread afterwards.
// Aborts if emitted code ends with a wrong derived pointer or Thread.
void hold(Stack& running, Frame& frame);

}  // namespace weir::test
