// Finds the object that an address lies in.
#pragma once

#include <algorithm>

#include "src/space/space.h"

namespace weir::detail {

// For one pause, while the regions are walkable and nothing has moved. Asked in ascending order, it
// walks no object twice.
class ObjectFinder {
 public:
  ObjectFinder(Space& space, const ObjectModel& model) : space_(space), model_(model) {}

  // Null for a place in no object. The object may be dead.
  Ref find(Address place) {
    if (!space_.range().contains(place)) return {};
    if (!last_.contains(place)) {
      Region& region = space_.region_of(place);
      if (!region.used().contains(place)) return {};
      const Address start = start_below(region, place);
      const bool is_nearer = start < last_.end && last_.end <= place && !region.is_large();
      model_.walk_objects({is_nearer ? last_.end : start, place + 1},
                          [this](Ref object, std::uint64_t size_bytes, const Shape&) {
                            last_ = {object.address(), object.address() + size_bytes};
                          });
    }
    const Ref object(last_.begin);
    return is_filler(Header::of(object)) ? Ref() : object;
  }

 private:
  Address start_below(Region& region, Address place) {
    if (region.is_large()) return region.head->bottom;
    StartTable& starts = space_.starts();
    if (generation_of(space_.state(region)) == Generation::kYoung)
      return starts.anchor_below(region, place);
    starts.index(region, place + 1, model_);
    return starts.object_at(region, align_down(place, kCardBytes));
  }

  Space& space_;
  const ObjectModel& model_;
  Span last_;  // the last object or filler that was walked
};

}  // namespace weir::detail
