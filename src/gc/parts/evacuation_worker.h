// One thread's share of an evacuation.
#pragma once

#include <array>
#include <cstdint>

#include "src/gc/parts/card_finder.h"
#include "src/gc/parts/copy_space.h"
#include "src/gc/parts/marker.h"
#include "src/gc/parts/references.h"
#include "src/gc/parts/remembered_cards.h"
#include "src/gc/parts/work_stack.h"
#include "src/object/slot_walk.h"

namespace weir::detail {

// What an evacuation's workers share.
struct EvacuationShared {
  Space& space;
  const ObjectModel& model;
  const Marker& marker;
  RememberedCards& remembered;
  WorkPool pool;
  CopySpace copy_space;
  RegionMap<std::atomic<bool>>
      has_kept;  // the regions in which a survivor stays that is not listed as pinned
  bool is_young_only = true;
  CardSearch cards = {};
};

struct EvacuationCounts {
  std::uint64_t cards_searched = 0;
  std::uint64_t cards_scanned = 0;
  std::uint64_t copied_objects = 0;
  std::uint64_t young_copy_bytes = 0;
  std::uint64_t old_copy_bytes = 0;
  std::uint64_t kept_bytes = 0;
  std::uint64_t tenured_bytes = 0;      // of those three, what was old already
  std::uint64_t root_work_bytes = 0;    // see RootWork
  std::uint64_t ambiguous_objects = 0;  // that ambiguous roots have held in place
  std::uint64_t ambiguous_bytes = 0;
  std::chrono::nanoseconds work_duration{};
};

// Copies depth first, so that an object lands near its children. The stack holds slots, and a
// slot's object is prefetched when the slot is pushed.
class alignas(64) EvacuationWorker {
 public:
  EvacuationWorker(const HeapOptions& options, EvacuationShared& shared);

  bool is_shared = false;  // other workers are at work
  WorkStack stack;
  Discovered discovered;
  EvacuationCounts counts;

  void begin(std::uint32_t tenure_age);

  // Copies an object of a region that is being evacuated, or keeps it, once. Says where it is.
  Ref evacuate(Ref object);
  // Before the trace: leaves an object where it is, though its neighbours move.
  void pin(Ref object);
  // Evacuates what a slot refers to, and gives that; null if it holds no reference.
  Ref update(Slot slot);
  // Cleans and scans its share of the dirty cards.
  void scan_cards();
  // Empties its own stack.
  void drain();
  // Scans a reached object whose tasks may have been dropped.
  void rescan(Ref object);

  // Upholds the card and rank invariants for a slot at `place`, if that is old.
  void remember(Address place, Ref target);
  // Retires its buffers.
  void flush();

 private:
  bool is_old(Address place) const { return states_[place] == RegionState::kOld; }

  template <RefEncoding kEncoding>
  void drain();
  template <RefEncoding kEncoding>
  Ref evacuate(Ref object, RegionState state);
  template <RefEncoding kEncoding>
  void scan(Ref object, const Shape& shape, bool is_old);
  template <RefEncoding kEncoding>
  void visit(Address slot, bool is_old);
  template <RefEncoding kEncoding>
  void scan_elements(Span part);
  template <RefEncoding kEncoding>
  void scan_run(const Region& region, Span run);
  template <RefEncoding kEncoding>
  void scan_old_elements(Span part);
  template <RefEncoding kEncoding>
  void scan_irregular(Ref object);
  template <RefEncoding kEncoding>
  void scan_irregular(Ref object, const TypeRecord& record, Span window);
  void remember_old(Address place, Ref target, RegionState target_state);

  void push(Task task);
  Address allocate_slowly(bool& is_old, std::uint64_t size_bytes);
  Ref keep(Ref object, Header header);
  void scan_kept(Ref object, Header header);
  void discard_copy(Span copy, bool is_old);
  void push_slices(Span elements, std::uint64_t flags = 0);
  void scan_unmapped(Ref object, const TypeRecord& record, Span window);
  void scan_stack(Ref object);

  ObjectModel model_;
  RegionMap<RegionState>::View states_;
  std::array<Span, 2> buffers_;  // young, old
  std::uint32_t tenure_age_ = 0;
  bool is_ranking_ = false;
  EvacuationShared& shared_;
  Space& space_;
};

}  // namespace weir::detail
