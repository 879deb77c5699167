// The part of a Stack that inline C++ and emitted code use.
#pragma once

#include <cstdint>

#include "weir/detail/frame_record.h"
#include "weir/ref_codec.h"
#include "weir/value.h"

namespace weir::detail {

class CallScope;
struct StackBlock;
struct ThreadBlock;

// A frame of the shadow stack.
struct ShadowRecord {
  ShadowRecord* previous;
  Value* values;
  std::uint64_t count;
};

// Where the handles of one HandleScope end. It is read by an inner scope's escape, and by a
// jump that leaves the scope open.
struct HandleRecord {
  HandleRecord* previous;
  Value* top;
};

// All that a stack's C++ scopes change. A jump that skips their ends puts back an earlier copy.
struct Scopes {
  ShadowRecord* shadow_top = nullptr;
  Value* handle_top = nullptr;
  Value* handle_end = nullptr;
  HandleRecord* newest_handles = nullptr;
  const CallScope* newest_call = nullptr;
  std::uint32_t no_collect_depth = 0;
  std::uint32_t interrupt_depth = 0;
  bool is_handling_exhaustion = false;
};

// A switch is quick if the thread has the key with which the stack was suspended. A thread gives up
// its key at every pause, so all else that a switch may have to do is done once between two pauses.
enum class SwitchKey : std::uint64_t {
  kRunning,  // a stack's
  kCold,     // a stack's, which no thread has
  kNone,     // a thread's, which no stack has
  kFirst,    // and upward, each given out once
};

struct StackBlock {
  // weir::transfer, for Emitter::switch_stack. It comes first.
  std::uint64_t (*transfer)(Thread, StackBlock*, std::uint64_t) = nullptr;
  SwitchKey key = SwitchKey::kRunning;
  FrameRecord* frame_link = nullptr;  // the thread's, while this is suspended
  Address saved_sp;                   // if `transfer` can resume it
  ThreadBlock* thread = nullptr;      // the one that runs it, or ran it last
  const RefCodec* codec = nullptr;
  Scopes scopes;
};

// For a scope that ends while it is not its stack's newest. Aborts under HeapOptions::verify.
[[gnu::cold]] void note_misplaced_end(const StackBlock& stack, const char* scope) noexcept;

// Lasts for one Mutator::call, and knows what was open when that began.
class CallScope {
 public:
  explicit CallScope(StackBlock& stack) : stack_(stack), outer_(stack.scopes) {
    stack.scopes.newest_call = this;
  }
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;
  ~CallScope() {
    if (stack_.scopes.newest_call != this) note_misplaced_end(stack_, "a Mutator::call");
    stack_.scopes.newest_call = outer_.newest_call;
  }

  const Scopes& outer() const { return outer_; }

 private:
  StackBlock& stack_;
  Scopes outer_;
};

}  // namespace weir::detail
