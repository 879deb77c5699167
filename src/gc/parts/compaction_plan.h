// Where a compaction puts each live object.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "src/gc/garbage_collector.h"
#include "src/gc/parts/marker.h"
#include "src/gc/parts/pinned_objects.h"

namespace weir::detail {

// Objects keep their order. A forwarding address is computed, not stored: it is the region's
// destination plus the marked bytes that precede the object.
//
// A region with a pinned object stays as it is. By page it may be *cleared* instead: the pinned
// objects lose their marks for a while, so that the others leave as if those were dead.
class CompactionPlan {
 public:
  // The objects below `split` go to one region, and the others to the next.
  struct Move {
    bool stays = true;
    bool is_cleared = false;
    Address split;
    Address below;  // where the region's first live byte goes
    Address above;  // where it would go, if it went with the objects from `split` on
  };

  CompactionPlan(Space& space, const ObjectModel& model, WorkerGang& gang, const Marker& marker);

  // The marks are final. Frees the dead regions, and borrows the start table until
  // end_forwarding().
  void make(Pause& pause, Compaction compaction, RootSet& roots, Statistics& statistics);
  void end_forwarding() { block_offsets_.reset(); }
  // Makes old regions of the destinations and of those that stay, and frees the others.
  void settle_regions();

  std::span<Region* const> live_regions() const { return live_regions_; }
  bool has_moves() const { return has_moves_; }
  const Move& move_of(Address place) const { return moves_[place]; }
  std::span<const Span> pinned_in(const Region& region) const {
    return pinned_.in(space_.extent(region));
  }
  std::uint64_t bulk_promoted_live_bytes() const { return bulk_promoted_live_bytes_; }

  // Of a live object.
  [[gnu::always_inline]] Ref forward(Ref object) const {
    const Address from = object.address();
    const Move& move = moves_[from];
    if (move.stays || (move.is_cleared && !bitmap_.is_marked(from))) return object;
    return Ref((from < move.split ? move.below : move.above) + live_bytes_before(from));
  }
  bool is_live(Ref object) const;

 private:
  struct Contents {
    std::uint64_t live_bytes = 0;
    bool is_pinned = false;
    Address new_top;  // null unless objects move here
  };

  Contents& contents(const Region& region) { return contents_[region.index]; }
  [[gnu::always_inline]] std::uint64_t live_bytes_before(Address place) const {
    return (*block_offsets_)[place] + bitmap_.marked_bytes_before(place);
  }

  void list_pinned(Pause& pause, RootSet& roots, Statistics& statistics);
  void measure(const Region& region);
  void drop_dead_space();
  bool is_worth_clearing(const Region& region);
  void choose_move(const Region& region, Compaction compaction);
  Region* next_destination(const Region& source);
  void place(const Region& source);
  Address find_split(const Region& region, std::uint64_t room_bytes) const;

  Space& space_;
  const ObjectModel model_;
  WorkerGang& gang_;
  const Marker& marker_;
  const MarkBitmap bitmap_;
  // The live bytes in the region before each block.
  std::optional<StartTable::Loan> block_offsets_;
  RegionMap<Move> moves_;
  std::vector<Contents> contents_;
  PinnedObjects pinned_;
  bool are_all_pinned_listed_ = true;
  std::vector<Region*> live_regions_;
  std::vector<Region*> destinations_;

  Span room_;  // what is left of the last destination
  std::uint32_t next_low_ = 0;
  std::uint32_t next_high_ = 0;
  bool has_moves_ = false;
  std::uint64_t bulk_promoted_live_bytes_ = 0;
};

}  // namespace weir::detail
