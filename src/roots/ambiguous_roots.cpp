#include "src/roots/ambiguous_roots.h"

#include <algorithm>

#include "src/base/native_memory.h"

namespace weir::detail {

// Sorted, the places of a group are found by one walk from the known starts below them.
void AmbiguousRoots::for_each(Pause& pause, Within within,
                              FunctionRef<void(const RootGroup&, Ref)> visit) {
  ObjectFinder finder(space_, model_);
  RootGroup group;
  Ref last;
  const auto resolve = [&](Address place) {
    const Ref object = finder.find(place);
    if (object && std::exchange(last, object) != object) visit(group, object);
  };
  const auto collect = [&](Address target) {
    for (const Address place : {target - 1, target}) {
      if (!space_.range().contains(place)) continue;
      const RegionState state = space_.state(place);
      const bool matters =
          within == Within::kHeap ? state != RegionState::kFree : is_from_space(state);
      if (matters && !try_append(places_, place)) resolve(place);
    }
  };
  const auto visit_group = [&](const RootGroup& next, auto&& for_each_target) {
    group = next;
    last = {};
    places_.clear();
    for_each_target();
    std::ranges::sort(places_);
    for (const Address place : places_) resolve(place);
  };

  for (const Range& range : ranges) {
    visit_group({range.name}, [&] { words_.for_each(range.memory, collect); });
  }
  for (const ThreadRecord& thread : pause.threads()) {
    if (thread.native_stack)
      visit_group({"native stack of ", thread.name},
                  [&] { thread.native_stack->for_each(collect); });
  }
}

}  // namespace weir::detail
