// The references that emitted frames hold, found through their stack maps.
#pragma once

#include "src/base/function_ref.h"
#include "src/base/span.h"
#include "src/code/code_registry.h"
#include "weir/detail/frame_record.h"
#include "weir/value.h"

namespace weir::detail {

// Calls `visit` once for each location of the thread whose newest record is `newest`, which may be
// null: as kRaw for a Ref, and kValue for a Value. A slot may hold null or a number. If `visit`
// changes one, its derived pointers move as far. The object that a frame's code belongs to comes
// too, perhaps more than once, in a slot that lasts only for the call.
//
// The thread stands still. It needs no memory, and aborts if a frame cannot be walked, since its
// references would go stale, or if its code's object has been found dead.
void for_each_stack_root(const CodeRegistry& registry, FrameRecord* newest,
                         FunctionRef<void(Slot)> visit);

// Calls `visit` with the locals of each frame that has a stack map, by ascending address.
void for_each_mapped_frame(const CodeRegistry& registry, FrameRecord* newest,
                           FunctionRef<void(Span)> visit);

}  // namespace weir::detail
