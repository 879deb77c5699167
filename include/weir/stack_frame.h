// Emitted frames as the embedder sees them: stack traces, landing pads and deoptimisation.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "weir/detail/frame_place.h"
#include "weir/frame.h"
#include "weir/stack.h"

namespace weir {

namespace detail {
class FrameAccess;
}  // namespace detail

// What a call gives, under the C convention. A float is the low half of `number`'s bits.
struct CallResult {
  std::uint64_t word = 0;
  double number = 0;
};

struct Deoptimization;
// Does what was left of a frame's work, and gives what the frame's function returns. It may
// collect, run emitted code, switch stacks, throw, and land in an older frame.
using DeoptHandler = std::function<CallResult(const Deoptimization&)>;

// An emitted frame that stands at a safepoint. It can be used, across collections too, until the
// frame goes on or its stack is resumed or dies. Nothing here collects.
//
//   for (auto frame = weir::StackFrame::newest(mutator); frame; frame = frame->caller())
//     std::cout << frame->name() << '\n';
class StackFrame {
 public:
  // Of the running stack, or of a suspended one that no other thread uses meanwhile. Empty if it
  // has no emitted frame. These two and caller() throw an Error at frames that a collection could
  // not walk either, because they reached C++ by call_leaf.
  static std::optional<StackFrame> newest(Mutator& mutator);
  static std::optional<StackFrame> newest(Mutator& mutator, Stack& stack);
  // The next older one, beyond any C++ frames.
  std::optional<StackFrame> caller() const;

  // Its function's, even in a cold path.
  std::string_view name() const;
  // Code::start() of its code.
  Address code() const { return site_.start; }
  // The return address of its call. A redirected frame gives the one that it had.
  Address pc() const;
  Address sp() const { return place_.sp; }
  // Safepoint::site_word.
  std::optional<std::uint64_t> site_word() const;
  // Whether Mutator::call entered it, so that C++ lies between it and caller().
  bool is_entered_from_cpp() const;

  // ---- What its Safepoint listed, in that order. A bad index throws an Error. A derived pointer
  // follows its base when that is set.

  std::size_t ref_count() const;
  std::size_t value_count() const;
  std::size_t data_count() const;
  Ref ref(std::size_t index) const;
  Value value(std::size_t index) const;
  std::uint64_t data(std::size_t index) const;
  void set_ref(std::size_t index, Ref object) const;
  void set_value(std::size_t index, Value value) const;
  void set_data(std::size_t index, std::uint64_t word) const;

  // Any word of its locals or incoming arguments, or a register that survives its call, listed or
  // not. Both throw an Error for another location.
  std::uint64_t read(Location location) const;
  void write(Location location, std::uint64_t word) const;

  // ---- Leaving it by another way

  bool has_landing_pad() const;
  // Goes to Safepoint::landing_pad, with `word` in the result register. Like longjmp it runs no
  // destructor, but it ends what UnwindMark::unwind would. Throws an Error if there is no pad, or
  // if the frame's stack is suspended.
  [[noreturn]] void land(std::uint64_t word = 0) const;

  // Whether it has been redirected. It stays in its stack, and stays a root, until its handler
  // ends.
  bool is_redirected() const;
  // When the frame's call comes back, `handler` runs and the frame's own code does not. An
  // exception passes through the frame without it. Throws an Error for code outside a function, and
  // for a frame that is redirected already.
  void redirect(DeoptHandler handler) const;

 private:
  friend class detail::FrameAccess;
  StackFrame() = default;

  Stack* stack_ = nullptr;
  const detail::CallScope* call_ = nullptr;  // the Mutator::call of its run of frames
  detail::FramePlace place_;
  detail::CodeSite site_;
};

struct Deoptimization {
  Mutator& mutator;
  StackFrame frame;
  // Of the call or the allocation that the frame stood at. It is no root.
  CallResult result;
  // If so, the frame was to go on at its landing pad, with `result.word`.
  bool is_landing = false;
};

// Lands in the newest frame that has a landing pad, as StackFrame::land does. It looks no further
// than the newest Mutator::call, and returns if there is no pad up to there.
void land_at_nearest_pad(Mutator& mutator, std::uint64_t word = 0);

// Redirects every frame of the code that starts at `code`, on all stacks of the heap, and counts
// them. Frames that are redirected already stay as they are. It pauses the heap, so it is a
// safepoint. Stop new calls of the code first.
//
// Code of a CodeSpace may be unloaded at once. Other code has thunks of its own, to which C++ may
// yet return: it stays loaded until each handler has begun, which a code object sees to by itself.
//
// Throws an Error, and redirects nothing, if a frame of the code is outside a function.
std::uint64_t deoptimize(Heap& heap, Address code, DeoptHandler handler);

}  // namespace weir
