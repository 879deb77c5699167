// The cells behind weak constants.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "src/roots/watch_list.h"
#include "weir/ref_codec.h"
#include "weir/weak_constant.h"
#include "weir/weak_table.h"

namespace weir::detail {

struct WeakCell {
  static WeakCell& of(WeakConstant constant) { return *constant.cell().as<WeakCell>(); }
  WeakConstant constant() { return WeakConstant(Address::of(&value)); }

  Value value;
  std::uint32_t list_index = 0;
  // How it is listed. Between pauses it only rises, so a writer may read it with no lock.
  std::atomic<Watch> watch = Watch::kNone;
};
static_assert(offsetof(WeakCell, value) == 0);

// Lists cells by what they hold, so that a young collection does not pay for those with old
// objects, and no collection for empty ones. Changed under the heap's lock.
class WeakCells {
 public:
  explicit WeakCells(const RefCodec& codec) : codec_(codec.of(SlotKind::kValue)) {}

  // Keeps room for a new cell, even an empty one, so that store_weak needs no memory.
  void admit() { list_.reserve(); }
  // Before a cell that was admitted is destroyed.
  void forget(WeakCell& cell) noexcept {
    unlist(cell);
    list_.unreserve();
  }

  // Before the cell is given a value that needs `watch`.
  void raise(WeakCell& cell, Watch watch) noexcept {
    if (cell.watch.load(std::memory_order_relaxed) >= watch) return;
    unlist(cell);
    list_.add(cell, watch);
    cell.watch.store(watch, std::memory_order_relaxed);
  }

  bool is_empty() const { return list_.is_empty(); }
  void sweep(const WeakSweep& fates) {
    list_.sweep(fates.is_young_only(), [&](WeakCell& cell) {
      const Ref object = codec_.unbox(cell.value);
      const Ref survivor = object ? fates.survivor(object) : Ref();
      if (survivor != object) cell.value = survivor ? codec_.moved(cell.value, survivor) : Value();
      const Watch watch = watch_for_survivor(fates, survivor);
      if (cell.watch.load(std::memory_order_relaxed) != watch)
        cell.watch.store(watch, std::memory_order_relaxed);
      return watch;
    });
  }

 private:
  void unlist(WeakCell& cell) noexcept {
    if (cell.watch.load(std::memory_order_relaxed) != Watch::kNone) list_.remove(cell);
  }

  RefCodec codec_;
  WatchList<WeakCell> list_;
};

}  // namespace weir::detail
