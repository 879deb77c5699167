// The second half of a full collection: frees dead regions, and slides the rest together.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

#include "src/gc/garbage_collector.h"
#include "src/gc/parts/marker.h"

namespace weir::detail {

// Objects keep their order. A forwarding address is computed, not stored: it is the region's
// destination plus the marked bytes that precede the object. So each region is updated and moved in
// one visit, by any worker. Afterwards every region in use is old, and all cards are clean.
class Compactor final : private WeakSweep {
 public:
  Compactor(Space& space, const ObjectModel& model, Allocator& allocator, WorkerGang& gang,
            Marker& marker, Observer& observer);

  // The marks are final. Ends the marking. Gives the live bytes in the regions that had been
  // promoted in bulk.
  std::uint64_t run(Pause& pause, Compaction compaction, RootSet& roots, WeakTables& weak_tables);

 private:
  // The objects below `split` go to one region, and the others to the next.
  struct Move {
    bool stays = true;
    Address split;
    Address below;  // where the region's first live byte goes
    Address above;  // where it would go, if it went with the objects from `split` on
  };
  struct Progress {
    std::uint64_t live_bytes = 0;
    Address new_top;                       // null unless objects move here
    std::atomic<bool> is_occupied{false};  // by objects that have yet to move
  };

  Progress& progress(const Region& region) { return progress_[region.index]; }
  std::uint64_t live_bytes_before(Address place) const {
    return (*block_offsets_)[place] + bitmap_.marked_bytes_before(place);
  }
  Ref forward(Ref object) const;

  void measure(const Region& region);
  void release_dead_regions();
  void plan(Compaction compaction);
  Address find_split(const Region& region, std::uint64_t room_bytes) const;
  bool list_reported_roots(Pause& pause, RootSet& roots);
  void update_roots(Pause& pause, RootSet& roots);
  void report_moves() const;
  template <RefEncoding kEncoding>
  void update_slots(const Region& region) const;
  void slide(const Region& region);
  void offer_holes(Compaction compaction);
  void settle_regions();

  // WeakSweep
  Ref survivor(Ref object) const override;
  bool is_young_only() const override { return false; }
  bool is_young(Ref /*survivor*/) const override { return false; }

  Space& space_;
  Allocator& allocator_;
  Observer& observer_;
  WorkerGang& gang_;
  Marker& marker_;
  const ObjectModel model_;
  const MarkBitmap bitmap_;
  // During a run: the live bytes in the region before each block.
  std::optional<StartTable::Loan> block_offsets_;
  RegionMap<Move> moves_;
  std::vector<Progress> progress_;
  std::vector<Region*> live_regions_;
  std::vector<Region*> destinations_;
  std::vector<std::pair<Slot, Ref>> reported_roots_;
  bool has_moves_ = false;
};

}  // namespace weir::detail
