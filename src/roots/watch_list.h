// Items outside the heap that each refer to an object, kept apart by where that object is.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "src/base/chain.h"
#include "src/roots/extent.h"
#include "weir/weak_table.h"

namespace weir::detail {

// Which chain an item is on: the index of its object's old region, or one of these. Every moving
// collection visits the young chain, so that is right for any item.
enum class Home : std::uint32_t { kYoung = ~0U - 1, kNone = ~0U };

inline Home home_of(Space& space, Ref object, bool is_young) {
  if (!object) return Home::kNone;
  return is_young ? Home::kYoung : Home{space.region_of(object.address()).index};
}
inline Home home_of(Space& space, Ref object) {
  return home_of(space, object, object && space.is_young(object));
}
inline Home home_of_survivor(Space& space, const WeakSweep& fates, Ref survivor) {
  return home_of(space, survivor, survivor && fates.is_young(survivor));
}
// Whether an item that is at `home` is visited whenever `object`, which may be null, can move.
inline bool is_watched_from(Home home, Space& space, Ref object) {
  return !object || home == Home::kYoung || home == home_of(space, object);
}

// One chain for the young generation and one for each region, so that a collection pays only for
// the objects that it may move or free. An Item is a ChainLink. Only prepare() needs memory.
template <class Item>
class WatchList {
 public:
  explicit WatchList(Space& space) : space_(space) {}

  // Before the first add().
  void prepare() {
    if (old_.empty()) old_ = std::vector<Chain<Item>>(space_.region_count());
  }
  // `home` is not kNone.
  void add(Item& item, Home home) noexcept {
    (home == Home::kYoung ? young_ : old_[static_cast<std::uint32_t>(home)]).push_back(item);
    ++size_;
    ChainLink* const earlier = std::exchange(recent_[add_count_++ % kPrefetchDistance], &item);
    if (earlier != nullptr) earlier->ahead = &item;
  }
  void remove(Item& item) noexcept {
    if (&item == scanned_next_) scanned_next_ = old_[scanned_count_ - 1].after(item);
    std::ranges::replace(recent_, static_cast<ChainLink*>(&item), nullptr);
    item.unlink();
    --size_;
  }
  bool is_empty() const { return size_ == 0; }

  // Calls `follow(Item&)` once for each item in the extent. It gives the item's new Home. With
  // kNone the item is off the list, and `follow` may have put it elsewhere.
  template <class Follow>
  void sweep(Extent extent, Follow&& follow) {
    if (is_empty() || extent == Extent::kSuspects) return;
    for_each_region_in(extent, space_, [&](std::uint32_t index) { due_.take_all(old_[index]); });
    due_.take_all(young_);
    recent_ = {};
    while (Item* const item = due_.take_first()) {
      --size_;
      if (const Home home = follow(*item); home != Home::kNone) add(*item, home);
    }
  }

  // Calls `visit(Item&, Home)`, which may remove its own item.
  template <class Visit>
  void for_each_placed(Extent extent, Visit&& visit) const {
    if (is_empty() || extent == Extent::kSuspects) return;
    for_each_region_in(extent, space_, [&](std::uint32_t index) {
      old_[index].for_each([&](Item& item) { visit(item, Home{index}); });
    });
    young_.for_each([&](Item& item) { visit(item, Home::kYoung); });
  }
  // The same with `visit(Item&)`.
  template <class Visit>
  void for_each(Visit&& visit, Extent extent = Extent::kAll) const {
    for_each_placed(extent, [&](Item& item, Home) { visit(item); });
  }

  // ---- A scan goes through the regions' chains in steps, between which items may come and go,
  // and young collections run. It visits each item that stays on one of those chains throughout,
  // and may visit one that changes chains more than once.

  void begin_scan() {
    scanned_count_ = is_empty() ? old_.size() : 0;
    scanned_next_ = nullptr;
  }
  // Calls `visit(Item&)`, which may remove its item, out of `budget`. True once the scan is over.
  template <class Visit>
  bool scan(std::uint64_t& budget, Visit&& visit) {
    for (;; --budget) {
      while (scanned_next_ == nullptr) {
        if (scanned_count_ == old_.size()) return true;
        scanned_next_ = old_[scanned_count_++].first();
      }
      if (budget == 0) return false;
      visit(*std::exchange(scanned_next_, old_[scanned_count_ - 1].after(*scanned_next_)));
    }
  }
  // Before a collection that moves old objects, if a scan is not over.
  void end_scan() {
    scanned_count_ = old_.size();
    scanned_next_ = nullptr;
  }

 private:
  // Items that are added together mostly share a chain. So each is told of the one that was added
  // so many later, and a walk has that many fetches under way.
  static constexpr std::size_t kPrefetchDistance = 16;

  Space& space_;
  Chain<Item> young_;
  std::vector<Chain<Item>> old_;  // by region
  Chain<Item> due_;               // during a sweep
  std::uint64_t size_ = 0;

  std::array<ChainLink*, kPrefetchDistance> recent_{};
  std::uint64_t add_count_ = 0;

  std::size_t scanned_count_ = 0;  // the chains that the scan has begun
  Item* scanned_next_ = nullptr;
};

}  // namespace weir::detail
