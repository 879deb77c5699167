// The tables outside the heap that refer to objects without keeping them alive.
#pragma once

#include <cstdint>
#include <functional>
#include <list>

#include "src/roots/finalizers.h"
#include "src/roots/object_table.h"
#include "src/roots/owned_code.h"
#include "src/roots/stacks.h"
#include "src/roots/weak_cells.h"
#include "src/threads/pause.h"

namespace weir::detail {

// Changed under the heap's lock.
struct WeakTables {
  explicit WeakTables(Space& space) : stacks(space), weak_cells(space.codec()) {}

  Finalizers finalizers;
  ObjectTable external_sizes;  // of all objects but those in `owned_code`
  OwnedCodeLists owned_code;
  Stacks stacks;
  WeakCells weak_cells;
  std::list<std::function<void(const WeakSweep&)>> hooks;  // the embedder's

  std::uint64_t external_bytes() const {
    return external_sizes.total() + owned_code.external_bytes();
  }
  // Whether a mutator could get an object that marking has passed over, until the next sweep.
  bool may_give_dead_objects() const { return !hooks.empty() || !weak_cells.is_empty(); }

  // Tells every table what has become of its objects.
  void sweep(Pause& /*pause*/, const WeakSweep& fates) {
    finalizers.sweep(fates);
    external_sizes.sweep(fates);
    owned_code.sweep(fates);
    stacks.sweep(fates);
    weak_cells.sweep(fates);
    for (const auto& hook : hooks) hook(fates);
  }
};

}  // namespace weir::detail
