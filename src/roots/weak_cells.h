// The cells behind weak constants.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "src/base/intrusive_list.h"
#include "weir/ref_codec.h"
#include "weir/weak_constant.h"
#include "weir/weak_table.h"

namespace weir::detail {

// Which sweeps a cell needs: none, those that collect old objects, or all. Each covers the last.
enum class Watch : std::uint8_t { kNone, kOld, kYoung };

struct WeakCell : ListLink {
  static WeakCell& of(WeakConstant constant) {
    return *(constant.cell() - sizeof(ListLink)).as<WeakCell>();
  }
  WeakConstant constant() { return WeakConstant(Address::of(&value)); }

  Value value;  // right after the links
  // The list that it is on. Between pauses it only rises, so a writer may read it with no lock.
  std::atomic<Watch> watch = Watch::kNone;
};
static_assert(sizeof(ListLink) % alignof(Value) == 0);

// Lists cells by what they hold, so that a young collection does not pay for those with old
// objects, and no collection for empty ones. Changed under the heap's lock.
class WeakCells {
 public:
  explicit WeakCells(const RefCodec& codec) : codec_(codec.of(SlotKind::kValue)) {}

  // Before the cell is given a value that needs `watch`.
  void raise(WeakCell& cell, Watch watch) {
    if (cell.watch.load(std::memory_order_relaxed) < watch) list(cell, watch);
  }

  // The old come first, since young ones join them, and no cell may be forwarded twice.
  void sweep(const WeakSweep& fates) {
    const auto follow = [&](WeakCell& cell) {
      const Ref object = codec_.unbox(cell.value);
      const Ref survivor = object ? fates.survivor(object) : Ref();
      if (survivor != object) cell.value = survivor ? codec_.moved(cell.value, survivor) : Value();
      list(cell, !survivor ? Watch::kNone : fates.is_young(survivor) ? Watch::kYoung : Watch::kOld);
    };
    if (!fates.is_young_only()) old_.for_each(follow);
    young_.for_each(follow);
  }

 private:
  void list(WeakCell& cell, Watch watch) {
    if (cell.watch.load(std::memory_order_relaxed) == watch) return;
    cell.watch.store(watch, std::memory_order_relaxed);
    if (watch == Watch::kNone) return cell.unlink();
    (watch == Watch::kYoung ? young_ : old_).push_back(cell);
  }

  RefCodec codec_;
  IntrusiveList<WeakCell> young_;
  IntrusiveList<WeakCell> old_;
};

}  // namespace weir::detail
