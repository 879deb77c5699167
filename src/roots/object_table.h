// A number for some objects, kept outside the heap.
#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "src/roots/extent.h"
#include "weir/value.h"
#include "weir/weak_table.h"

namespace weir::detail {

// One map for the young generation and one for each region, so that a collection pays only for the
// objects that it may move or free.
class ObjectTable {
 public:
  explicit ObjectTable(Space& space) : space_(space) {}

  // 0 if there is no entry.
  std::uint64_t get(Ref object) const;
  // 0 erases.
  void set(Ref object, std::uint64_t value);

  std::uint64_t size() const { return size_; }
  std::uint64_t total() const { return total_; }

  void sweep(Extent extent, const WeakSweep& fates);

  // Erases the entries of dead old objects in steps, between which the table may be used, and
  // young collections run. A step works out of `budget`, and the last gives true.
  void begin_pruning();
  bool prune(std::uint64_t& budget, const WeakSweep& fates);

 private:
  using Map = std::unordered_map<std::uint64_t, std::uint64_t>;

  std::uint32_t region_index(Ref object) const { return space_.region_of(object.address()).index; }
  void count_out(std::uint64_t value) {
    total_ -= value;
    --size_;
  }

  Space& space_;
  Map young_;
  std::vector<Map> old_;  // by region, from the first entry on
  std::uint64_t size_ = 0;
  std::uint64_t total_ = 0;

  // How far pruning has come. The bucket means something only while their count stays the same.
  struct Cursor {
    std::size_t region = 0;
    std::size_t bucket = 0;
    std::size_t bucket_count = 0;
  } pruned_;
};

}  // namespace weir::detail
