// Items outside the heap that each refer to an object, kept apart by that object's generation.
#pragma once

#include <cstddef>
#include <cstdint>

#include "src/base/indexed_list.h"
#include "weir/weak_table.h"

namespace weir::detail {

// Which sweeps visit an item: none, those that collect old objects, or all. So an item may have a
// greater Watch than its object needs, but not a lesser.
enum class Watch : std::uint8_t { kNone, kOld, kYoung };

inline Watch watch_for_survivor(const WeakSweep& fates, Ref survivor) {
  if (!survivor) return Watch::kNone;
  return fates.is_young(survivor) ? Watch::kYoung : Watch::kOld;
}

// One array holds the old items and then the young, so an item needs one place whatever its age,
// and a young collection does not pay for the old.
template <class Item>
class WatchList {
 public:
  // As in IndexedList. Nothing else needs memory.
  void reserve() { items_.reserve(); }
  void unreserve() noexcept { items_.unreserve(); }

  // `watch` is not kNone.
  void add(Item& item, Watch watch) noexcept {
    items_.push_back(item);
    if (watch == Watch::kOld) swap(items_[old_count_++], item);
  }
  void remove(Item& item) noexcept {
    if (is_old(item)) swap(items_[--old_count_], item);
    items_.remove(item);
  }
  bool is_old(const Item& item) const { return item.list_index < old_count_; }

  // Calls `follow(Item&)` once for each item that the sweep concerns. It gives the item's new
  // Watch, and kNone removes the item.
  template <class Follow>
  void sweep(bool is_young_only, Follow&& follow) {
    if (!is_young_only) old_count_ = 0;
    std::size_t kept_count = old_count_;
    items_.for_each(old_count_, [&](Item& item) {
      const Watch watch = follow(item);
      if (watch == Watch::kNone) return;
      items_.put(kept_count++, item);
      if (watch == Watch::kOld) swap(items_[old_count_++], item);
    });
    items_.truncate(kept_count);
  }

  template <class Visit>
  void for_each(Visit&& visit) const {
    items_.for_each(0, visit);
  }
  template <class Visit>
  void for_each_young(Visit&& visit) const {
    items_.for_each(old_count_, visit);
  }
  bool is_empty() const { return items_.is_empty(); }

 private:
  void swap(Item& one, Item& other) noexcept {
    const std::size_t index = one.list_index;
    items_.put(other.list_index, one);
    items_.put(index, other);
  }

  IndexedList<Item> items_;
  std::size_t old_count_ = 0;
};

}  // namespace weir::detail
