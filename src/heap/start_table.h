// Finds the object at the start of a card.
#pragma once

#include <cstdint>

#include "src/heap/card_table.h"
#include "src/heap/mapping.h"
#include "src/heap/region.h"

namespace weir::detail {

// For each card of an old region, the distance back to the object that covers its first byte. A
// region is indexed by a walk when a card scan first needs it, so copying, compacting and promoting
// in place pay nothing for it.
class StartTable {
 public:
  StartTable(Span heap, const HeapOptions& options)
      : table_(Mapping::anywhere((heap.size_bytes() >> kCardShift) * sizeof(std::uint32_t),
                                 "the object-start table")),
        biased_(table_.begin() - (heap.begin.bits() >> kCardShift) * sizeof(std::uint32_t)) {
    table_.prepare(options, kCardBytes / sizeof(std::uint32_t));
  }

  // A compaction voids the table, and borrows its entries.
  std::uint32_t& entry(Address place) const {
    return *(biased_ + (place.bits() >> kCardShift) * sizeof(std::uint32_t)).as<std::uint32_t>();
  }

  void record(Span object) const {
    for (Address card = align_up(object.begin, kCardBytes); card < object.end; card += kCardBytes) {
      entry(card) = static_cast<std::uint32_t>(card - object.begin);
    }
  }

  // Makes the table valid at least up to `limit`.
  void index(Region& region, Address limit, const ObjectModel& model) const {
    if (region.is_large() || region.indexed_top >= limit) return;
    Address card = align_up(region.indexed_top, kCardBytes);
    region.indexed_top = model.walk(
        {region.indexed_top, limit}, [&](Ref object, std::uint64_t size_bytes, const Shape& shape) {
          if (shape.rest == Shape::Rest::kRecord && shape.record->trace)
            region.may_hold_traced = true;
          for (; card < object.address() + size_bytes; card += kCardBytes) {
            entry(card) = static_cast<std::uint32_t>(card - object.address());
          }
        });
  }

  // The start of the object or filler that covers `card`, a card's first address.
  Address object_at(const Region& region, Address card) const {
    return region.is_large() ? region.head->bottom : card - entry(card);
  }

 private:
  Mapping table_;
  Address biased_;
};

}  // namespace weir::detail
