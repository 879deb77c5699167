#include "src/gc/low_pause/low_pause.h"

#include <thread>
#include <vector>

#include "src/base/machine.h"

namespace weir::detail {
namespace {

// Enough for a young generation and its copies, yet a small part of a small heap.
constexpr std::uint64_t kMaxAheadBytes = 8 * kMiB;
constexpr std::uint64_t kAheadDivisor = 16;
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
      cycle_(heap, generations_, policy_, chooser_),
      marking_thread_(cycle_, heap.safepoints, heap.threads) {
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

// ---- Pacing

// If allocation is using up the free space faster than marking advances, all workers assist in a
// short pause. Where that cannot help, the thread stalls, and waits for the marking thread instead.
void LowPauseCollector::pace(ThreadRecord& thread) {
  populate_ahead(thread);
  if (!cycle_.is_active() || heap_.options.manual_marking) return;

  if (marking_thread_.needs_waking()) marking_thread_.wake();

  std::unique_lock guard(heap_.lock);
  const CycleProgress progress{.marked_bytes = cycle_.marked_bytes(),
                               .young_bytes = heap_.allocator.spent_bytes(),
                               .external_bytes = heap_.weak_tables.external_bytes()};
  const std::chrono::microseconds delay = pacing_delay(progress, policy_.cycles, policy_.history,
                                                       occupancy(), heap_.options.pause_target);
  guard.unlock();
  if (delay.count() == 0) return;

  const Clock::time_point start = Clock::now();
  if (generations_.gang().count() == 1 || !cycle_.is_marking()) {
    stall(thread, delay);
  } else {
    heap_.try_pause(thread, "marking", [this](TimedPause& pause) { cycle_.assist(pause); });
  }
  guard.lock();
  policy_.learn_pause(start, Clock::now());
}

// A new huge page can take milliseconds. So the regions that allocation and the next copies will
// take are faulted in by a parked thread, for which no pause has to wait.
void LowPauseCollector::populate_ahead(ThreadRecord& thread) {
  std::unique_lock guard(heap_.lock);
  const Span regions = heap_.space.commit_ahead(
      std::min(kMaxAheadBytes, occupancy().capacity_bytes / kAheadDivisor));
  const Span snapshot =
      cycle_.is_active() ? Span() : generations_.marker().root_snapshot().commit_ahead(heap_.roots);
  guard.unlock();
  if (regions.is_empty() && snapshot.is_empty()) return;
  heap_.safepoints.park(thread);
  if (!regions.is_empty()) heap_.space.populate(regions);
  if (!snapshot.is_empty()) Mapping::populate(snapshot.begin, snapshot.size_bytes());
  heap_.safepoints.unpark(thread);
}

void LowPauseCollector::stall(ThreadRecord& thread, std::chrono::microseconds length) {
  PauseInfo info{.kind = Phase::kPacing, .cause = "marking"};
  {
    const std::scoped_lock guard(heap_.lock);
    if (heap_.observer.is_watched()) info.used_before_bytes = heap_.space.used_bytes();
    info.used_after_bytes = info.used_before_bytes;
    info.capacity_bytes = occupancy().capacity_bytes;
  }
  info.start = Clock::now();
  {
    const PhaseScope phase(heap_.observer, Phase::kPacing);
    heap_.safepoints.park(thread);
    std::this_thread::sleep_for(length);
    heap_.safepoints.unpark(thread);
  }
  info.duration = Clock::now() - info.start;
  heap_.observer.report(info);
}

// ---- What the runtime asks for

// A full collection is the last resort: first grow, and then finish the cycle in this pause.
Block LowPauseCollector::make_room(TimedPause& pause, ThreadRecord& thread,
                                   const AllocationRequest& request) {
  const auto retry = [&] { return heap_.allocator.allocate(thread, request); };
  collect_young(pause, has_external_pressure() ? Tracing::kRequired : Tracing::kOptional,
                Snapshot::kIfDue);
  if (LowPausePolicy::wants_growth(request.size_bytes, occupancy())) {
    generations_.choose_accounting(heap_.space.used_bytes(), request.size_bytes);
    heap_.space.set_capacity(grown_capacity(request.size_bytes, occupancy()));
    generations_.restart_allocation(young_budget_bytes());
  }
  if (const Block block = retry()) return block;

  if (!heap_.options.manual_marking) cycle_.finish(pause);
  while (!chooser_.is_empty()) {
    if (const Block block = retry()) return block;
    collect_young(pause);
  }
  return retry();
}

void LowPauseCollector::collect_fully(TimedPause& pause, Compaction compaction,
                                      std::uint64_t pending_bytes) {
  const PhaseScope phase = pause.begin(Phase::kFull);
  generations_.prepare(pause, "before a full collection");
  cycle_.abandon(pause);
  const std::uint64_t live_bytes = generations_.mark_compact(pause, compaction, pending_bytes);
  index_old_regions(pause);
  policy_.learn_live_size(live_bytes, occupancy());
  generations_.resize(pending_bytes);
  generations_.conclude(pause, "after a full collection", young_budget_bytes());
}

void LowPauseCollector::stress_old_generation(TimedPause& pause) {
  if (++stress_rounds_ % kStressRoundsPerFull == 0 && !heap_.options.manual_marking) {
    return collect_fully(pause, Compaction::kUsual, 0);
  }
  const bool begins = may_begin_cycle() && chooser_.is_empty();
  collect_young(pause, Tracing::kRequired, begins ? Snapshot::kYes : Snapshot::kNo);
}

void LowPauseCollector::start_marking(TimedPause& pause) {
  if (cycle_.is_marking()) return;
  cycle_.finish(pause);
  collect_young(pause, Tracing::kRequired, Snapshot::kYes);
}

// ---- Young and mixed collections

void LowPauseCollector::collect_young(TimedPause& pause, Tracing tracing, Snapshot snapshot) {
  // Choose the old regions, and whether a cycle begins.
  const std::uint64_t allocated_bytes = heap_.allocator.spent_bytes();
  YoungPlan plan = policy_.plan_young(tracing, allocated_bytes, occupancy());
  const std::uint64_t work_budget = old_work_budget(policy_.costs, heap_.options.pause_target,
                                                    plan.promotes_in_bulk, allocated_bytes);
  const bool mixed_waits = snapshot == Snapshot::kIfDue && policy_.can_mixed_wait(occupancy()) &&
                           !generations_.external_wants_old();
  const Batch batch = mixed_waits ? Batch() : chooser_.take_batch(work_budget);
  const bool is_mixed = !batch.regions.empty();
  const bool begins_cycle = snapshot == Snapshot::kYes ||
                            (snapshot == Snapshot::kIfDue && wants_cycle(batch, work_budget));
  // With nothing young left, the snapshot is simply the roots.
  if (begins_cycle) {
    plan.tenure_age = 0;
    plan.promotes_pinned = true;
    wants_to_shrink_ = false;
  }
  plan.times_roots = true;
  if (is_mixed) plan.workers = generations_.gang().count();

  const PhaseScope phase = pause.begin(is_mixed ? Phase::kMixed : Phase::kYoung);
  generations_.prepare(pause, "before a young collection");
  const Clock::time_point start = Clock::now();
  YoungOutcome outcome = generations_.evacuate(pause, plan, batch.regions);
  // Tracking ends with the last candidate.
  if (!cycle_.is_active() && chooser_.is_empty()) generations_.remembered().untrack_all();
  if (begins_cycle) {
    generations_.evacuator().close_old_region();
    cycle_.begin(pause);
    marking_thread_.wake();
  }
  index_old_regions(pause);

  outcome.old_work = batch.work;
  outcome.duration = Clock::now() - start;
  policy_.learn(outcome);
  policy_.learn_pause(pause.start(), Clock::now());
  if (snapshot == Snapshot::kIfDue) probe_live_set(pause);
  chooser_.check();
  generations_.conclude(pause, "after a young collection", young_budget_bytes());
}

// `batch` is about to be evacuated. If the next would free less than is promoted meanwhile, the
// regions that are left only delay the cycle, and will be emptier after it.
bool LowPauseCollector::wants_cycle(const Batch& batch, std::uint64_t work_budget) const {
  if (!may_begin_cycle()) return false;
  const bool is_due = wants_to_shrink_ ||
                      is_cycle_due(batch.freed_bytes, policy_.cycles, policy_.history, occupancy());
  if (!is_due && !generations_.external_wants_old()) return false;
  return chooser_.is_empty() || chooser_.next_batch(work_budget).freed_bytes <
                                    policy_.promoted_between_mixed_bytes(occupancy());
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
  heap_.space.for_each(Generation::kOld, [&](Region& region) {
    if (!region.is_large() && region.indexed_top < region.top)
      std::ignore = try_append(behind, &region);
  });
  generations_.gang().for_each(behind.size(), [&](std::size_t i) {
    heap_.space.starts().index(*behind[i], behind[i]->top, heap_.model);
  });
}

}  // namespace weir::detail
