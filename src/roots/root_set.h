// Every root of a heap.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <string>

#include "src/base/function_ref.h"
#include "src/base/indexed_list.h"
#include "src/base/root_work.h"
#include "src/base/slot_filter.h"
#include "src/object/type_table.h"
#include "src/roots/ambiguous_roots.h"
#include "src/roots/array_batches.h"
#include "src/roots/cell_pool.h"
#include "src/roots/constant_table.h"
#include "src/roots/finalizers.h"
#include "src/roots/pins.h"
#include "src/threads/pause.h"

namespace weir::detail {

// Changed under the heap's lock, and read in pauses.
class RootSet {
 public:
  // Slots in the embedder's memory, and slots that it reports.
  struct Range {
    SlotRange slots;
    std::string name;
  };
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
        model_(model),
        types_(types),
        finalizers_(finalizers) {}

  CellPool globals;
  IndexedList<ConstantTable> constants;  // the tables that belong to no object
  std::list<Range> ranges;
  std::list<Source> sources;
  Pins pins;
  Stacks& stacks;
  AmbiguousRoots ambiguous;
  RootWork last_work;  // of the last evacuation that read the roots

  // Puts a table on `constants`, or throws std::bad_alloc.
  void root_constants(ConstantTable& table) {
    constants.reserve();
    constants.push_back(table);
  }
  // To a table that is on `constants`.
  Slot add_constant(ConstantTable& table, Value value) {
    const Slot slot = table.add(value);
    ++constant_count_;
    return slot;
  }
  void unroot_constants(ConstantTable& table) noexcept {
    table.for_each_run([this](std::span<Value> cells) { constant_count_ -= cells.size(); });
    constants.remove(table);
    constants.unreserve();
  }

  // The precise roots. None of these needs memory. Queued finalizers and the embedder's stacks are
  // kept by region, and only those in `listed` are visited.
  void for_each(Pause& pause, Visit visit, Extent listed = Extent::kAll);
  // Those of `ranges` and `sources`. The embedder may report one twice, or one of the others.
  void for_each_reported(Pause& pause, Visit visit);
  // The others that a move has to update, each once.
  void for_each_own(Pause& pause, Visit visit);

  // ---- For a short pause, the same roots come in three parts: `pins`, and these two.

  // Those that are found one by one. It leaves out most that do not pass `filter`.
  void for_each_lone(Pause& pause, const SlotFilter& filter, Extent listed, RootWork& work,
                     FunctionRef<void(Slot)> visit);

  // Those that lie in arrays. This comes first, and counts no fewer slots than there are.
  void prepare_arrays(Pause& pause, RootWork& work);
  // The arrays come in batches of some microseconds' work, the same ones at each call. `claim` says
  // whether the caller takes the next. So several threads may share them out.
  void for_each_array(Safepoints::ThreadList& threads, ArrayBatches::Claim claim,
                      ArrayBatches::VisitArrays visit) const;

  // For a pause in which nothing moves. It reads no root, but counts the arrays for `last_work`,
  // and runs the callbacks, which are promised a call in each pause.
  void pass_over(Pause& pause);

  // For a root that those have found to point outside the heap: aborts, and names it.
  [[noreturn]] void fail_with_stray(Pause& pause);

 private:
  void for_each_global(Visit visit);
  void for_each_of_threads(Pause& pause, Visit visit);
  void for_each_listed(Pause& pause, Extent extent, Visit visit);
  void offer(const RootGroup& group, Slot slot, Visit visit) const;

  Span heap_;
  const ObjectModel& model_;
  const TypeTable& types_;
  Finalizers& finalizers_;
  std::uint64_t constant_count_ = 0;  // in `constants`
};

}  // namespace weir::detail
