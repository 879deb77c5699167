// The weak slots that a trace has come across, and how to walk them.
#pragma once

#include <algorithm>
#include <span>

#include "src/object/slot_walk.h"

namespace weir::detail {

// How much of a tail one task looks at, where work is done in steps.
inline constexpr std::uint64_t kWeakSliceBytes = 4 * kKiB;

// The weak slots of an object that lie in a window. A scan of one card does not pay for a whole
// table.
struct WeakHolder {
  Ref object;
  Span window;
};

// Calls `visit(Slot)` for those that are in no ephemeron.
void for_each_weak_slot(const WeakHolder& holder, const TypeRecord& record, auto&& visit) {
  if (record.fields.weak.empty() && record.tail.weak.empty()) return;
  walk_slot_lists(holder.object, record, holder.window, [&](PlacedList placed) {
    for (const Field& field : placed.list->weak) {
      if (holder.window.contains(placed.slot(field).address)) visit(placed.slot(field));
    }
  });
}

// Calls `visit(PlacedList)`. An ephemeron may lie across the edge of a window, and is then visited
// whole from both sides.
void for_each_ephemeron(const WeakHolder& holder, const TypeRecord& record, auto&& visit) {
  if (record.fields.ephemeron.empty() && record.tail.ephemeron.empty()) return;
  walk_slot_lists(holder.object, record, holder.window, [&](PlacedList placed) {
    const auto is_inside = [&](const Field& field) {
      return holder.window.contains(placed.slot(field).address);
    };
    if (std::ranges::any_of(placed.list->ephemeron, is_inside)) visit(placed);
  });
}

inline Slot key_of(PlacedList ephemeron) {
  return ephemeron.slot(ephemeron.list->ephemeron.front());
}
inline std::span<const Field> values_of(PlacedList ephemeron) {
  return std::span(ephemeron.list->ephemeron).subspan(1);
}

}  // namespace weir::detail
