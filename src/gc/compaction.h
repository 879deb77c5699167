// The second half of a full collection: frees dead regions, and slides the rest together.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "src/gc/marking.h"

namespace weir::detail {

// Objects keep their order. A forwarding address is computed, not stored: it is the region's
// destination plus the marked bytes that precede the object. So each region is updated and moved in
// one visit, by any worker. Afterwards every region in use is old, and all cards are clean.
class Compaction final : private WeakSweep {
 public:
  enum class Effort : std::uint8_t {
    kSweep,   // moves nothing
    kUsual,   // leaves nearly full regions where they are
    kUtmost,  // moves all that can move, and offers what is left over as holes
  };

  Compaction(Runtime& runtime, Workers& workers, Marking& marking);

  // The marks are final. Ends the marking. Gives the live bytes in the regions that had been
  // promoted untraced.
  std::uint64_t run(Effort effort);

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
    return starts_.entry(place) + bitmap_.marked_bytes_before(place);
  }
  Ref forward(Ref object) const;

  void measure(const Region& region);
  void release_dead_regions();
  void plan(Effort effort);
  Address find_split(const Region& region, std::uint64_t room_bytes) const;
  void update_roots();
  void report_moves() const;
  template <RefEncoding kEncoding>
  void update_slots(const Region& region) const;
  void slide(const Region& region);
  void offer_holes(Effort effort);
  void settle_regions();

  // WeakSweep
  Ref survivor(Ref object) const override;
  bool is_young_only() const override { return false; }
  bool is_young(Ref /*survivor*/) const override { return false; }

  Runtime& runtime_;
  Space& space_;
  Workers& workers_;
  Marking& marking_;
  const ObjectModel model_;
  const MarkBitmap bitmap_;
  const StartTable& starts_;  // borrowed: the live bytes in the region before each block
  RegionMap<Move> moves_;
  std::vector<Progress> progress_;
  std::vector<Region*> live_regions_;
  std::vector<Region*> destinations_;
  bool has_moves_ = false;
};

}  // namespace weir::detail
