// Does beside the mutators what it can of reference processing, so that the remark has little left.
#pragma once

#include <array>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "src/gc/parts/marker.h"

namespace weir::detail {

// It marks the values of ephemerons as their keys are marked, and forgets each weak holder whose
// objects are all marked. Such a holder needs no second look: whatever a mutator stores there is
// held strongly, and so is marked by the end.
//
// The remark looks again at the other holders. So a value that is missed here is only marked late.
class Precleaner {
 public:
  Precleaner(const ObjectModel& model, Marker& marker) : model_(model), marker_(marker) {}

  // Whether values are waiting for their keys. Only the first worker reports those.
  bool is_waiting() const { return waiting_count_ != 0; }
  // After each step of marking: pushes the values of the keys that it has marked. False if none.
  bool wake();
  // Once the marker has run dry: looks at about `budget` weak slots. False if none was left.
  bool sort_holders(std::uint64_t budget);
  // In the remark, with nothing left to sort: gives the marker the holders that still matter.
  void hand_back();

  // After the marking: frees a part of what it keeps. False if nothing was left.
  bool discard_some();
  void clear();

 private:
  // By the address of the key. With many tables, none takes long to grow or to free.
  using Table = std::unordered_multimap<std::uint64_t, Ref>;
  static constexpr std::size_t kTableCount = 127;

  Table& table_of(Ref key) { return waiting_[key.address().bits() / kWordBytes % kTableCount]; }
  bool is_settled(const WeakHolder& holder, std::uint64_t& slot_count);
  bool resolve(PlacedList ephemeron);

  const ObjectModel& model_;
  Marker& marker_;
  std::vector<WeakHolder> unsorted_;
  std::vector<WeakHolder> unsettled_;
  std::array<Table, kTableCount> waiting_;
  std::uint64_t waiting_count_ = 0;
  ReachedLog reached_;
};

}  // namespace weir::detail
