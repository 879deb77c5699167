// A number beside each of some objects that do not move.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "src/base/scratch_list.h"
#include "src/space/space.h"

namespace weir::detail {

// Memory is taken for each page of the heap in which a label is used: half as much as the page.
class ObjectLabels {
 public:
  explicit ObjectLabels(Space& space) : space_(space) {}

  // It is 0 at first, and stays in place. Throws std::bad_alloc.
  std::uint32_t& operator[](Ref object) {
    const Region& region = space_.region_of(object.address());
    if (region.index >= regions_.size()) regions_.resize(region.index + 1);
    Pages& pages = regions_[region.index];
    if (pages.empty()) pages.resize(space_.region_bytes() / kPageBytes);
    const std::uint64_t offset = object.address() - region.bottom;
    Page*& page = pages[offset / kPageBytes];
    if (page == nullptr) {
      pages_.push_back({});
      page = &pages_.back();
    }
    return (*page)[offset % kPageBytes / kWordBytes];
  }

  // Needs no memory. Null only if the label is 0.
  std::uint32_t* find(Ref object) const {
    const Region& region = space_.region_of(object.address());
    const std::uint64_t offset = object.address() - region.bottom;
    if (region.index >= regions_.size() || offset / kPageBytes >= regions_[region.index].size())
      return nullptr;
    Page* const page = regions_[region.index][offset / kPageBytes];
    return page == nullptr ? nullptr : &(*page)[offset % kPageBytes / kWordBytes];
  }

  // Frees labels out of `budget`. True once none is left.
  bool discard(std::uint64_t& budget) {
    regions_.clear();
    return pages_.discard(budget);
  }

 private:
  static constexpr std::uint64_t kPageBytes = 4 * kKiB;

  using Page = std::array<std::uint32_t, kPageBytes / kWordBytes>;
  using Pages = std::vector<Page*>;

  Space& space_;
  std::vector<Pages> regions_;
  ScratchList<Page> pages_;
};

}  // namespace weir::detail
