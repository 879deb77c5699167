// Empties the young regions, and perhaps some old ones, in one pause.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "src/gc/observer.h"
#include "src/gc/parts/evacuation_worker.h"
#include "src/gc/parts/pinned_objects.h"
#include "src/gc/parts/root_scan.h"
#include "src/gc/parts/worker_gang.h"
#include "src/gc/policy/young_generation.h"
#include "src/roots/root_set.h"
#include "src/roots/weak_tables.h"
#include "src/space/allocator.h"

namespace weir::detail {

// Directs the EvacuationWorkers, and settles the regions afterwards.
class Evacuator final : private Tracer {
 public:
  Evacuator(const HeapOptions& options, Space& space, const ObjectModel& model, WorkerGang& gang,
            const Marker& marker, RememberedCards& remembered, const ReferenceProcessor& references,
            Allocator& allocator, Observer& observer);

  // The threads' buffers are retired, and their card queues flushed. Whatever points into
  // `old_regions` is on a dirty card, or young.
  EvacuationCounts run(Pause& pause, const YoungPlan& plan, std::span<Region* const> old_regions,
                       RootSet& roots, WeakTables& weak_tables);
  // Later promotions go to a new region.
  void close_old_region() { shared_.copy_space.close_old_region(); }
  std::uint64_t overflow_count() const { return shared_.pool.overflow_count(); }

  void check() const { shared_.pool.check(); }

 private:
  Ages ages() const { return shared_.is_young_only ? Ages::kYoung : Ages::kAll; }
  void promote_in_bulk(bool scans_cards);
  void build_collection_set(std::span<Region* const> old_regions);
  Span cards_to_search(const Region& region);
  void plan_card_search(const YoungPlan& plan);
  RootWork pin_objects(Pause& pause, RootSet& roots);
  bool pin(Ref object);
  void choose_regions_to_stay_young();
  RootWork update_roots(Pause& pause, const YoungPlan& plan, RootSet& roots);
  void trace(std::uint32_t workers);
  template <class Visit>
  void walk_evacuated(const Region& region, Visit&& visit) const;
  void rescan(const Region& region);
  void report_objects() const;
  void settle_regions();
  void reopen_young_region(Region& region);
  void tidy_kept_region(Region& region, EvacuationWorker& worker) const;
  EvacuationCounts count_work();

  // Tracer
  Ref survivor(Ref object) const override;
  bool is_young_only() const override { return shared_.is_young_only; }
  Extent extent() const override {
    return is_young_only() ? Extent::kYoung : Extent::kCollectionSet;
  }
  bool is_young(Ref survivor) const override { return space_.is_young(survivor); }
  Ref retain(Ref object) override { return workers_[0].evacuate(object); }
  void drain() override;
  std::vector<WeakHolder> take_weak_holders() override { return take_weak_holders_of(workers_); }
  void log_reached(ReachedLog* log) override { workers_[0].discovered.reached = log; }
  void remember(Slot slot, Ref target) override { workers_[0].remember(slot.address, target); }

  const HeapOptions& options_;
  Space& space_;
  const ObjectModel& model_;
  WorkerGang& gang_;
  const ReferenceProcessor& references_;
  Allocator& allocator_;
  Observer& observer_;
  EvacuationShared shared_;
  std::deque<EvacuationWorker> workers_;
  std::vector<Region*> collection_set_;
  PinnedObjects pinned_;
  RootScan root_scan_{space_, model_, gang_};
};

}  // namespace weir::detail
