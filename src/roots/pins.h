// The objects that are held alive and in place.
#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "src/base/check.h"
#include "src/space/space.h"

namespace weir::detail {

// They are listed by region, so an evacuation pays only for those that it could have moved. Used
// under the heap's lock.
class Pins {
 public:
  explicit Pins(Space& space) : space_(space) {}

  // Changes nothing if it throws std::bad_alloc.
  void pin(Ref object) {
    if (const auto entry = entries_.find(object.address().bits()); entry != entries_.end()) {
      ++entry->second.count;
      return;
    }
    Region& region = space_.region_of(object.address());
    if (region.index >= by_region_.size()) by_region_.resize(region.index + 1);
    std::vector<Ref>& list = by_region_[region.index];
    if (list.size() == list.capacity()) list.reserve(2 * list.size() + 1);
    entries_.emplace(object.address().bits(), Entry{.index = list.size(), .count = 1});
    list.push_back(object);
    ++region.pins;
  }
  // False if the object is not pinned.
  [[nodiscard]] bool unpin(Ref object) {
    const auto entry = entries_.find(object.address().bits());
    if (entry == entries_.end()) return false;
    if (--entry->second.count != 0) return true;
    Region& region = space_.region_of(object.address());
    std::vector<Ref>& list = by_region_[region.index];
    // The last of the list takes its place.
    if (list.back() != object) {
      list[entry->second.index] = list.back();
      entries_.find(list.back().address().bits())->second.index = entry->second.index;
    }
    list.pop_back();
    if (list.empty() && list.capacity() > kKeptCapacity) list = std::vector<Ref>();
    entries_.erase(entry);
    --region.pins;
    return true;
  }

  std::size_t size() const { return entries_.size(); }
  std::span<const Ref> in(const Region& region) const {
    return region.pins == 0 ? std::span<const Ref>() : by_region_[region.index];
  }
  // Calls `visit(std::span<const Ref>)` with those of each region.
  template <class Visit>
  void for_each_run(Visit&& visit) const {
    if (entries_.empty()) return;
    for (const std::vector<Ref>& list : by_region_) visit(std::span(list));
  }
  // Calls `visit(Ref)` for each.
  template <class Visit>
  void for_each(Visit&& visit) const {
    for_each_run([&](std::span<const Ref> objects) {
      for (const Ref object : objects) visit(object);
    });
  }

  void check() const {
    for (const auto& [address, entry] : entries_) {
      const Region& region = space_.region_of(Address(address));
      WEIR_CHECK(region.pins == by_region_[region.index].size(), "a region knows of its pins");
      WEIR_CHECK(in(region)[entry.index] == Ref(Address(address)), "a pin knows its place");
    }
  }

 private:
  // A short list keeps its memory, since a few pins tend to come and go all the time.
  static constexpr std::size_t kKeptCapacity = 15;

  struct Entry {
    std::size_t index = 0;  // in its region's list
    std::uint64_t count = 0;
  };

  Space& space_;
  std::unordered_map<std::uint64_t, Entry> entries_;  // by address
  std::vector<std::vector<Ref>> by_region_;
};

}  // namespace weir::detail
