#include "src/gc/low_pause/low_pause.h"

#include <vector>

#include "src/base/machine.h"
#include "src/gc/low_pause/pause_survey.h"

namespace weir::detail {
namespace {

// A pause indexes what the marking thread has not come to, for this part of the target.
constexpr int kIndexingDivisor = 8;
// With more regions than the rest of this left to rank, a pause does not even count the cards.
constexpr double kRankedEnough = 0.9;
// Under stress most collections of the old generation are cycles, and every so many is a full one.
constexpr std::uint64_t kStressRoundsPerFull = 8;

}  // namespace

constinit const CollectorTraits kLowPauseTraits{
    .name = "low-pause",
    .default_barrier = Barrier::kG1Lean,
    .marks_concurrently = true,
    .make = make_collector<LowPauseCollector>,
};

LowPauseCollector::LowPauseCollector(const HeapParts& heap)
    : heap_(heap),
      policy_{heap.options, cache_share_bytes(last_level_cache_bytes())},
      generations_(heap, policy_.history),
      chooser_(heap.options, heap.space, generations_.remembered()),
      refiner_(heap.lock, heap.space, heap.model, generations_.remembered()),
      cycle_(heap, generations_, policy_, chooser_, refiner_),
      pacer_(heap, policy_, cycle_, marking_thread_, chooser_, refiner_, *this),
      marking_thread_(cycle_, heap.safepoints, heap.threads) {
  generations_.remembered().map_tables();
  heap.space.populator().include(heap.space.reservation().tables());
  if (heap.options.manual_marking) marking_thread_.end();
  generations_.restart_allocation(young_budget_bytes());
}

void LowPauseCollector::add_counters(Statistics& statistics) const {
  generations_.add_counters(statistics);
  statistics.satb_entries = cycle_.logged_count();
}

void LowPauseCollector::on_fork(ForkStep step) {
  cycle_.on_fork(step);
  generations_.on_fork(step);
  if (step == ForkStep::kChild) marking_thread_.forget_thread();
}

std::uint64_t LowPauseCollector::young_budget_bytes() const {
  std::uint64_t aged_bytes = 0;
  heap_.space.for_each(Generation::kYoung,
                       [&](const Region& region) { aged_bytes += region.used().size_bytes(); });
  return policy_.young_budget_bytes(aged_bytes, !chooser_.is_empty(), occupancy());
}

// ---- Pacing

void LowPauseCollector::pace(ThreadRecord& thread, const AllocationRequest& request) {
  populate_ahead(thread);
  if (heap_.options.manual_marking) return;
  if (marking_thread_.needs_waking() && (cycle_.is_active() || refiner_.has_work()))
    marking_thread_.wake();
  pacer_.pace(thread, request);
}

void LowPauseCollector::collect_for_room(TimedPause& pause, bool needs_cycle) {
  const bool begins = needs_cycle && may_begin_cycle() && chooser_.is_empty();
  collect_young(pause, Tracing::kOptional, begins ? Snapshot::kYes : Snapshot::kIfDue,
                Mixing::kIfTimely);
}

// The regions that allocation and the next copies will take are faulted in outside pauses. With no
// core to spare for that, the thread does it itself, and parks so that no pause has to wait.
void LowPauseCollector::populate_ahead(ThreadRecord& thread) {
  std::unique_lock guard(heap_.lock);
  const bool is_pause_near = heap_.allocator.is_half_spent();
  heap_.space.commit_ahead(policy_.ahead_bytes(heap_.allocator.spent_bytes(), occupancy()));
  const bool is_background_busy = cycle_.is_active() || !chooser_.is_empty();
  const bool has_spare_core = heap_.options.workers > (is_background_busy ? 2U : 1U);
  const bool has_pages = heap_.space.populator().has_work();
  if (has_pages && has_spare_core) generations_.gang().populate_when_idle();
  if (!has_spare_core) generations_.gang().stop_populating();
  if (!cycle_.is_active()) generations_.marker().root_snapshot().populate_some(heap_.roots);
  guard.unlock();
  if (is_pause_near) marking_thread_.start_early();
  if (has_spare_core || !has_pages) return;
  heap_.safepoints.park(thread);
  heap_.space.populator().step();
  heap_.safepoints.unpark(thread);
}

// ---- What the runtime asks for

// If growth is not enough, the pacer has waited in vain, or what lacks is a run of free regions. So
// whatever may spare a full collection is done in this pause.
Block LowPauseCollector::make_room(TimedPause& pause, ThreadRecord& thread,
                                   const AllocationRequest& request) {
  const auto retry = [&] { return heap_.allocator.allocate(thread, request); };
  collect_young(pause, has_external_pressure() ? Tracing::kWanted : Tracing::kOptional,
                Snapshot::kIfDue);
  if (LowPausePolicy::wants_growth(request.size_bytes, occupancy())) {
    // A cycle will choose once it knows what is garbage.
    if (!cycle_.is_active())
      generations_.choose_accounting(heap_.space.held_bytes(), request.size_bytes);
    heap_.space.set_capacity(grown_capacity(request.size_bytes, occupancy()));
    generations_.restart_allocation(young_budget_bytes());
  }
  if (const Block block = retry()) return block;

  if (!heap_.options.manual_marking) cycle_.finish(pause);
  for (bool has_gained = true; has_gained && !chooser_.is_empty();) {
    if (const Block block = retry()) return block;
    const std::uint64_t before = heap_.space.occupied_bytes();
    collect_young(pause, Tracing::kRequired, Snapshot::kNo, Mixing::kForced);
    has_gained = heap_.space.occupied_bytes() <= before;
  }
  return retry();
}

void LowPauseCollector::collect_fully(TimedPause& pause, Compaction compaction,
                                      std::uint64_t pending_bytes) {
  const PhaseScope phase = pause.begin(Phase::kFull);
  generations_.prepare(pause, "before a full collection");
  // An ambiguous root might revive an object whose death has been reported.
  if (generations_.marker().shuns_unmarked()) cycle_.finish_clearing(pause);
  cycle_.abandon(pause);
  cycle_.take_unswept_dead();
  const std::uint64_t live_bytes = generations_.mark_compact(pause, compaction, pending_bytes);
  index_old_regions(pause);
  policy_.cycles.is_filling = false;
  tenured_at_snapshot_ = generations_.tenured_bytes();
  policy_.history.live_bytes = live_bytes;
  refiner_.note_change();
  generations_.resize(pending_bytes);
  generations_.uncommit(pause);
  generations_.conclude(pause, "after a full collection", young_budget_bytes());
}

void LowPauseCollector::stress_old_generation(TimedPause& pause) {
  if (++stress_rounds_ % kStressRoundsPerFull == 0 && !heap_.options.manual_marking) {
    return collect_fully(pause, Compaction::kUsual, 0);
  }
  const bool begins = may_begin_cycle() && chooser_.is_empty();
  collect_young(pause, Tracing::kRequired, begins ? Snapshot::kYes : Snapshot::kNo,
                Mixing::kForced);
}

void LowPauseCollector::start_marking(TimedPause& pause) {
  if (cycle_.is_marking()) return;
  cycle_.finish(pause);
  collect_young(pause, Tracing::kRequired, Snapshot::kYes);
}

void LowPauseCollector::finish_marking(TimedPause& pause) {
  if (!cycle_.finish(pause)) return collect_fully(pause, Compaction::kUsual, 0);
  while (refiner_.step()) continue;
}

// ---- Young and mixed collections

void LowPauseCollector::collect_young(TimedPause& pause, Tracing tracing, Snapshot snapshot,
                                      Mixing mixing) {
  cycle_.mark_revived(pause);
  if (cycle_.take_unswept_dead()) collect_fully(pause, Compaction::kUsual, 0);

  // See what there is to do, and choose what fits.
  policy_.mixed.is_forced |=
      chooser_.is_stuck() && is_at_limit(policy_.cycles, policy_.history.live_bytes, occupancy());
  if (heap_.options.manual_marking || policy_.mixed.is_forced) mixing = Mixing::kForced;
  const bool may_mix = this->may_mix(mixing);
  const PauseSurvey survey = prepare_young(pause, tracing, may_mix);
  YoungPlan plan = policy_.plan_young(tracing, survey, occupancy());
  const bool begins_cycle =
      snapshot == Snapshot::kYes || (snapshot == Snapshot::kIfDue && wants_cycle());
  const Batch batch = may_mix ? choose_batch(survey, plan, mixing) : Batch();
  plan.is_timed = true;
  plan.scans_cards = batch.cards != 0 || !batch.regions.empty();
  if (plan.scans_cards || plan.promotes_in_bulk)
    plan.workers = plan.scans_cards ? generations_.gang().count() : 1;
  // With nothing young left, the snapshot is simply the roots.
  if (begins_cycle) {
    plan.tenure_age = 0;
    plan.promotes_pinned = true;
  }

  // Collect.
  const PhaseScope phase = pause.begin(batch.regions.empty() ? Phase::kYoung : Phase::kMixed);
  const Clock::time_point evacuating = Clock::now();
  YoungOutcome outcome = generations_.evacuate(pause, plan, batch.regions);
  const Clock::time_point indexing = Clock::now();
  index_old_regions(pause);
  const Clock::time_point done = Clock::now();
  outcome.work_duration += done - indexing;
  std::uint64_t freed_bytes = batch.freed_bytes;
  // A further batch would copy the young objects again, and a weak table's hook runs once a pause.
  if (freed_bytes != 0 && mixing != Mixing::kForced && !heap_.space.has_young_region() &&
      heap_.weak_tables.hooks.empty()) {
    freed_bytes += evacuate_while_timely(pause, done - evacuating);
    outcome.extra_duration = Clock::now() - done;
  }
  heap_.space.cards().end_survey();
  if (begins_cycle) begin_cycle(pause);
  refiner_.note_change();
  if (begins_cycle || refiner_.has_work()) marking_thread_.wake();

  // Learn.
  const Clock::time_point end = Clock::now();
  const PauseWork scanned = LowPausePolicy::scan_work(survey, plan.promotes_in_bulk);
  outcome.duration = end - pause.start();
  outcome.has_scanned = outcome.was_traced || plan.scans_cards;
  outcome.work.cards = scanned.cards + scattered_card_work(batch.cards);
  outcome.work.index_bytes = scanned.index_bytes;
  outcome.cards_scanned = excess(outcome.cards_scanned, batch.cards);
  policy_.learn(outcome, end, occupancy());
  if (may_mix && !begins_cycle)
    policy_.learn_mixed(outcome, end, batch.live_bytes, freed_bytes, refiner_.has_work());
  policy_.cycles.is_filling = cycle_.is_active() || !chooser_.is_empty();

  if (snapshot == Snapshot::kIfDue) probe_live_set(pause);
  generations_.conclude(pause, "after a young collection", young_budget_bytes());
  if (may_mix && !chooser_.is_empty()) heap_.allocator.limit_tlabs(policy_.bytes_between_mixed());
}

// A batch is priced by what was live at the end of marking, of which little may be left. Then the
// pause goes on with further ones, which need no search of the card table. Gives the bytes freed.
std::uint64_t LowPauseCollector::evacuate_while_timely(TimedPause& pause, Nanoseconds last_round) {
  std::uint64_t freed_bytes = 0;
  for (;;) {
    const Clock::time_point start = Clock::now();
    const Nanoseconds left = policy_.budget().mixed_length - (start - pause.start());
    if (left < last_round) return freed_bytes;
    const Batch batch = chooser_.take_further_batch(policy_.mixed_costs(), left);
    if (batch.regions.empty()) return freed_bytes;
    generations_.evacuate_further(pause, batch.regions);
    index_old_regions(pause);
    freed_bytes += batch.freed_bytes;
    last_round = Clock::now() - start;
  }
}

void LowPauseCollector::begin_cycle(Pause& pause) {
  generations_.evacuator().close_old_region();
  cycle_.begin(pause);
  policy_.mixed = {};
  tenured_at_snapshot_ = generations_.tenured_bytes();
  wants_to_shrink_ = false;
}

// A pause that will scan nothing is spared the survey.
PauseSurvey LowPauseCollector::prepare_young(TimedPause& pause, Tracing tracing, bool may_mix) {
  const NoUnwinding no_unwinding(Phase::kYoung);
  generations_.prepare(pause, "before a young collection");
  // The marking thread has usually indexed all that was promoted.
  refiner_.index_until(pause, Clock::now() + heap_.options.pause_target / kIndexingDivisor);
  if (tracing == Tracing::kOptional && policy_.history.survival.promotes_in_bulk() && !may_mix)
    return {.now = Clock::now(), .allocated_bytes = heap_.allocator.spent_bytes()};
  PauseSurvey survey = survey_heap(pause, heap_, generations_.gang());
  survey.unindexed_bytes = refiner_.unindexed_bytes();
  return survey;
}

bool LowPauseCollector::may_mix(Mixing mixing) const {
  if (chooser_.is_empty() || cycle_.is_active()) return false;
  if (mixing == Mixing::kForced) return true;
  if (marking_thread_.is_running() && refiner_.ranked_part() < kRankedEnough) return false;
  return mixing == Mixing::kIfTimely || !policy_.share_beside_mixed.is_overdrawn(Clock::now());
}

LowPauseCollector::Batch LowPauseCollector::choose_batch(const PauseSurvey& survey,
                                                         const YoungPlan& plan, Mixing mixing) {
  const PauseCosts costs = policy_.mixed_costs();
  const Nanoseconds overhead =
      costs.time_for(LowPausePolicy::scan_work(survey, plan.promotes_in_bulk));
  const bool is_refiner_at_work = refiner_.has_work() && marking_thread_.is_running();
  // A heap that is stuck at its limit has to free more than is promoted, however slow the machine.
  const Nanoseconds least_copying =
      costs.time_for({.old_copy = policy_.mixed.is_forced ? survey.allocated_bytes : 0});
  return mixing == Mixing::kForced
             ? chooser_.force_batch(costs, policy_.budget(), std::max(overhead, least_copying))
             : chooser_.take_batch(costs, policy_.budget(), overhead, !is_refiner_at_work);
}

// A new cycle gives up the candidates, so they go first. But once they free less than is promoted
// meanwhile they only delay it, and will be emptier after it. Outside memory cannot wait.
bool LowPauseCollector::wants_cycle() const {
  if (!may_begin_cycle()) return false;
  if (generations_.external_wants_old()) return true;
  const std::uint64_t tenured_bytes = generations_.tenured_bytes() - tenured_at_snapshot_;
  const bool is_due = wants_to_shrink_ || is_cycle_due(policy_.cycles, tenured_bytes,
                                                       heap_.allocator.spent_bytes(), occupancy());
  return is_due && (chooser_.is_empty() || policy_.mixed.is_losing_ground());
}

// A deep probe would be a long pause, so a cycle takes its place.
void LowPauseCollector::probe_live_set(Pause& pause) {
  const Probe probe = policy_.history.shrink.due;
  if (probe == Probe::kNone || !may_begin_cycle()) return;
  wants_to_shrink_ |= probe == Probe::kDeep || generations_.is_live_set_small(pause, probe);
}

// Card scans index regions as they need to, but many at once would be a long pause.
void LowPauseCollector::index_old_regions(Pause& /*pause*/) {
  std::vector<Region*> behind;
  heap_.space.take_grown([&](Region& region) {
    if (region.is_large() || region.indexed_top >= region.top) return;
    if (region.is_bulk_promoted) return refiner_.index_later(region);
    std::ignore = try_append(behind, &region);
  });
  generations_.gang().for_each(behind.size(), [&](std::size_t i) {
    heap_.space.starts().index(*behind[i], behind[i]->top, heap_.model);
  });
}

}  // namespace weir::detail
