// Coroutines. Each runs on a native stack of its own, which its first resume makes.
//
//   coroutine ---> Stack object ---> weir::Stack ---> compiled frames, shadow frames
//                                        | trace, on_release
//                                        v
//                                      Fiber ---> interpreted frames' values, native memory
//
// No root leads into a suspended one, so it dies as a whole, even if its frames refer to it. No
// destructor runs then. So a C++ frame that calls Scheme code must own no native memory.
//
//   new --resume--> running --yield--> suspended
//                    |   ^                 |
//                    |   +-----resume------+
//                    +--return or error--> finished
//
// One that has resumed another still counts as running.
#pragma once

#include <exception>
#include <vector>

#include "program.h"
#include "runtime.h"
#include "stack_pool.h"
#include "weir/stack.h"

namespace scheme {

class Evaluator;
struct Extent;

// What we keep for one native stack: a coroutine's, or the thread's own.
struct Fiber {
  std::uint64_t number = 0;  // never reused; the thread's own has 0
  weir::Stack* stack = nullptr;
  weir::Address limit;              // for Runtime::set_stack_limit
  std::vector<Value> values = {};   // the interpreter's stack, while another fiber has the thread
  Extent* newest_extent = nullptr;  // see escapes.h

  // Only for a coroutine:
  StackPool::Memory memory = {};
  Fiber* resumer = nullptr;  // null unless it is running
  bool is_finished = false;
  std::uint64_t used_bytes = 0;     // by its frames and values, at its last yield
  std::uint64_t counted_bytes = 0;  // what Weir has been told of
};

// A function that takes Arguments is a primitive. All may collect, unless they are const.
class Coroutines {
 public:
  // `values` is the stack of `evaluator`, which each switch exchanges.
  Coroutines(Evaluator& evaluator, std::vector<Value>& values, StackPool& pool);
  Coroutines(const Coroutines&) = delete;
  Coroutines& operator=(const Coroutines&) = delete;

  Value make(Arguments& a);
  Value resume(Arguments& a);
  Value yield(Arguments& a);
  Value is_finished(const Arguments& a) const;

  // The fiber that has the thread.
  Fiber& current() const { return *current_; }

 private:
  // What a coroutine captures. Each is #f while it has no such thing.
  enum Part : std::uint8_t { kThunk, kStackObject, kFiber, kPartCount };

  Value get(Value coroutine, Part part) const;
  void set(Value coroutine, Part part, Value value);
  Fiber* fiber_of(Value coroutine) const;

  Fiber& start(weir::Handle coroutine);
  StackPool::Memory take_memory();
  void count_memory(Value coroutine, Fiber& fiber);
  weir::Stack::Exit run(Fiber& fiber);
  Value switch_to(Fiber& next, Value value);
  void hand_over(Fiber& next);

  Evaluator& evaluator_;
  Runtime& runtime_;
  std::vector<Value>& values_;
  StackPool& pool_;
  Procedure procedure_;  // of every coroutine
  Fiber main_;
  weir::Registration main_roots_;
  Fiber* current_ = &main_;
  std::uint64_t started_count_ = 0;
  std::exception_ptr error_;  // what ended a coroutine, for its resumer to throw again
};

}  // namespace scheme
