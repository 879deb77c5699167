// The references that emitted frames hold, found through their stack maps.
#pragma once

#include "src/base/function_ref.h"
#include "src/base/slot_filter.h"
#include "src/base/span.h"
#include "src/code/frame_steps.h"
#include "weir/value.h"

namespace weir::detail {

// Whether a walk also shows the object that a frame's code belongs to. That may come more than
// once, in a slot that lasts only for the call.
enum class CodeOwners : std::uint8_t { kShown, kLeftOut };

// A walk fetches the stack this far above its frame, where the next few dozen lie.
inline constexpr std::uint64_t kStackAheadBytes = 2048;

struct FrameCounts {
  std::uint64_t frames = 0;
  std::uint64_t lookups = 0;  // of those, the ones whose site was searched for and checked
};

// Calls `visit` once for each location that passes `filter`: as kRaw for a Ref, and kValue for a
// Value. If `visit` changes one, its derived pointers move as far.
//
// The stack stands still. It needs no memory, and aborts if a frame cannot be walked, since its
// references would go stale, or if its code's object has been found dead.
FrameCounts for_each_stack_root(const CodeRegistry& registry, Frames frames, CodeOwners owners,
                                const SlotFilter& filter, FunctionRef<void(Slot)> visit);

// Calls `visit` with the locals of each frame that has a stack map, by ascending address.
FrameCounts for_each_mapped_frame(const CodeRegistry& registry, Frames frames,
                                  FunctionRef<void(Span)> visit);

}  // namespace weir::detail
