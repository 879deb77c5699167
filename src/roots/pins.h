// The objects that are held alive and in place.
#pragma once

#include <cstdint>
#include <unordered_map>

#include "src/base/check.h"
#include "src/space/space.h"

namespace weir::detail {

// Used under the heap's lock.
class Pins {
 public:
  explicit Pins(Space& space) : space_(space) {}

  void pin(Ref object) {
    Entry& entry = entries_[object.address().bits()];
    entry.object = object;
    if (entry.count++ == 0) ++space_.region_of(object.address()).pins;
  }
  // False if the object is not pinned.
  [[nodiscard]] bool unpin(Ref object) {
    const auto entry = entries_.find(object.address().bits());
    if (entry == entries_.end()) return false;
    if (--entry->second.count != 0) return true;
    entries_.erase(entry);
    --space_.region_of(object.address()).pins;
    return true;
  }

  // Calls `visit(Ref&)` for each.
  template <class Visit>
  void for_each(Visit&& visit) {
    for (auto& [address, entry] : entries_) visit(entry.object);
  }

  void check() const {
    for (const auto& [address, entry] : entries_) {
      WEIR_CHECK(entry.object.address().bits() == address, "a pinned object never moves");
      WEIR_CHECK(space_.region_of(Address(address)).pins != 0, "a region knows of its pins");
    }
  }

 private:
  struct Entry {
    Ref object;
    std::uint64_t count = 0;
  };

  Space& space_;
  std::unordered_map<std::uint64_t, Entry> entries_;  // by address
};

}  // namespace weir::detail
