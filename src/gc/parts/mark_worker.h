// One thread's share of a marking.
#pragma once

#include <cstdint>
#include <deque>

#include "src/gc/parts/mark_bitmap.h"
#include "src/gc/parts/references.h"
#include "src/gc/parts/work_stack.h"
#include "src/object/slot_walk.h"

namespace weir::detail {

// References are pushed unchecked, and an object is tested, marked and scanned in one visit, a few
// visits after it was prefetched. So each object costs one cache miss, and that one is hidden.
class alignas(64) MarkWorker {
 public:
  MarkWorker(const HeapOptions& options, Space& space, const ObjectModel& model, MarkBitmap bitmap,
             const RegionMap<Address>& tams, WorkPool& pool);

  // A marking of a snapshot skips objects above their region's TAMS.
  bool is_snapshot = false;
  std::uint64_t snapshot_number = 0;
  bool is_shared = false;   // other workers are at work
  bool is_in_pause = true;  // if not, objects with trace callbacks wait in `deferred_traces`
  bool has_cuts = false;    // a slice may reach into what has since been cut off its array

  WorkStack stack;
  Discovered discovered;
  std::deque<Ref> deferred_traces;  // which grows with no long copy
  bool has_dropped_work = false;    // that list had no memory
  std::uint64_t marked_bytes = 0;

  void push(Ref object);
  // Does up to `budget` tasks of its own stack, and gives what is left of the budget.
  std::uint64_t drain(std::uint64_t budget);
  // Scans the marked objects of a region whose tasks were dropped.
  void rescan(const Region& region);
  // In a pause: runs the object's trace callback.
  void run_trace_callback(Ref object);
  // Once no worker is at work: passes on its tasks.
  void hand_over(MarkWorker& heir);

 private:
  template <RefEncoding kEncoding, bool kSnapshot, bool kShared>
  std::uint64_t drain(std::uint64_t budget);
  template <RefEncoding kEncoding>
  void scan_mapped(Ref object, std::uint64_t slot_map);
  template <RefEncoding kEncoding>
  void visit(Ref object);
  template <RefEncoding kEncoding>
  void scan_slice(Task slice);
  template <RefEncoding kEncoding>
  void scan_irregular(Ref object, const TypeRecord& record, Span window);
  template <RefEncoding kEncoding>
  void scan_tail_map(Ref object, const TypeRecord& record, Span window);
  Span without_cut(Span part) const;
  void follow(Ref target);
  bool try_mark_short_data(Ref object, const Shape& shape, bool is_shared_now);
  bool mark(Ref object, Header header);
  void push_slices(Span elements, std::uint64_t flags = 0);
  void scan_unmapped(Ref object, const TypeRecord& record, Span window);
  void scan_stack(Ref object);
  void overflow(Task task);

  ObjectModel model_;
  MarkBitmap bitmap_;
  RegionMap<Address>::View tams_;
  Space& space_;
  WorkPool& pool_;
  std::uint64_t tail_cost_ = 0;  // in this drain(), of which it may end a snapshot's early
};

}  // namespace weir::detail
