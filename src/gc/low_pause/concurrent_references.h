// Reference processing for a concurrent marking, in steps and short pauses.
#pragma once

#include <cstdint>

#include "src/gc/heap_parts.h"
#include "src/gc/low_pause/clearing_order.h"
#include "src/gc/low_pause/precleaner.h"

namespace weir::detail {

// Has the result of ReferenceProcessor::process, and leaves to that only what fits one pause or
// cannot be divided. The pre-barriers stay on throughout, so a weak load simply revives its object.
// A slot is cleared only in a pause in which nothing is left to mark.
//
//   kRooting -> kTracing => kGathering => kOrdering -> kClearing => kPruning
//                  ^             ||                        ||          ^^
//                  |             ++========================||==========++  little to do
//                  +------- kRetaining <- kJudging <=======++  finalizers     (=> in a pause)
class ConcurrentReferences {
 public:
  ConcurrentReferences(const HeapParts& heap, Marker& marker)
      : heap_(heap),
        tables_(heap.weak_tables),
        marker_(marker),
        precleaner_(heap.space, heap.model, marker),
        order_(heap.space, heap.model, marker) {}

  // With the snapshot.
  void begin(Pause& pause);
  // After each step of marking. False if there was nothing to do, short of advance().
  bool step(Pause* pause, bool is_marker_dry, std::uint64_t budget);
  // Once the threads' logs, the marker and step() all have nothing left. True if all is done.
  bool advance(Pause& pause);
  // All that is left will be done in the present pause, so nothing need be put in order.
  void hurry() { is_hurried_ = true; }
  // Either takes the steps that are left, if the marks are final, or undoes what it can.
  void abandon(Pause& pause);
  // After the marking: frees a part of what it keeps. False if nothing was left.
  bool discard_some();

  // Whether only the first worker may mark.
  bool is_waiting_for_keys() const { return precleaner_.is_waiting(); }
  // If so, an unmarked object may have lost its weak references, or lead to a condemned one.
  bool is_clearing() const { return has_begun_clearing_ && !are_marks_final(); }
  bool are_marks_final() const { return stage_ == Stage::kPruning; }
  // Of the objects that this marking has found dead.
  std::uint64_t freed_external_bytes() const { return freed_external_bytes_; }

 private:
  enum class Stage : std::uint8_t {
    kRooting,    // pushes the roots that the snapshot has left out
    kTracing,    // waits for a remark to find nothing left to mark
    kGathering,  // lists the weak slots, ephemerons, constants and finalizers of unmarked objects
    kOrdering,   // see ClearingOrder
    kClearing,   // a batch at a time
    kJudging,    // the objects with finalizers that have not been revived in time are dead
    kRetaining,  // pushes those, whose own weak slots need another round
    kPruning,    // the marks are final, and the tables drop the dead
  };

  bool work_on_tables(FunctionRef<bool()> work);
  bool push_roots(std::uint64_t budget);
  bool gather(std::uint64_t budget);
  void gather_from(const WeakHolder& holder);
  bool hold_newcomers(std::uint64_t budget);
  bool judge(std::uint64_t budget);
  bool retain(std::uint64_t budget);
  void ask_weak_tables();
  bool clear_batch(Pause& pause);
  void make_final(Pause& pause);
  bool prune(std::uint64_t budget);
  bool discard_suspects(std::uint64_t& budget);

  HeapParts heap_;
  WeakTables& tables_;
  Marker& marker_;
  Precleaner precleaner_;
  ClearingOrder order_;
  Stage stage_ = Stage::kTracing;
  bool is_hurried_ = false;
  bool has_begun_clearing_ = false;
  std::uint64_t freed_external_bytes_ = 0;
};

}  // namespace weir::detail
