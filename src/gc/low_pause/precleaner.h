// Follows ephemerons beside the mutators, and sifts the weak holders that a marking finds.
#pragma once

#include <cstdint>

#include "src/base/scratch_list.h"
#include "src/gc/low_pause/object_labels.h"
#include "src/gc/parts/marker.h"

namespace weir::detail {

// It marks the values of ephemerons as their keys are marked, and forgets each weak holder whose
// objects are all marked. Such a holder needs no second look: whatever a mutator stores there is
// held strongly, and so is marked by the end.
//
// The other holders are *unsettled*, and are looked at again. So a value that is missed here is
// still marked, at that second look.
class Precleaner {
 public:
  Precleaner(Space& space, const ObjectModel& model, Marker& marker)
      : model_(model), marker_(marker), first_waiting_(space) {}

  // Whether values are waiting for their keys. Only the first worker reports those.
  bool is_waiting() const { return waiting_count_ != 0; }
  // After each step of marking. False if it had nothing to do.
  bool step(bool is_marker_dry, std::uint64_t budget);
  // Gives up unsettled holders, of about `budget` slots in all. False if there was none.
  bool take_unsettled(std::uint64_t budget, FunctionRef<void(const WeakHolder&)> take);

  bool has_live_key(PlacedList ephemeron) const;
  // False if all are marked already.
  bool push_values(PlacedList ephemeron);
  // Leaves its weak slots and ephemerons to a later collection.
  void hold_strongly(const WeakHolder& holder);

  // After the marking: frees a part of what it keeps. False if nothing was left.
  bool discard_some();
  void clear();

 private:
  // A value that waits for its key. They are numbered from 1, and 0 is none.
  struct Waiting {
    Ref value;
    std::uint32_t next;  // for the same key
  };

  void collect_holders();
  void list(ScratchList<WeakHolder>& holders, const WeakHolder& holder);
  bool wake(std::uint64_t budget);
  bool sort_holders(std::uint64_t budget);
  WeakHolder take_slice();
  Span tail_of(const WeakHolder& holder) const;
  std::uint64_t cost_of(const WeakHolder& holder) const;
  bool is_settled(const WeakHolder& holder);
  bool resolve(PlacedList ephemeron);
  void wait_for(Ref key, Ref value);

  const ObjectModel& model_;
  Marker& marker_;
  ScratchList<WeakHolder> unsorted_;
  ScratchList<WeakHolder> unsettled_;
  bool has_held_ = false;  // a holder that there was no memory to list
  ScratchList<Waiting> waiting_;
  ObjectLabels first_waiting_;       // by key
  std::uint64_t waiting_count_ = 0;  // of those, the ones that have not been woken
  ReachedLog reached_;
};

}  // namespace weir::detail
