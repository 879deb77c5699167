#include "src/gc/coordinator.h"

#include <thread>

#include "weir/detail/message.h"

namespace weir::detail {

Coordinator::Coordinator(Runtime& runtime)
    : runtime_(runtime),
      space_(runtime.space),
      workers_(runtime.options.workers),
      remembered_(space_),
      marking_(runtime, workers_, remembered_),
      evacuation_(runtime, workers_, marking_, remembered_),
      compaction_(runtime, workers_, marking_),
      policy_(runtime.options, space_),
      candidates_(runtime.options, space_, remembered_),
      verifier_(runtime, marking_, remembered_),
      cycle_(runtime, marking_, remembered_, policy_, candidates_, verifier_) {
  restart_allocation();
}

// ---- Allocation

Block Coordinator::allocate(ThreadRecord& thread, const Request& request) {
  runtime_.threads.forbid_in_pause(thread, "allocated");
  runtime_.threads.yield(thread);
  if (runtime_.options.stress.collect_every != 0) stress(thread);
  if (!request.non_moving) {
    if (const Block block = Allocator::take_from_tlab(thread, request.size_bytes)) return block;
  }
  if (request.size_bytes > runtime_.options.max_bytes) return {};
  if (is_low_pause()) populate_ahead(thread);
  if (cycle_.is_active()) pace(thread);

  for (;;) {
    {
      const std::scoped_lock guard(runtime_.lock);
      if (const Block block = runtime_.allocator.allocate(thread, request)) return block;
    }
    // The request is served before the pause ends, so no other thread can take the room first.
    const Clock::time_point start = Clock::now();
    if (!runtime_.threads.try_stop_world(thread)) continue;
    Pause pause(runtime_, "allocation", start);
    return make_room(pause, thread, request);
  }
}

Block Coordinator::make_room(Pause& pause, ThreadRecord& thread, const Request& request) {
  if (const Block block = make_room_briefly(pause, thread, request)) return block;

  const std::uint64_t pending_bytes = align_up(request.size_bytes, space_.region_bytes());
  collect_fully(pause, Compaction::Effort::kUsual, pending_bytes);
  if (const Block block = runtime_.allocator.allocate(thread, request)) return block;

  collect_fully(pause, Compaction::Effort::kUtmost, pending_bytes);
  if (space_.free_bytes() == 0) runtime_.allocator.open_holes_to_all();
  return runtime_.allocator.allocate(thread, request);
}

// All that comes before a full collection.
Block Coordinator::make_room_briefly(Pause& pause, ThreadRecord& thread, const Request& request) {
  const auto retry = [&] { return runtime_.allocator.allocate(thread, request); };
  const bool is_external = policy_.external_wants_young(runtime_.external_bytes.total());
  if (is_external) pause.set_cause("external memory");

  collect_young(pause, {.may_skip_trace = !is_external, .marking = YoungRequest::kIfDue});
  if (!is_low_pause()) return policy_.wants_full() || external_wants_old() ? Block() : retry();

  // A full collection is the last resort: first grow, and then hurry the cycle along.
  if (space_.free_bytes() < request.size_bytes + space_.capacity_bytes() / 16) {
    policy_.grow(request.size_bytes);
    restart_allocation();
  }
  if (const Block block = retry()) return block;
  if (!runtime_.options.manual_marking) cycle_.finish(pause);
  while (!candidates_.is_empty()) {
    if (const Block block = retry()) return block;
    collect_young(pause, {});
  }
  return retry();
}

bool Coordinator::external_wants_old() const {
  return policy_.external_wants_old(runtime_.external_bytes.total());
}

bool Coordinator::may_start_marking() const {
  return is_low_pause() && !runtime_.options.manual_marking && !cycle_.is_active();
}

// `batch` is about to be evacuated. If the next would free less than is promoted meanwhile, the
// regions that are left only delay the cycle, and will be emptier after it.
bool Coordinator::is_marking_due(const Candidates::Batch& batch, std::uint64_t work_budget) const {
  if (!may_start_marking()) return false;
  if (!policy_.wants_marking(batch.freed_bytes) && !external_wants_old()) return false;
  return candidates_.is_empty() ||
         candidates_.next_batch(work_budget).freed_bytes < policy_.promoted_between_mixed_bytes();
}

// A new huge page can take milliseconds. So the regions that allocation and the next copies will
// take are faulted in by a parked thread, for which no pause has to wait.
void Coordinator::populate_ahead(ThreadRecord& thread) {
  constexpr std::uint64_t kAheadBytes = 8 << 20;
  std::unique_lock guard(runtime_.lock);
  const Span regions = space_.commit_ahead(std::min(kAheadBytes, space_.capacity_bytes() / 16));
  guard.unlock();
  if (regions.is_empty()) return;
  runtime_.threads.park(thread);
  space_.populate(regions);
  runtime_.threads.unpark(thread);
}

// If allocation is using up the free space faster than marking advances, all workers mark in a
// short pause. Where that cannot help, the thread waits for the background thread instead.
void Coordinator::pace(ThreadRecord& thread) {
  if (runtime_.options.manual_marking) return;
  const auto due_hold = [this] {
    const std::scoped_lock guard(runtime_.lock);
    return policy_.pacing_hold(cycle_.marked_bytes(), runtime_.allocator.spent_bytes(),
                               runtime_.external_bytes.total());
  };
  const std::chrono::microseconds length = due_hold();
  if (length.count() == 0) return;

  const Clock::time_point start = Clock::now();
  if (workers_.count() == 1 || !cycle_.is_marking()) {
    hold(thread, length);
  } else if (runtime_.threads.try_stop_world(thread)) {
    Pause pause(runtime_, "marking", start);
    cycle_.hurry(pause);
  }
  const std::scoped_lock guard(runtime_.lock);
  policy_.note_held(start, Clock::now());
}

void Coordinator::hold(ThreadRecord& thread, std::chrono::microseconds length) {
  PauseInfo info{.kind = Phase::kPacing, .cause = "marking"};
  {
    const std::scoped_lock guard(runtime_.lock);
    if (runtime_.observer.is_watched()) info.used_before_bytes = space_.used_bytes();
    info.used_after_bytes = info.used_before_bytes;
    info.capacity_bytes = space_.capacity_bytes();
  }
  info.start = Clock::now();
  {
    const PhaseScope phase(runtime_.observer, Phase::kPacing);
    runtime_.threads.park(thread);
    std::this_thread::sleep_for(length);
    runtime_.threads.unpark(thread);
  }
  info.duration = Clock::now() - info.start;
  runtime_.observer.report(info);
}

// Old regions are collected too, as often as keeps the cost of an allocation constant.
void Coordinator::stress(ThreadRecord& thread) {
  if (++thread.allocation_count % runtime_.options.stress.collect_every != 0) return;
  Pause pause(runtime_, "stress");
  if (++stress_count_ < 16 + runtime_.observer.statistics.live_bytes / 64) {
    return collect_young(pause, {});
  }
  stress_count_ = 0;
  if (is_low_pause() && (++stress_rounds_ % 8 != 0 || runtime_.options.manual_marking)) {
    const bool starts = may_start_marking() && candidates_.is_empty();
    return collect_young(pause, {.marking = starts ? YoungRequest::kNow : YoungRequest::kNever});
  }
  collect_fully(pause, Compaction::Effort::kUsual, 0);
}

void Coordinator::note_external_growth(ThreadRecord& thread) {
  if (!policy_.external_wants_young(runtime_.external_bytes.total())) return;
  // The newest object may still be fresh, so the buffer is cut short and not retired.
  Allocator::make_walkable(thread);
  thread.tlab.end = thread.tlab_top;
  thread.tlab_end = {};
  runtime_.allocator.spend_budget();
}

// ---- Requests

void Coordinator::collect() {
  Pause pause(runtime_, "request");
  collect_fully(pause, Compaction::Effort::kUsual, 0);
}

void Coordinator::collect_young() {
  Pause pause(runtime_, "request");
  collect_young(pause, {});
}

void Coordinator::shrink() {
  Pause pause(runtime_, "request");
  collect_fully(pause, Compaction::Effort::kUtmost, 0);
  space_.uncommit(0);
}

void Coordinator::require_low_pause(std::string_view function) const {
  if (!is_low_pause()) refuse(function, ": needs the low-pause collector");
}

void Coordinator::start_marking() {
  require_low_pause("start_marking");
  Pause pause(runtime_, "request");
  if (cycle_.is_marking()) return;
  cycle_.finish(pause);
  collect_young(pause, {.marking = YoungRequest::kNow});
}

bool Coordinator::step_marking(std::uint64_t objects) {
  require_low_pause("step_marking");
  const StoppedWorld stopped(runtime_.threads);
  runtime_.threads.begin_collecting();
  const NoUnwinding guard(Phase::kMark);
  return cycle_.step_in_pause(objects);
}

void Coordinator::finish_marking() {
  require_low_pause("finish_marking");
  Pause pause(runtime_, "request");
  cycle_.finish(pause);
}

void Coordinator::add_counters(Statistics& statistics) const {
  statistics.satb_entries = cycle_.logged_count();
  statistics.work_stack_overflows = marking_.overflow_count() + evacuation_.overflow_count();
}

// ---- Collections

void Coordinator::collect_young(Pause& pause, YoungRequest request) {
  const std::uint64_t allocated_bytes = runtime_.allocator.spent_bytes();
  EvacuationPlan plan = policy_.plan_young(request.may_skip_trace, allocated_bytes);
  const std::uint64_t work_budget = policy_.old_work_budget(plan, allocated_bytes);
  const bool waits = request.marking == YoungRequest::kIfDue && policy_.old_regions_can_wait() &&
                     !external_wants_old();
  const Candidates::Batch batch = waits ? Candidates::Batch() : candidates_.take_batch(work_budget);
  const bool starts_marking =
      request.marking == YoungRequest::kNow ||
      (request.marking == YoungRequest::kIfDue && is_marking_due(batch, work_budget));
  // With nothing young left, the snapshot is simply the roots.
  if (starts_marking) plan.tenure_age = 0;
  plan.old_regions = batch.regions;
  const bool is_mixed = !batch.regions.empty();
  if (is_mixed) plan.workers = workers_.count();

  const PhaseScope phase = pause.begin(is_mixed ? Phase::kMixed : Phase::kYoung);
  prepare("before a young collection");
  const Clock::time_point start = Clock::now();
  const bool is_tracking = remembered_.is_active();
  const EvacuationWork work = evacuation_.run(plan);
  // Tracking ends with the last candidate.
  if (!cycle_.is_active() && candidates_.is_empty()) remembered_.untrack_all();
  if (starts_marking) {
    evacuation_.close_old_region();
    cycle_.begin();
  }
  index_old_regions();

  const std::uint64_t reached_bytes = work.young_copy_bytes + work.old_copy_bytes + work.kept_bytes;
  policy_.learn({.was_traced = !plan.promotes_in_place,
                 .fed_remembered_sets = is_tracking,
                 .allocated_bytes = allocated_bytes,
                 .survived_bytes = reached_bytes - work.tenured_bytes,
                 .cards_scanned = work.cards_scanned,
                 .old_work = batch.work,
                 .duration = Clock::now() - start});
  policy_.note_held(pause.start(), Clock::now());
  policy_.note_external(runtime_.external_bytes.total());
  ++runtime_.observer.statistics.young_collections;
  runtime_.observer.statistics.mixed_collections += is_mixed ? 1 : 0;
  conclude("after a young collection");
}

void Coordinator::collect_fully(Pause& pause, Compaction::Effort effort,
                                std::uint64_t pending_bytes) {
  const PhaseScope phase = pause.begin(Phase::kFull);
  prepare("before a full collection");
  cycle_.abandon();
  evacuation_.close_old_region();
  runtime_.allocator.forget_holes();

  marking_.begin(false);
  marking_.drain_in_parallel();
  marking_.finish();
  const std::uint64_t live_bytes = marking_.marked_bytes();

  // Sliding leaves the lowest objects in place, so to move them all they are copied instead.
  const bool copies = runtime_.options.stress.always_move && effort == Compaction::Effort::kUsual &&
                      runtime_.options.max_bytes - space_.occupied_bytes() >
                          2 * live_bytes + pending_bytes + 2 * space_.region_bytes();
  const std::uint64_t untraced_live_bytes =
      compaction_.run(copies ? Compaction::Effort::kSweep : effort);
  policy_.judge_promotion(live_bytes, untraced_live_bytes);
  if (copies) move_everything();
  index_old_regions();

  ++runtime_.observer.statistics.full_collections;
  runtime_.observer.statistics.live_bytes = live_bytes;
  policy_.resize(live_bytes, pending_bytes);
  policy_.note_external(runtime_.external_bytes.total());
  policy_.note_live_external(runtime_.external_bytes.total());
  conclude("after a full collection");
}

void Coordinator::move_everything() {
  EvacuationPlan plan;
  space_.for_each(Generation::kOld, [&](Region& region) {
    if (region.is_movable()) return plan.old_regions.push_back(&region);
    space_.cards().dirty_in_pause(region.used());
  });
  evacuation_.run(plan);
}

// Card scans index regions as they need to, but under low-pause many at once would be a long pause.
void Coordinator::index_old_regions() {
  if (!is_low_pause()) return;
  std::vector<Region*> behind;
  space_.for_each(Generation::kOld, [&](Region& region) {
    if (!region.is_large() && region.indexed_top < region.top) behind.push_back(&region);
  });
  const auto index = [&](std::size_t i) {
    space_.starts().index(*behind[i], behind[i]->top, runtime_.model);
  };
  workers_.for_each(behind.size(), index);
}

void Coordinator::prepare(std::string_view when) {
  for (const auto& thread : runtime_.threads.attached()) runtime_.allocator.retire_tlab(*thread);
  runtime_.make_walkable();
  verifier_.check(when, cycle_.is_marking());
}

void Coordinator::conclude(std::string_view when) {
  // Copies may have gone beyond the capacity.
  space_.set_capacity(space_.capacity_bytes());
  runtime_.update_tlab_visibility();
  restart_allocation();
  verifier_.check(when, cycle_.is_marking());
}

void Coordinator::restart_allocation() {
  runtime_.allocator.restart(policy_.young_budget_bytes(!candidates_.is_empty()),
                             runtime_.threads.attached().size());
}

}  // namespace weir::detail
