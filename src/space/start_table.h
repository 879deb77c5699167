// Finds the object at the start of a card.
#pragma once

#include <cstdint>
#include <span>

#include "src/base/check.h"
#include "src/space/card_table.h"
#include "src/space/region.h"

namespace weir::detail {

// For each card of an old region, the distance back to the object that covers its first byte. A
// region is indexed by a walk when a card scan first needs it, so copying, compacting and promoting
// in place pay nothing for it.
class StartTable {
 public:
  explicit StartTable(Reservation& heap)
      : biased_(heap.add_table(kCardShift - kEntryShift, "the object-start table")) {}

  // The table's memory, lent as scratch: a number for each card. While a loan lasts the table
  // itself may not be used, and afterwards its regions are indexed afresh.
  class Loan {
   public:
    Loan(StartTable& table, std::span<Region* const> regions) : table_(table) {
      table.check_not_lent();
      table.is_lent_ = true;
      for (Region* region : regions) region->indexed_top = region->first;
    }
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan() { table_.is_lent_ = false; }

    std::uint32_t& operator[](Address place) const { return entry_at(biased_, place); }

   private:
    StartTable& table_;
    Address biased_ = table_.biased_;
  };

  void prefetch(Address card) const { __builtin_prefetch(&entry(card)); }

  void record(Span object) const {
    check_not_lent();
    for (Address card = align_up(object.begin, kCardBytes); card < object.end; card += kCardBytes) {
      entry(card) = static_cast<std::uint32_t>(card - object.begin);
    }
  }

  // Young regions are never indexed. Instead, a buffer or a lone object may leave its start at a
  // few cards, so that a search for an object has somewhere near to walk from.
  void anchor(Span taken) const {
    check_not_lent();
    for (Address card = align_up(taken.begin, kAnchorBytes); card < taken.end;
         card += kAnchorBytes) {
      entry(card) = static_cast<std::uint32_t>(card - taken.begin);
    }
  }
  // The start of some object or filler at or below `place`, in a young region of small objects.
  Address anchor_below(const Region& region, Address place) const {
    const Address card = align_down(place, kAnchorBytes);
    return region.has_anchors && card > region.first ? card - entry(card) : region.first;
  }

  // Makes the table valid at least up to `limit`.
  void index(Region& region, Address limit, const ObjectModel& model) const {
    check_not_lent();
    if (region.is_large() || region.indexed_top >= limit) return;
    Address card = align_up(region.indexed_top, kCardBytes);
    region.indexed_top = model.walk_objects(
        {region.indexed_top, limit}, [&](Ref object, std::uint64_t size_bytes, const Shape& shape) {
          if (shape.has_trace_callback()) region.may_hold_traced = true;
          for (; card < object.address() + size_bytes; card += kCardBytes) {
            entry(card) = static_cast<std::uint32_t>(card - object.address());
          }
        });
  }

  // The start of the object or filler that covers `card`, a card's first address. Where a hole has
  // been split, it may be that of an earlier part.
  Address object_at(const Region& region, Address card) const {
    WEIR_CHECK(region.is_large() || card < region.indexed_top, "a card is indexed before its scan");
    return region.is_large() ? region.head->bottom : card - entry(card);
  }

 private:
  static constexpr int kEntryShift = 2;
  static constexpr std::uint64_t kAnchorBytes = 16 * kKiB;

  static std::uint32_t& entry_at(Address biased, Address place) {
    return *(biased + (place.bits() >> kCardShift << kEntryShift)).as<std::uint32_t>();
  }
  std::uint32_t& entry(Address place) const { return entry_at(biased_, place); }
  void check_not_lent() const { WEIR_CHECK(!is_lent_, "the start table is not used while lent"); }

  Address biased_;
  bool is_lent_ = false;
};

}  // namespace weir::detail
