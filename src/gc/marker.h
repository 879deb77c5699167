// One thread's share of a marking.
#pragma once

#include <cstdint>
#include <vector>

#include "src/gc/mark_bitmap.h"
#include "src/gc/references.h"
#include "src/gc/remembered_sets.h"
#include "src/gc/work_stack.h"

namespace weir::detail {

// References are pushed unchecked, and an object is tested, marked and scanned in one visit, a few
// visits after it was prefetched. So each object costs one cache miss, and that one is hidden.
class alignas(64) Marker {
 public:
  Marker(Runtime& runtime, MarkBitmap bitmap, const RegionMap<Address>& limits, WorkPool& pool,
         RememberedSets& remembered);

  // A marking of a snapshot skips objects above their region's limit, and feeds the remembered
  // sets.
  bool is_snapshot = false;
  bool is_shared = false;   // other markers are at work
  bool is_in_pause = true;  // if not, objects with trace callbacks wait in `untraced`

  WorkStack stack;
  Findings findings;
  std::vector<Ref> untraced;
  std::uint64_t marked_bytes = 0;

  void push(Ref object);
  // Does up to `budget` tasks of its own stack, and gives what is left of the budget.
  std::uint64_t drain(std::uint64_t budget);
  // Scans the marked objects of a region whose tasks were dropped.
  void rescan(const Region& region);
  void trace(Ref object);
  // The references that it has kept for the remembered sets, as one of several markers.
  std::size_t logged_count() const { return to_remember_.size(); }
  // Once no marker is at work: passes on its tasks, and those references.
  void hand_over(Marker& heir);

 private:
  template <RefEncoding kEncoding, bool kSnapshot, bool kShared>
  std::uint64_t drain(std::uint64_t budget);
  template <RefEncoding kEncoding>
  void scan_mapped(Ref object, std::uint64_t slot_map);
  template <RefEncoding kEncoding>
  void visit(Ref object);
  template <RefEncoding kEncoding>
  void scan_slice(Task slice);
  void remember(Address place, Ref target);
  void follow(Address place, Ref target);
  bool mark(Ref object, Header header);
  void scan_rest(Ref object, const Shape& shape);
  void scan_record(Ref object, const TypeRecord& record);
  void overflow(Task task);

  ObjectModel model_;
  MarkBitmap bitmap_;
  RegionMap<Address>::View limits_;
  Space& space_;
  WorkPool& pool_;
  RememberedSets& remembered_;
  RememberedLog to_remember_;
};

}  // namespace weir::detail
