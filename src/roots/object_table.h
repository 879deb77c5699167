// A number for some objects, kept outside the heap.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <utility>

#include "src/base/native_memory.h"
#include "weir/value.h"
#include "weir/weak_table.h"

namespace weir::detail {

// Young entries are kept apart, so that a young collection does not pay for the old ones.
class ObjectTable {
 public:
  // 0 if there is no entry.
  std::uint64_t get(Ref object, bool is_young) const {
    const Map& map = is_young ? young_ : old_;
    const auto entry = map.find(object.address().bits());
    return entry == map.end() ? 0 : entry->second;
  }

  // 0 erases.
  void set(Ref object, bool is_young, std::uint64_t value) {
    const std::uint64_t before = get(object, is_young);
    Map& map = is_young ? young_ : old_;
    if (value == 0) {
      map.erase(object.address().bits());
    } else {
      map[object.address().bits()] = value;
    }
    total_ += value - before;
  }

  std::uint64_t size() const { return young_.size() + old_.size(); }
  std::uint64_t total() const { return total_; }

  void sweep(const WeakSweep& sweep) {
    // An entry that changes waits aside, since its new key may be another's old one.
    Map changed = std::exchange(young_, {});
    for (auto entry = old_.begin(); !sweep.is_young_only() && entry != old_.end();) {
      const Ref object{Address(entry->first)};
      const auto current = entry++;
      if (sweep.survivor(object) != object) insert(changed, old_.extract(current));
    }
    while (!changed.empty()) {
      auto node = changed.extract(changed.begin());
      const Ref survivor = sweep.survivor(Ref(Address(node.key())));
      if (!survivor) {
        total_ -= node.mapped();
        continue;
      }
      node.key() = survivor.address().bits();
      insert(sweep.is_young(survivor) ? young_ : old_, std::move(node));
    }
  }

 private:
  using Map = std::unordered_map<std::uint64_t, std::uint64_t>;

  // With no memory for more buckets, those that there are get longer.
  static void insert(Map& map, Map::node_type&& node) {
    if (try_allocating([&] { map.insert(std::move(node)); })) return;
    constexpr float kNeverRehash = 1e9F;
    map.max_load_factor(kNeverRehash);
    map.insert(std::move(node));
    map.max_load_factor(1);
  }

  Map young_;
  Map old_;
  std::uint64_t total_ = 0;
};

}  // namespace weir::detail
