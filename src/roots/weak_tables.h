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
  explicit WeakTables(Space& space)
      : finalizers(space),
        external_sizes(space),
        owned_code(space),
        stacks(space),
        weak_cells(space) {}

  Finalizers finalizers;
  ObjectTable external_sizes;  // of all objects but those in `owned_code`
  OwnedCodeLists owned_code;
  Stacks stacks;
  WeakCells weak_cells;
  std::list<std::function<void(const WeakSweep&)>> hooks;  // the embedder's

  std::uint64_t external_bytes() const {
    return external_sizes.total() + owned_code.external_bytes();
  }

  // Tells every table what has become of its objects in the extent, and runs the hooks.
  void sweep(Pause& /*pause*/, Extent extent, const WeakSweep& fates) {
    finalizers.sweep(extent, fates);
    external_sizes.sweep(extent, fates);
    owned_code.sweep(extent, fates);
    stacks.sweep(extent, fates);
    weak_cells.sweep(extent, fates);
    for (const auto& hook : hooks) hook(fates);
  }

  // Once a concurrent marking's marks are final: drops in steps what belongs to dead objects, and
  // queues their finalizers. A step works out of `budget`, and the last gives true.
  void begin_pruning() {
    external_sizes.begin_pruning();
    stacks.begin_scan();
    owned_code.begin_pruning();
  }
  // Stacks come before code, since a dead stack may be walked for as long as it is listed.
  bool prune(std::uint64_t& budget, const WeakSweep& fates) {
    return finalizers.queue_retained(budget) && external_sizes.prune(budget, fates) &&
           stacks.prune(budget, fates) && owned_code.prune(budget, fates);
  }
};

}  // namespace weir::detail
