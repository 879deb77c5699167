// Many stacks for each thread: coroutines, fibers and green threads. And what to do after longjmp.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <new>
#include <span>
#include <string>

#include "weir/detail/stack_block.h"
#include "weir/mutator.h"

namespace weir {

struct StackOptions {
  std::string name = "a fiber";  // in messages and dumps
  // The native stack, which is the embedder's. Stack::restart with an entry needs it, and so does
  // HeapOptions::conservative_stacks. With it, Weir notices a switch that it was not told of.
  std::span<std::byte> memory = {};
  // Reports further slots of the stack, such as an interpreter's values, each once. Like handles,
  // they are used with no barrier while the stack runs; at other times, call Stack::touch first.
  // The callback may run on any thread, even outside a pause, and must not use the heap.
  std::function<void(SlotVisitor&)> trace = {};
  // Runs once Weir has done with the stack, and may free `memory`. It may run on any thread, inside
  // an allocation. It may drop roots, and must neither throw nor use the heap otherwise.
  std::function<void()> on_release = {};
};

// What Weir knows of one native stack: its emitted frames, handles and shadow frames. It is either
// running on one thread, or suspended. Functions that take a Mutator need it to be the caller's.
class Stack {
 public:
  // Where control goes when an entry returns, as by transfer().
  struct Exit {
    Stack& next;
    std::uint64_t word = 0;
  };
  // Gets the word of the first transfer(). An exception that leaves it ends the process.
  using Entry = std::function<Exit(Mutator&, std::uint64_t)>;

  Stack(const Stack&) = delete;
  Stack& operator=(const Stack&) = delete;
  // Only for a result of make_stack. Aborts if it is running, or in a callback of a pause.
  void operator delete(Stack* stack, std::destroying_delete_t) noexcept;

  // The one that the thread is running.
  static Stack& current(const Mutator& mutator) {
    return *reinterpret_cast<Stack*>(mutator.block().stack);
  }
  // The one that the thread attached on. It runs on no other thread.
  static Stack& own(const Mutator& mutator);

  const std::string& name() const;
  bool is_running() const { return block_.key == detail::SwitchKey::kRunning; }
  // That of the thread which runs it. A Mutator& or a Thread that C++ holds across a switch may be
  // another thread's afterwards, so ask here. Throws an Error if the stack is suspended.
  Mutator& mutator() const;

  // Forgets all that is on a suspended stack, and runs no destructor. The next transfer() to it
  // calls `entry`, if there is one. Throws an Error for a thread's own stack, for a running one,
  // and for an entry without StackOptions::memory.
  void restart(Mutator& mutator, Entry entry = {});

  // Lets the caller read and write the slots of StackOptions::trace until its next safepoint.
  void touch(Mutator& mutator);

  // The layer below, for Weir's own headers. Not a stable interface.
  detail::StackBlock& block() { return block_; }
  const detail::StackBlock& block() const { return block_; }

 protected:
  Stack() = default;
  ~Stack() = default;

 private:
  friend struct std::default_delete<Stack>;

  detail::StackBlock block_;
};

// A suspended stack with nothing on it. What it comes to hold is kept alive until it is destroyed,
// which must be before the heap is. May collect, and gives null if the heap is exhausted. If it
// gives null or throws, on_release does not run.
std::unique_ptr<Stack> make_stack(Mutator& mutator, StackOptions options = {});

// Gives a stack to an object of the type "Stack". While it is suspended, what it holds is then
// reachable only through that object, and the two die together. References to the Stack last as
// long. The object's external bytes are the size of StackOptions::memory and of Weir's records.
//
// Does not collect. Throws an Error for null and for another heap's stack; `stack` is then as it
// was, and after std::bad_alloc too. The object cannot be cloned: clone throws an Error.
Ref make_stack_object(Mutator& mutator, std::unique_ptr<Stack>&& stack);
// The stack of such an object. Does not collect. Throws an Error for any other object.
Stack& stack_of(Mutator& mutator, Ref object);

namespace detail {
[[gnu::cold]] void prepare_switch(ThreadBlock& thread, StackBlock& next);

inline void switch_blocks(ThreadBlock& thread, StackBlock& next) {
  StackBlock& last = *thread.stack;
  if (next.key == thread.switch_key) [[likely]] {
    last.key = next.key;
  } else {
    prepare_switch(thread, next);
  }
  next.key = SwitchKey::kRunning;
  last.frame_link = thread.frame_link;
  thread.frame_link = next.frame_link;
  thread.stack = &next;
}
}  // namespace detail

// Tells Weir that the thread is about to go over to `next` by the embedder's own means, such as
// swapcontext. Nothing that uses the heap may come between the two. It does not collect, but by the
// time that the calling stack runs again, any reference outside a root is stale.
//
// Throws an Error inside a NoCollectScope, if `next` is running or is another heap's, and if it
// last ran on another thread and cannot move: see docs/stacks.md.
inline void switch_to(Mutator& mutator, Stack& next) {
  detail::switch_blocks(mutator.block(), next.block());
}

// switch_to, and the switch itself. `next` has been given an entry, or is suspended in a transfer
// that now gives `word`; otherwise this throws an Error. The word may be a reference, since nothing
// collects on the way. Emitter::switch_stack does the same in emitted code.
inline std::uint64_t transfer(Mutator& mutator, Stack& next, std::uint64_t word = 0) {
  return next.block().transfer(mutator.thread(), &next.block(), word);
}

// A place to come back to by longjmp, which skips the ends of Weir's scopes and emitted frames.
//
//   const weir::UnwindMark mark(mutator);
//   if (setjmp(handler) != 0) mark.unwind();
class UnwindMark {
 public:
  explicit UnwindMark(Mutator& mutator)
      : stack_(mutator.block().stack),
        frame_link_(mutator.block().frame_link),
        scopes_(stack_->scopes) {}

  // Ends each HandleScope, ShadowFrame, NoCollectScope and emitted frame that has begun since the
  // mark. Call it before any other use of the heap. The scopes that were open at the mark still
  // are, with all their handles. Throws an Error if its stack is suspended.
  void unwind() const;

 private:
  detail::StackBlock* stack_;
  detail::FrameRecord* frame_link_;
  detail::Scopes scopes_;
};

}  // namespace weir
