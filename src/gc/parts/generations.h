// The young and the full collection, which both collectors are built round.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "src/gc/garbage_collector.h"
#include "src/gc/parts/compactor.h"
#include "src/gc/parts/evacuator.h"
#include "src/gc/parts/marker.h"
#include "src/gc/parts/verifier.h"
#include "src/gc/policy/history.h"

namespace weir::detail {

// Owns the parts, and runs them in order. When to collect, and how much, is for its collector to
// say. A collection is prepare(), then evacuate() or mark_compact(), and then conclude().
class Generations {
 public:
  // It keeps what `history` says of outside memory, and of bulk promotion's results, up to date.
  Generations(const HeapParts& heap, History& history);

  // `when` is for the verifier's message.
  void prepare(Pause& pause, std::string_view when);
  // The outcome has only what the collection itself can count.
  YoungOutcome evacuate(Pause& pause, const YoungPlan& plan,
                        std::span<Region* const> old_regions = {});
  // More of the same collection, once that has left nothing young.
  void evacuate_further(Pause& pause, std::span<Region* const> old_regions);
  // Gives the live bytes. No marking is under way.
  std::uint64_t mark_compact(Pause& pause, Compaction compaction, std::uint64_t pending_bytes);
  void conclude(Pause& pause, std::string_view when, std::uint64_t young_budget_bytes);

  // In all: what has been promoted, or allocated old.
  std::uint64_t tenured_bytes() const {
    return heap_.observer.statistics.promoted_bytes + heap_.allocator.tenured_bytes();
  }
  // Charges by page or by region, whichever suits a heap whose objects take `held_bytes`.
  void choose_accounting(std::uint64_t held_bytes, std::uint64_t pending_bytes);
  // After a young collection, while no marking is under way: whether all that is reachable is
  // within the probe's limit.
  bool is_live_set_small(Pause& pause, Probe probe);
  // Sets the capacity for History::live_bytes, with `runway_bytes` for the time that a cycle takes.
  void resize(std::uint64_t pending_bytes, std::uint64_t runway_bytes = 0);
  // Gives back what lies beyond it.
  void uncommit(Pause& pause);
  void restart_allocation(std::uint64_t young_budget_bytes);

  // Whether memory outside the heap calls for a collection.
  bool external_wants_young() const;
  bool external_wants_old() const;

  std::optional<std::string> find_fault(Pause& pause);
  // Aborts with the fault, if the `verify` option is on and there is one.
  void verify(Pause& pause, std::string_view when);
  void add_counters(Statistics& statistics) const;

  void on_fork(ForkStep step) {
    if (step == ForkStep::kChild) gang_.forget_threads();
  }

  WorkerGang& gang() { return gang_; }
  RememberedCards& remembered() { return remembered_; }
  Marker& marker() { return marker_; }
  const Marker& marker() const { return marker_; }
  Evacuator& evacuator() { return evacuator_; }

 private:
  void move_everything(Pause& pause);
  std::uint64_t external_bytes() const { return heap_.weak_tables.external_bytes(); }

  HeapParts heap_;
  History& history_;
  WorkerGang gang_;
  RememberedCards remembered_;
  ReferenceProcessor references_;
  Marker marker_;
  Evacuator evacuator_;
  Compactor compactor_;
  Verifier verifier_;
  std::uint64_t allocated_at_resize_ = 0;
  std::uint64_t tenured_at_resize_ = 0;
};

}  // namespace weir::detail
