// An array of pointers to items that know their index, for what a pause visits in great numbers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <new>
#include <vector>

#include "src/base/check.h"
#include "weir/value.h"

namespace weir::detail {

// An Item has a `std::uint32_t list_index`, and is on one list at most. The list does not own it.
// Only reserve() needs memory, so an item reserves its place when it is made.
template <class Item>
class IndexedList {
 public:
  // How many visits before its own an item is prefetched.
  static constexpr std::size_t kPrefetchDistance = 32;

  // Keeps room for one more item, until unreserve().
  void reserve() {
    if (reserved_count_ == std::numeric_limits<std::uint32_t>::max()) throw std::bad_alloc();
    if (reserved_count_ == items_.capacity()) items_.reserve(reserved_count_ * 3 / 2 + 16);
    ++reserved_count_;
  }
  void unreserve() noexcept {
    WEIR_CHECK(items_.size() < reserved_count_, "only a place that is not in use is given up");
    --reserved_count_;
  }

  std::size_t size() const { return items_.size(); }
  bool is_empty() const { return items_.empty(); }
  Item& operator[](std::size_t index) const { return *items_[index]; }

  void push_back(Item& item) noexcept {
    WEIR_CHECK(items_.size() < reserved_count_, "an item's place is reserved beforehand");
    item.list_index = static_cast<std::uint32_t>(items_.size());
    items_.push_back(&item);
  }
  // The last item takes its place.
  void remove(Item& item) noexcept {
    WEIR_CHECK(items_[item.list_index] == &item, "only a listed item is removed");
    put(item.list_index, *items_.back());
    items_.pop_back();
  }
  // Overwrites an entry. An item that stays where it is is only read.
  void put(std::size_t index, Item& item) noexcept {
    items_[index] = &item;
    if (item.list_index != index) item.list_index = static_cast<std::uint32_t>(index);
  }

  // Calls `visit(Item&)` for the items from `first` on. It may overwrite the entries up to its own.
  // `prepare(Item&)` comes some visits earlier, to prefetch what an item points to.
  template <class Visit, class Prepare>
  void for_each(std::size_t first, Visit&& visit, Prepare&& prepare) const {
    for (std::size_t i = first; i < items_.size(); ++i) {
      if (i + kPrefetchDistance < items_.size()) {
        prefetch(items_[i + kPrefetchDistance]);
        prepare(*items_[i + kPrefetchDistance / 2]);
      }
      visit(*items_[i]);
    }
  }
  template <class Visit>
  void for_each(std::size_t first, Visit&& visit) const {
    for_each(first, visit, [](Item&) {});
  }

 private:
  // An item may straddle two cache lines. g++ drops a call that does nothing but prefetch.
  [[gnu::always_inline]] static void prefetch(const Item* item) {
    __builtin_prefetch(item);
    __builtin_prefetch((Address::of(item + 1) - 1).template as<const char>());
  }

  std::vector<Item*> items_;
  std::size_t reserved_count_ = 0;
};

}  // namespace weir::detail
