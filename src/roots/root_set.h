// Every root of a heap.
#pragma once

#include <cstdint>

#include <functional>
#include <list>
#include <span>
#include <string>
#include <string_view>

#include <vector>

#include "src/code/stack_roots.h"
#include "src/object/type_table.h"
#include "src/roots/cell_pool.h"
#include "src/roots/finalizers.h"
#include "src/roots/pins.h"
#include "src/threads/pause.h"
#include "weir/type.h"
#include "weir/value.h"

namespace weir::detail {

// Changed under the heap's lock, and read in pauses.
class RootSet {
 public:
  // The embedder's own.
  struct Source {
    std::string name;
    std::function<void(SlotVisitor&)> trace;
  };

  // The roots from `first` up to the next group's.
  struct Group {
    std::string_view kind;
    std::string_view owner;
    std::size_t first = 0;

    std::string name() const { return std::string(kind).append(owner); }
  };

  RootSet(Space& space, const ObjectModel& model, const TypeTable& types, const CodeRegistry& code,
          Finalizers& finalizers)
      : pins(space),
        heap_(space.range()),
        model_(model),
        types_(types),
        code_(code),
        finalizers_(finalizers) {}

  CellPool globals;
  CellPool constants;
  std::list<Source> sources;
  Pins pins;

  // Lists the slots that hold a reference; the embedder may have named one twice. Call it before
  // anything moves, and update_derived() once the slots have their new values.
  std::span<const Slot> gather(Pause& pause);
  void update_derived() { stacks_.update_derived(); }
  // The group of a slot that the last gather() gave.
  const Group& group_of(std::size_t index) const;

 private:
  void begin_group(std::string_view kind, std::string_view owner = {});
  void add(Slot slot);
  void add(Value& cell) { add({Address::of(&cell), SlotKind::kValue}); }
  void add(Ref& cell) { add({Address::of(&cell), SlotKind::kRaw}); }
  void gather_thread(ThreadRecord& thread);

  Span heap_;
  const ObjectModel& model_;
  const TypeTable& types_;
  const CodeRegistry& code_;
  Finalizers& finalizers_;
  StackRoots stacks_;
  std::vector<Slot> slots_;
  std::vector<Group> groups_;
};

}  // namespace weir::detail
