// The inside of a StackFrame, for the walk, for landing and for deoptimisation.
#pragma once

#include <memory>

#include "src/threads/thread_record.h"
#include "weir/stack_frame.h"

namespace weir::detail {

class FrameAccess {
 public:
  static StackFrame make(StackRecord& stack, const CallScope* call, const FramePlace& place,
                         const CodeSite& site);
  // The newest frame from `record` on, if there is one.
  static std::optional<StackFrame> first_from(StackRecord& stack, FrameRecord* record,
                                              const CallScope* call);

  // Once the barriers of a suspended stack have run.
  static StackRecord& touched_stack(const StackFrame& frame);
  // Null unless it is redirected.
  static Redirect* redirect_of(StackRecord& stack, const FramePlace& place);
  static bool has_landing_pad(StackRecord& stack, const FramePlace& place, const CodeSite& site);
};

}  // namespace weir::detail
