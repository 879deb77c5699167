// call/ec. An escape drops the frames that are newer than its call/ec, in one jump:
//
//   the JIT has made its stub  ->  to the landing pad in that stub's frame
//   there is no compiled code  ->  by longjmp, and an UnwindMark then tells Weir
//
// Neither runs a destructor, which the frames do not need: see coroutines.h. Neither can leave its
// native stack, so only the coroutine that made a continuation may call it.
#pragma once

#include <csetjmp>
#include <cstdint>
#include <vector>

#include "coroutines.h"

namespace scheme {

// A call/ec that has not returned. It lies in that call's C++ frame.
struct Extent {
  // Its continuation holds this. That may outlive the frame, so an address would dangle.
  std::uint64_t number = 0;
  Extent* older = nullptr;  // in the same fiber

  // Either the stub's frame, by its address, since a StackFrame does not last across a yield...
  weir::Address stub_sp = {};
  // ...or
  std::jmp_buf jump = {};
  Value jump_value = {};
};

// A function that takes Arguments is a primitive. All may collect.
class Escapes {
 public:
  // `values` is the stack of `evaluator`, which an escape cuts back.
  Escapes(Evaluator& evaluator, std::vector<Value>& values);

  Value call_with_escape(Arguments& a);
  // What the JIT's stub calls: makes the Call, in the newest extent.
  Value call_from_stub();

  weir::Address stub;  // see Translator::emit_escape_stub; null until the JIT has made it

 private:
  static Value invoke(Arguments& a);
  Value call_under_setjmp(Extent& extent);

  Evaluator& evaluator_;
  Runtime& runtime_;
  std::vector<Value>& values_;
  Procedure procedure_;  // of every continuation
  std::uint64_t extent_count_ = 0;
};

}  // namespace scheme
