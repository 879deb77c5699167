#include "src/gc/parts/generations.h"

#include <tuple>
#include <utility>
#include <vector>

#include "weir/detail/message.h"

namespace weir::detail {
namespace {

// Marking from so many roots takes about a tenth of a millisecond.
constexpr std::uint64_t kSlightRootWorkBytes = 8 * kKiB;

}  // namespace

Generations::Generations(const HeapParts& heap, History& history)
    : heap_(heap),
      history_(history),
      gang_(heap.options.workers, heap.space.populator()),
      remembered_(heap.space, heap.model),
      references_(heap.space, heap.model, heap.types.weak(), heap.weak_tables.finalizers,
                  heap.options.cleared_weak),
      marker_(heap.options, heap.space, heap.model, gang_, references_, heap.observer),
      evacuator_(heap.options, heap.space, heap.model, gang_, marker_, remembered_, references_,
                 heap.allocator, heap.observer),
      compactor_(heap.space, heap.model, heap.allocator, gang_, marker_, heap.observer),
      verifier_(heap.space, heap.model, heap.types, heap.roots, heap.weak_tables, marker_,
                remembered_) {}

// ---- Collections

void Generations::prepare(Pause& pause, std::string_view when) {
  heap_.threads.retire_tlabs(pause);
  heap_.allocator.close_eden();
  // What a fork has torn is whole only after the collection.
  if (!heap_.threads.repair_lost(pause, heap_.model, heap_.types.id_limit())) verify(pause, when);
}

YoungOutcome Generations::evacuate(Pause& pause, const YoungPlan& plan,
                                   std::span<Region* const> old_regions) {
  if (marker_.regions().empty()) heap_.space.trim_large_objects(heap_.model);
  const EvacuationCounts counts =
      evacuator_.run(pause, plan, old_regions, heap_.roots, heap_.weak_tables);
  history_.external.after_any_bytes = external_bytes();
  history_.shrink =
      after_allocating(history_.shrink, heap_.allocator.spent_bytes(), heap_.space.occupancy());
  Statistics& statistics = heap_.observer.statistics;
  ++statistics.young_collections;
  statistics.mixed_collections += old_regions.empty() ? 0 : 1;
  statistics.ambiguous_objects = counts.ambiguous_objects;
  statistics.ambiguous_bytes = counts.ambiguous_bytes;

  // The workers do not count old and young objects apart.
  const std::uint64_t copied_bytes = counts.young_copy_bytes + counts.old_copy_bytes;
  const std::uint64_t work = copy_work(counts.copied_objects, copied_bytes);
  const std::uint64_t old_work = as_whole(
      as_real(work) * std::min(1.0, as_real(counts.tenured_bytes) / as_real(copied_bytes + 1)));
  return {.was_traced = !plan.promotes_in_bulk,
          .allocated_bytes = heap_.allocator.spent_bytes(),
          .survived_bytes = copied_bytes + counts.kept_bytes - counts.tenured_bytes,
          .kept_bytes = counts.kept_bytes,
          .cards_scanned = counts.cards_scanned,
          .work = {.young_copy = work - old_work, .old_copy = old_work},
          .root_work_bytes = counts.root_work_bytes,
          .work_duration = counts.work_duration};
}

void Generations::evacuate_further(Pause& pause, std::span<Region* const> old_regions) {
  const YoungPlan plan{.promotes_in_bulk = true, .workers = gang_.count(), .scans_cards = true};
  const EvacuationCounts counts =
      evacuator_.run(pause, plan, old_regions, heap_.roots, heap_.weak_tables);
  heap_.observer.statistics.ambiguous_objects += counts.ambiguous_objects;
  heap_.observer.statistics.ambiguous_bytes += counts.ambiguous_bytes;
}

std::uint64_t Generations::mark_compact(Pause& pause, Compaction compaction,
                                        std::uint64_t pending_bytes) {
  evacuator_.close_old_region();
  heap_.allocator.forget_holes();
  heap_.space.trim_large_objects(heap_.model);
  marker_.begin(pause, Marker::Mode::kInOnePause, heap_.roots);
  marker_.drain_in_parallel(pause);
  marker_.finish(pause);
  FullOutcome outcome{.live_bytes = marker_.marked_bytes(),
                      .is_for_allocation = pending_bytes != 0};

  // Sliding leaves the lowest objects in place, so to move them all they are copied instead.
  const Occupancy& occupancy = heap_.space.occupancy();
  const bool copies = heap_.options.stress.always_move && compaction == Compaction::kUsual &&
                      occupancy.max_bytes - occupancy.occupied_bytes >
                          2 * outcome.live_bytes + pending_bytes + 2 * occupancy.region_bytes;
  outcome.bulk_promoted_live_bytes = compactor_.run(pause, copies ? Compaction::kNone : compaction,
                                                    heap_.roots, heap_.weak_tables);
  if (copies) move_everything(pause);
  if (compaction == Compaction::kUsual) choose_accounting(outcome.live_bytes, pending_bytes);

  history_.survival = after_full(history_.survival, outcome);
  history_.external = {.after_any_bytes = external_bytes(), .live_bytes = external_bytes()};
  ++heap_.observer.statistics.full_collections;
  return outcome.live_bytes;
}

void Generations::move_everything(Pause& pause) {
  std::vector<Region*> movable;
  if (!try_allocating([&] { movable.reserve(heap_.space.region_count()); })) return;
  heap_.space.for_each(Generation::kOld, [&](Region& region) {
    if (region.can_be_evacuated()) return movable.push_back(&region);
    heap_.space.cards().dirty_in_pause(region.used());
  });
  evacuator_.run(pause, {}, movable, heap_.roots, heap_.weak_tables);
}

void Generations::conclude(Pause& pause, std::string_view when, std::uint64_t young_budget_bytes) {
  // Copies may have gone beyond the capacity.
  heap_.space.set_capacity(heap_.space.capacity_bytes());
  heap_.update_tlab_visibility(pause);
  restart_allocation(young_budget_bytes);
  verify(pause, when);
}

// ---- Sizes

void Generations::choose_accounting(std::uint64_t held_bytes, std::uint64_t pending_bytes) {
  Space& space = heap_.space;
  const Fragmentation use{space.accounting(), space.used_region_bytes(),
                          held_bytes + space.sliding_bytes()};
  space.set_accounting(detail::choose_accounting(use, pending_bytes, space.occupancy()));
}

bool Generations::is_live_set_small(Pause& pause, Probe probe) {
  const std::uint64_t limit_bytes = probe_limit_bytes(probe, heap_.space.occupancy());
  // A probe begins with every root, so those count against its limit.
  if (heap_.roots.last_work.as_copied_bytes() > std::max(limit_bytes, kSlightRootWorkBytes))
    return false;
  marker_.begin(pause, Marker::Mode::kProbe, heap_.roots);
  const PhaseScope phase(heap_.observer, Phase::kMark);
  while (marker_.marked_bytes() <= limit_bytes && !marker_.step(&pause, Marker::kStepTasks))
    continue;
  const bool is_small = marker_.marked_bytes() <= limit_bytes;
  marker_.end();
  // If the collection that follows does shrink the heap, the watch starts afresh.
  history_.shrink.has_collected_in_vain |= is_small;
  return is_small;
}

void Generations::resize(std::uint64_t pending_bytes, std::uint64_t runway_bytes) {
  Space& space = heap_.space;
  Statistics& statistics = heap_.observer.statistics;
  std::uint64_t data_bytes = 0;
  std::uint64_t slack_bytes = 0;  // behind large objects
  space.for_each(Generation::kOld, [&](const Region& region) {
    if (!region.is_large()) return;
    const std::uint64_t used_bytes = region.used().size_bytes();
    if (region.holds_large_data(heap_.model)) data_bytes += used_bytes;
    slack_bytes += space.charge_for(used_bytes) - used_bytes;
  });
  const std::uint64_t allocated_bytes = heap_.allocator.allocated_bytes();
  const OldOutcome outcome{
      .live_bytes = history_.live_bytes,
      .traced_bytes = excess(history_.live_bytes, data_bytes),
      .previous_live_bytes = std::exchange(statistics.live_bytes, history_.live_bytes),
      .allocated_bytes =
          excess(allocated_bytes, std::exchange(allocated_at_resize_, allocated_bytes)),
      .promoted_bytes = tenured_bytes() - tenured_at_resize_};
  tenured_at_resize_ = tenured_bytes();
  history_.shrink.allocated_bytes = 0;
  history_.traced_bytes = outcome.traced_bytes;
  const std::uint64_t headroom_bytes = headroom_for(outcome) + slack_bytes + runway_bytes;
  space.set_capacity(
      capacity_for(history_.live_bytes, headroom_bytes, pending_bytes, space.occupancy()));
}

void Generations::uncommit(Pause& /*pause*/) {
  Space& space = heap_.space;
  const std::uint64_t committed_bytes = space.committed_bytes();
  space.uncommit(committed_bytes - unwanted_bytes(committed_bytes, space.occupancy()));
}

void Generations::restart_allocation(std::uint64_t young_budget_bytes) {
  const std::scoped_lock guard(heap_.lock);
  heap_.allocator.restart(young_budget_bytes, heap_.safepoints.threads().size());
}

bool Generations::external_wants_young() const {
  return detail::external_wants_young(external_bytes(), history_.external);
}

bool Generations::external_wants_old() const {
  return detail::external_wants_old(external_bytes(), history_.external, history_.live_bytes);
}

// ---- Checking

std::optional<std::string> Generations::find_fault(Pause& pause) {
  heap_.threads.make_walkable(pause);
  return verifier_.find_fault(pause);
}

// The verifier comes first, since a heap that the embedder has damaged would fail the checks too.
void Generations::verify(Pause& pause, std::string_view when) {
  if (heap_.options.verify) {
    // With no memory for the verifier, this one check is left out.
    std::optional<std::string> fault;
    try {
      std::ignore = try_allocating([&] { fault = find_fault(pause); });
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::kSystem) throw;  // else its bitmap was refused
    }
    if (fault) fatal("heap verifier, ", when, ": ", *fault);
  }
  if constexpr (kChecksAreOn) {
    heap_.check(pause);
    remembered_.check();
    marker_.check();
    evacuator_.check();
  }
}

void Generations::add_counters(Statistics& statistics) const {
  statistics.work_stack_overflows = marker_.overflow_count() + evacuator_.overflow_count();
}

}  // namespace weir::detail
