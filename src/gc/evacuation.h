// Empties the young regions, and perhaps some old ones, in one pause.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "src/gc/evacuator.h"
#include "src/gc/workers.h"

namespace weir::detail {

struct EvacuationPlan {
  // Makes every young region old as it stands, without tracing it.
  bool promotes_in_place = false;
  std::uint32_t tenure_age = 0;
  // Whatever points into these is in their remembered sets, or on a dirty card.
  std::vector<Region*> old_regions = {};
  std::uint32_t workers = 1;
};

class Evacuation final : private Tracer {
 public:
  Evacuation(Runtime& runtime, Workers& workers, const Marking& marking,
             RememberedSets& remembered);

  // The threads' buffers are retired, and their card queues flushed.
  EvacuationWork run(const EvacuationPlan& plan);
  // Later promotions go to a new region.
  void close_old_region() { shared_.copy_space.close_old_region(); }
  std::uint64_t overflow_count() const { return shared_.pool.overflow_count(); }

 private:
  void promote_in_place();
  void choose_regions(const EvacuationPlan& plan);
  Span cards_to_search(const Region& region);
  void plan_card_search(const EvacuationPlan& plan);
  void trace(std::uint32_t workers);
  template <class Visit>
  void walk_evacuated(const Region& region, Visit&& visit) const;
  void rescan(const Region& region);
  void report_objects() const;
  void settle_regions();
  void tidy_kept_region(const Region& region, Evacuator& evacuator) const;
  EvacuationWork count_work();

  // Tracer
  Ref survivor(Ref object) const override;
  bool is_young_only() const override { return is_young_only_; }
  bool is_young(Ref survivor) const override { return space_.is_young(survivor); }
  Ref retain(Ref object) override { return evacuators_[0].evacuate(object); }
  void drain() override;
  Findings& findings() override;
  void remember(Slot slot, Ref target) override { evacuators_[0].remember(slot.address, target); }

  Runtime& runtime_;
  Space& space_;
  Workers& workers_;
  EvacuationShared shared_;
  std::deque<Evacuator> evacuators_;
  std::vector<Region*> regions_;  // being evacuated
  bool is_young_only_ = true;
};

}  // namespace weir::detail
