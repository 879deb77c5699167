// The cells behind weak constants.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <optional>

#include "src/base/native_memory.h"
#include "src/roots/watch_list.h"
#include "weir/ref_codec.h"
#include "weir/weak_constant.h"
#include "weir/weak_table.h"

namespace weir::detail {

// What a WeakConstant points to.
struct WeakValue {
  Value value;
};

struct WeakCell : WeakValue, ChainLink {
  static WeakCell& of(WeakConstant constant) {
    return static_cast<WeakCell&>(*constant.cell().as<WeakValue>());
  }
  WeakConstant constant() { return WeakConstant(Address::of(&value)); }

  // Between pauses it only goes from kNone to a region, and from either to kYoung. So a writer may
  // read it with no lock.
  std::atomic<Home> home = Home::kNone;
  std::uint32_t suspect_number = 0;  // stale, unless WeakCells has this cell under it
};

// Lists cells by what they hold, so that a collection pays only for those whose objects it may
// move or free. Changed under the heap's lock.
class WeakCells {
 public:
  explicit WeakCells(Space& space)
      : space_(space), codec_(space.codec().of(SlotKind::kValue)), list_(space) {}

  // Before a new cell, even an empty one, so that store_weak needs no memory.
  void admit() { list_.prepare(); }
  // Before a cell is destroyed.
  void forget(WeakCell& cell) noexcept {
    unlist(cell);
    if (has_number(cell)) suspects_[cell.suspect_number] = nullptr;
  }

  // Whether the cell may be given `object`, or null, as it is listed now. Needs no lock.
  bool is_ready_for(const WeakCell& cell, Ref object) const {
    return is_watched_from(cell.home.load(std::memory_order_relaxed), space_, object);
  }
  void make_ready_for(WeakCell& cell, Ref object) noexcept {
    if (is_ready_for(cell, object)) return;
    const Home home = unlist(cell) ? Home::kYoung : home_of(space_, object);
    list_.add(cell, home);
    cell.home.store(home, std::memory_order_relaxed);
  }

  // In a pause. A concurrent marking clears its suspects one by one instead.
  void sweep(Extent extent, const WeakSweep& fates) {
    list_.sweep(extent, [&](WeakCell& cell) {
      const Ref object = target_of(cell);
      const Ref survivor = object ? fates.survivor(object) : Ref();
      if (survivor != object) cell.value = survivor ? codec_.moved(cell.value, survivor) : Value();
      const Home home = home_of_survivor(space_, fates, survivor);
      cell.home.store(home, std::memory_order_relaxed);
      return home;
    });
  }

  // ---- A concurrent marking numbers the cells whose objects it has not reached. A number stays
  // valid when its cell is destroyed.

  void begin_scan() { list_.begin_scan(); }
  // Calls `visit(Ref, std::optional<std::uint32_t> number)` for each such cell. There is no number
  // if memory has run out. A cell that moves ahead of the scan is met again, and keeps its number.
  // True once the scan is over.
  template <class Visit>
  bool gather_suspects(std::uint64_t& budget, const WeakSweep& fates, Visit&& visit) {
    return list_.scan(budget, [&](WeakCell& cell) {
      const Ref object = target_of(cell);
      if (!object || fates.survivor(object)) return;
      if (!has_number(cell) && try_append(suspects_, &cell))
        cell.suspect_number = static_cast<std::uint32_t>(suspects_.size() - 1);
      visit(object, has_number(cell) ? std::optional(cell.suspect_number) : std::nullopt);
    });
  }
  // In a pause.
  void clear_if_dead(std::uint32_t number, const WeakSweep& fates) {
    WeakCell* const cell = suspects_[number];
    const Ref object = cell != nullptr ? target_of(*cell) : Ref();
    if (!object || fates.survivor(object)) return;
    cell->value = Value();
    unlist(*cell);
  }
  // Out of `budget`. True once none is left.
  bool forget_suspects(std::uint64_t& budget) {
    list_.end_scan();
    for (; budget != 0 && !suspects_.empty(); --budget) suspects_.pop_back();
    return suspects_.empty();
  }

 private:
  bool has_number(const WeakCell& cell) const {
    return cell.suspect_number < suspects_.size() && suspects_[cell.suspect_number] == &cell;
  }
  Ref target_of(const WeakCell& cell) const {
    return codec_.unbox(codec_.read(Address::of(&cell.value)));
  }
  // False if it was not listed.
  bool unlist(WeakCell& cell) noexcept {
    if (cell.home.exchange(Home::kNone, std::memory_order_relaxed) == Home::kNone) return false;
    list_.remove(cell);
    return true;
  }

  Space& space_;
  RefCodec codec_;
  WatchList<WeakCell> list_;
  std::deque<WeakCell*> suspects_;
};

}  // namespace weir::detail
