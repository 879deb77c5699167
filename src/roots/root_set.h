// Every root of a heap.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <string>

#include "src/base/function_ref.h"
#include "src/base/indexed_list.h"
#include "src/object/type_table.h"
#include "src/roots/ambiguous_roots.h"
#include "src/roots/cell_pool.h"
#include "src/roots/constant_table.h"
#include "src/roots/finalizers.h"
#include "src/roots/pins.h"
#include "src/threads/pause.h"

namespace weir::detail {

// Changed under the heap's lock, and read in pauses.
class RootSet {
 public:
  // Slots that the embedder reports.
  struct Source {
    std::string name;
    std::function<void(SlotVisitor&)> trace;
  };
  // Takes a slot that holds a reference, and that reference. It may redirect the slot.
  using Visit = FunctionRef<void(const RootGroup&, Slot, Ref)>;

  RootSet(Space& space, const ObjectModel& model, const TypeTable& types, Stacks& made_stacks,
          Finalizers& finalizers)
      : pins(space),
        stacks(made_stacks),
        ambiguous(space, model, made_stacks),
        heap_(space.range()),
        states_(space.states()),
        model_(model),
        types_(types),
        finalizers_(finalizers) {}

  CellPool globals;
  IndexedList<ConstantTable> constants;  // the tables that belong to no object
  std::list<Source> sources;
  Pins pins;
  Stacks& stacks;
  AmbiguousRoots ambiguous;

  // Puts a table on `constants`, or throws std::bad_alloc.
  void root_constants(ConstantTable& table) {
    constants.reserve();
    constants.push_back(table);
  }
  void unroot_constants(ConstantTable& table) noexcept {
    constants.remove(table);
    constants.unreserve();
  }

  // The precise roots. None of these needs memory. Queued finalizers and the embedder's stacks are
  // kept by region, and only those in `listed` are visited.
  void for_each(Pause& pause, Visit visit, Ages ages = Ages::kAll, Extent listed = Extent::kAll);
  // Those of `sources`. The embedder may report one twice, or one of the others.
  void for_each_reported(Pause& pause, Visit visit);
  // The others that a move has to update, each once.
  void for_each_own(Pause& pause, Visit visit);

 private:
  void for_each_cell(Ages ages, Visit visit);
  void for_each_global(Visit visit);
  void for_each_of_threads(Pause& pause, Visit visit);
  void for_each_of(StackRecord& stack, Visit visit);
  void for_each_listed(Pause& pause, Extent extent, Visit visit);
  void offer(const RootGroup& group, Slot slot, Visit visit) const;

  Span heap_;
  RegionMap<RegionState>::View states_;
  const ObjectModel& model_;
  const TypeTable& types_;
  Finalizers& finalizers_;
};

}  // namespace weir::detail
