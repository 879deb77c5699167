#include "src/gc/low_pause/concurrent_cycle.h"

#include <thread>
#include <utility>
#include <vector>

namespace weir::detail {
namespace {

// Marking gets these parts of the pause target. A remark needs the rest for weak references, and
// an assist may end in a remark.
constexpr int kRemarkDivisor = 4;
constexpr int kAssistDivisor = 3;
// Long beside the time that it takes to stop the threads, and to wake the workers.
constexpr std::chrono::microseconds kMaxAssist(750);

}  // namespace

ConcurrentCycle::ConcurrentCycle(const HeapParts& heap, Generations& generations,
                                 LowPausePolicy& policy, CollectionSetChooser& chooser,
                                 Refiner& refiner)
    : heap_(heap),
      generations_(generations),
      marker_(generations.marker()),
      policy_(policy),
      chooser_(chooser),
      refiner_(refiner),
      log_(marker_),
      references_(heap, marker_),
      sweeper_(heap.lock, heap.space, heap.allocator, marker_, chooser) {}

// ---- Beside the mutators. Any pause may end the cycle, so the state is read again after each.

void ConcurrentCycle::work(ThreadRecord& self, FunctionRef<bool()> may_go_on) {
  while (is_active() || refiner_.has_work()) {
    if (!is_active()) {
      if (!refine_concurrently(self, may_go_on)) return;
      continue;
    }
    if (!is_marking()) {
      if (!sweep_concurrently(self, may_go_on)) return;
      continue;
    }
    if (!mark_concurrently(self, may_go_on)) return;
    if (!is_marking()) continue;
    const Clock::time_point start = Clock::now();
    const bool has_paused =
        heap_.try_pause(self, "marking", [this](TimedPause& pause) { remark(pause, false); });
    if (has_paused && is_marking()) rest(self, Clock::now() - start);
  }
}

// Trace callbacks may call for one remark after another. The mutators get as long in between.
void ConcurrentCycle::rest(ThreadRecord& self, Clock::duration length) {
  heap_.safepoints.park(self);
  std::this_thread::sleep_for(std::min<Clock::duration>(length, heap_.options.pause_target));
  heap_.safepoints.unpark(self);
}

// One step of marking could touch dozens of new huge pages, and a pause would wait for them all.
void ConcurrentCycle::populate_bitmap(ThreadRecord& self) {
  std::vector<Span> spans;
  for (const Region* region : marker_.regions()) {
    if (!region->has_starts()) continue;
    if (spans.empty() || spans.back().end != region->bottom) {
      if (!try_append(spans, Span{region->bottom, {}})) break;
    }
    spans.back().end = heap_.space.extent(*region).end;
  }
  heap_.safepoints.park(self);
  for (const Span span : spans) marker_.bitmap().populate(span);
  heap_.safepoints.unpark(self);
}

Lock ConcurrentCycle::begin_step() {
  Lock(turnstile_).unlock();
  return Lock(step_mutex_);
}

bool ConcurrentCycle::try_hold_background(Clock::time_point deadline) {
  if (!try_lock_until(turnstile_, deadline)) return false;
  if (try_lock_until(step_mutex_, deadline)) return true;
  turnstile_.on_fork(ForkStep::kParent);
  return false;
}

void ConcurrentCycle::release_background(ForkStep step) {
  turnstile_.on_fork(step);
  step_mutex_.on_fork(step);
}

// No step sees a young object. An old one changes between two steps.
void ConcurrentCycle::shorten(Ref object, Span cut, FunctionRef<void()> change) {
  if (heap_.space.is_young(object)) return change();
  const Lock turn(turnstile_);
  const Lock stepping(step_mutex_);
  change();
  if (is_active() && !cut.is_empty()) marker_.note_cut(cut);
}

// These three give false if they were told to stop. Indexing comes first, as pauses wait for it.
bool ConcurrentCycle::mark_concurrently(ThreadRecord& self, FunctionRef<bool()> may_go_on) {
  const PhaseScope phase(heap_.observer, Phase::kConcurrentMark);
  if (!std::exchange(has_populated_, true)) populate_bitmap(self);
  for (; is_marking(); heap_.safepoints.stand_aside(self)) {
    if (!may_go_on()) return false;
    const Lock stepping = begin_step();
    if (!refiner_.index_step() && mark_step(nullptr, Marker::kStepTasks)) break;
  }
  return true;
}

bool ConcurrentCycle::sweep_concurrently(ThreadRecord& self, FunctionRef<bool()> may_go_on) {
  const PhaseScope phase(heap_.observer, Phase::kConcurrentSweep);
  for (; is_past_marking(); heap_.safepoints.stand_aside(self)) {
    if (!may_go_on()) return false;
    const Lock stepping = begin_step();
    if (!refiner_.index_step()) sweep_step();
  }
  return true;
}

bool ConcurrentCycle::refine_concurrently(ThreadRecord& self, FunctionRef<bool()> may_go_on) {
  for (; !is_active() && refiner_.has_work(); heap_.safepoints.stand_aside(self)) {
    if (!may_go_on()) return false;
    const Lock stepping = begin_step();
    refiner_.step();
  }
  return true;
}

// ---- Marking

void ConcurrentCycle::begin(Pause& pause) {
  WEIR_CHECK(!is_active(), "one cycle ends before the next begins");
  chooser_.clear();
  // An object in a hole would lie below its region's TAMS, and not count as live.
  heap_.allocator.forget_holes();
  marker_.begin(pause, Marker::Mode::kSnapshot, heap_.roots);
  marked_bytes_ = 0;
  references_.begin(pause);
  has_populated_ = false;
  external_at_begin_ = heap_.weak_tables.external_bytes();
  policy_.cycles = after_cycle_start(policy_.cycles, policy_.history, heap_.space.occupancy());
  heap_.threads.start_logging(pause, log_);
  state_ = State::kMarking;
}

// True if nothing is left that the caller may do.
bool ConcurrentCycle::mark_step(Pause* pause, std::uint64_t budget) {
  const bool had_entries = log_.feed_marker(budget);
  const bool is_drained = marker_.step(pause, budget);
  marked_bytes_.store(marker_.marked_bytes(), std::memory_order_relaxed);
  return !references_.step(pause, is_drained && (!had_entries || log_.is_empty()), budget);
}

// False if the time has run out first.
bool ConcurrentCycle::mark_until(Pause& pause, Clock::time_point deadline) {
  const PhaseScope phase(heap_.observer, Phase::kMark);
  while (!mark_step(&pause, Marker::kStepTasks)) {
    if (Clock::now() > deadline) return false;
  }
  return true;
}

bool ConcurrentCycle::step(Pause& pause, std::uint64_t budget) {
  if (!is_marking()) return true;
  heap_.threads.make_walkable(pause);
  return mark_step(&pause, budget);
}

void ConcurrentCycle::assist(TimedPause& pause) {
  if (!is_active() && !refiner_.has_work()) return;
  {
    const PhaseScope phase = pause.begin(Phase::kPacing);
    const Clock::time_point deadline =
        Clock::now() + std::min(kMaxAssist, heap_.options.pause_target / kAssistDivisor);
    if (!is_active()) return refiner_.work_in_parallel(pause, generations_.gang(), deadline);
    if (is_past_marking()) {
      do sweep_step();
      while (is_past_marking() && Clock::now() < deadline);
      return;
    }
    const PhaseScope marking_phase(heap_.observer, Phase::kMark);
    // A step takes in the SATB entries, and does what only one thread may.
    while (!mark_step(&pause, Marker::kStepTasks)) {
      if (Clock::now() > deadline) return;
      if (!references_.is_waiting_for_keys()) marker_.work_in_parallel(pause, deadline);
    }
  }
  remark(pause, false);
}

// The threads' last entries, trace callbacks and objects that await their finalizers may lead to
// any amount of work. If it does not fit in the pause, marking goes on concurrently.
void ConcurrentCycle::remark(TimedPause& pause, bool must_finish) {
  WEIR_CHECK(is_marking(), "only a marking is remarked");
  const PhaseScope phase = pause.begin(Phase::kRemark);
  work_until(pause, must_finish ? Clock::time_point::max()
                                : Clock::now() + heap_.options.pause_target / kRemarkDivisor);
}

// The marks would miss live objects. Another cycle, or a full collection, starts afresh.
bool ConcurrentCycle::has_dropped_work(Pause& pause) const {
  return log_.has_dropped_entries(pause) || marker_.has_dropped_work();
}

void ConcurrentCycle::work_until(Pause& pause, Clock::time_point deadline) {
  heap_.threads.make_walkable(pause);
  if (deadline == Clock::time_point::max()) references_.hurry();
  do {
    const bool is_drained = mark_until(pause, deadline);
    if (has_dropped_work(pause)) return abandon(pause);
    if (is_drained && references_.advance(pause)) end_marking(pause);
  } while (is_marking() && Clock::now() <= deadline);
  // This walks the stacks before any code is unloaded, so it finds a frame whose owner was missed.
  if (references_.are_marks_final()) generations_.verify(pause, "at the end of marking");
}

void ConcurrentCycle::finish_clearing(Pause& pause) {
  if (!is_marking() || !references_.is_clearing()) return;
  const NoUnwinding no_unwinding(Phase::kRemark);
  work_until(pause, Clock::time_point::max());
}

void ConcurrentCycle::mark_revived(Pause& pause) {
  if (!marker_.shuns_unmarked()) return;
  const PhaseScope phase(heap_.observer, Phase::kMark);
  heap_.threads.make_walkable(pause);
  do marker_.drain();
  while (log_.feed_marker(Marker::kStepTasks));
  if (has_dropped_work(pause)) abandon(pause);
}

void ConcurrentCycle::end_marking(Pause& pause) {
  heap_.threads.stop_logging(pause);
  // Outside memory that came during marking has not been judged, and must not raise the next limit.
  const std::uint64_t external_bytes = heap_.weak_tables.external_bytes();
  policy_.history.external = {
      .after_any_bytes = external_bytes,
      .live_bytes =
          std::min(external_bytes, excess(external_at_begin_, references_.freed_external_bytes()))};
  marker_.report_dead(pause);
  ++heap_.observer.statistics.concurrent_cycles;
  sweeper_.begin(pause);
  state_ = State::kSweeping;
}

// ---- Sweeping and ending

void ConcurrentCycle::sweep_step() {
  if (state_ == State::kShrinking) {
    if (!sweeper_.uncommit_some() && !references_.discard_some()) state_ = State::kIdle;
  } else if (!sweeper_.sweep_next_region()) {
    const std::scoped_lock guard(heap_.lock);
    const Occupancy& occupancy = heap_.space.occupancy();
    policy_.cycles = after_filling(policy_.cycles, occupancy);
    const std::uint64_t filled_bytes =
        excess(occupancy.occupied_bytes, policy_.cycles.occupied_at_start_bytes);
    sweeper_.free_dead_regions();
    generations_.choose_accounting(heap_.space.held_bytes(), 0);
    policy_.history.live_bytes = marker_.marked_bytes();
    generations_.resize(0, std::min(filled_bytes, max_runway_bytes(marker_.marked_bytes())));
    sweeper_.plan_to_uncommit();
    chooser_.choose(marker_.marked_bytes(), filled_bytes);
    refiner_.note_change();
    state_ = State::kShrinking;
  }
}

bool ConcurrentCycle::finish(TimedPause& pause) {
  if (is_marking()) {
    remark(pause, true);
    if (!is_active()) return false;
  }
  while (is_past_marking()) sweep_step();
  return true;
}

void ConcurrentCycle::abandon(Pause& pause) {
  // The embedder has been told who is dead, so a sweep is completed.
  if (is_marking()) {
    references_.abandon(pause);
    log_.clear(pause);
    if (references_.are_marks_final()) end_marking(pause);
  }
  while (is_past_marking()) sweep_step();
  if (is_marking()) {
    heap_.threads.stop_logging(pause);
    has_unswept_dead_ = marker_.shuns_unmarked();
    marker_.end();
    state_ = State::kIdle;
  }
  chooser_.clear();
}

}  // namespace weir::detail
