// What a thread's native frames and registers may refer to, under HeapOptions::conservative_stacks.
#pragma once

#include <vector>

#include "src/base/function_ref.h"
#include "src/code/code_registry.h"
#include "src/space/ambiguous_words.h"
#include "weir/detail/frame_record.h"

namespace weir::detail {

// A parked thread goes on running, and moves words between its registers and its frames. So each
// thread reads its own stack whenever it stops or parks, and a pause sees only that record.
class NativeStack {
 public:
  // For the calling thread. Throws an Error if the system does not say where its stack is.
  NativeStack(const AmbiguousWords& words, const CodeRegistry& code);

  // On that thread. The locals of emitted frames, up from `newest`, are left to their stack maps.
  // False if the thread is not on its own stack.
  [[nodiscard, gnu::noinline]] bool capture(FrameRecord* newest);
  // In a pause: the places in the heap that it may point to.
  void for_each(FunctionRef<void(Address)> visit) const;

 private:
  [[gnu::noinline]] bool capture_callers(FrameRecord* newest);
  void record(Span frames);
  void scan(Span frames, FunctionRef<void(Address)> visit) const;

  AmbiguousWords words_;
  const CodeRegistry& code_;
  Span bounds_;
  void* fake_stack_ = nullptr;  // where AddressSanitizer keeps locals
  std::vector<Address> targets_;
  Span unrecorded_;  // the older frames, if `targets_` had no memory for them; they are read in
                     // place
};

}  // namespace weir::detail
