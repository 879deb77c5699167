// The second half of a full collection: frees dead regions, and slides the rest together.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>
#include <vector>

#include "src/gc/parts/compaction_plan.h"

namespace weir::detail {

// Each region is updated and moved in one visit, by any worker. By page, one worker does the
// moving, and gives up pages behind it as it takes new ones. Afterwards every region in use is old,
// and all cards are clean.
class Compactor final : private WeakSweep {
 public:
  Compactor(Space& space, const ObjectModel& model, Allocator& allocator, WorkerGang& gang,
            Marker& marker, Observer& observer);

  // The marks are final. Ends the marking. Gives the live bytes in the regions that had been
  // promoted in bulk.
  std::uint64_t run(Pause& pause, Compaction compaction, RootSet& roots, WeakTables& weak_tables);

 private:
  bool list_reported_roots(Pause& pause, RootSet& roots);
  void update_roots(Pause& pause, RootSet& roots);
  void report_moves() const;
  void update_slot(Slot slot) const;
  void update_unmapped(Ref object, const TypeRecord& record, Span window) const;
  template <RefEncoding kEncoding>
  void update_slots(const Region& region) const;
  void slide(const Region& region);
  void slide_by_page(Region& region);
  void move_runs(Span part, Address& to) const;
  void offer_holes(Compaction compaction);

  // WeakSweep
  Ref survivor(Ref object) const override {
    return plan_.is_live(object) ? plan_.forward(object) : Ref();
  }
  bool is_young_only() const override { return false; }
  bool is_young(Ref /*survivor*/) const override { return false; }

  Space& space_;
  Allocator& allocator_;
  Observer& observer_;
  WorkerGang& gang_;
  Marker& marker_;
  const ObjectModel model_;
  const MarkBitmap bitmap_;
  CompactionPlan plan_;
  RegionMap<std::atomic<bool>> is_occupied_;  // by objects that have yet to move
  std::vector<std::pair<Slot, Ref>> reported_roots_;
};

}  // namespace weir::detail
