#include "src/roots/object_table.h"

#include <utility>

#include "src/base/native_memory.h"

namespace weir::detail {
namespace {

// With no memory for more buckets, those that there are get longer.
template <class Map>
void insert_node(Map& map, typename Map::node_type&& node) {
  if (try_allocating([&] { map.insert(std::move(node)); })) return;
  constexpr float kNeverRehash = 1e9F;
  map.max_load_factor(kNeverRehash);
  map.insert(std::move(node));
  map.max_load_factor(1);
}

}  // namespace

std::uint64_t ObjectTable::get(Ref object) const {
  if (size_ == 0) return 0;
  const Map& map = space_.is_young(object) ? young_ : old_[region_index(object)];
  const auto entry = map.find(object.address().bits());
  return entry == map.end() ? 0 : entry->second;
}

void ObjectTable::set(Ref object, std::uint64_t value) {
  if (old_.empty()) old_.resize(space_.region_count());
  Map& map = space_.is_young(object) ? young_ : old_[region_index(object)];
  if (value == 0) {
    if (const auto node = map.extract(object.address().bits())) count_out(node.mapped());
    return;
  }
  const auto [entry, is_new] = map.try_emplace(object.address().bits());
  size_ += is_new ? 1 : 0;
  total_ += value - std::exchange(entry->second, value);
}

void ObjectTable::sweep(Extent extent, const WeakSweep& fates) {
  if (size_ == 0 || extent == Extent::kSuspects) return;
  // An entry that changes waits aside, since its new key may be another's old one.
  Map changed = std::exchange(young_, {});
  for_each_region_in(extent, space_, [&](std::uint32_t index) {
    Map& map = old_[index];
    for (auto entry = map.begin(); entry != map.end();) {
      const Ref object{Address(entry->first)};
      const auto current = entry++;
      if (fates.survivor(object) != object) insert_node(changed, map.extract(current));
    }
    if (map.empty()) map = Map();
  });
  while (!changed.empty()) {
    auto node = changed.extract(changed.begin());
    const Ref survivor = fates.survivor(Ref(Address(node.key())));
    if (!survivor) {
      count_out(node.mapped());
      continue;
    }
    node.key() = survivor.address().bits();
    insert_node(fates.is_young(survivor) ? young_ : old_[region_index(survivor)], std::move(node));
  }
}

void ObjectTable::begin_pruning() { pruned_ = {.region = size_ == 0 ? old_.size() : 0}; }

bool ObjectTable::prune(std::uint64_t& budget, const WeakSweep& fates) {
  for (; pruned_.region < old_.size(); pruned_ = {.region = pruned_.region + 1}) {
    Map& map = old_[pruned_.region];
    if (std::exchange(pruned_.bucket_count, map.bucket_count()) != map.bucket_count())
      pruned_.bucket = 0;
    for (; !map.empty() && pruned_.bucket < map.bucket_count(); ++pruned_.bucket, --budget) {
      if (budget == 0) return false;
      for (auto entry = map.begin(pruned_.bucket); entry != map.end(pruned_.bucket);) {
        const auto [key, value] = *entry++;
        if (fates.survivor(Ref(Address(key)))) continue;
        map.erase(key);
        count_out(value);
      }
    }
    if (map.empty()) map = Map();
  }
  return true;
}

}  // namespace weir::detail
