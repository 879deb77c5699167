#include "src/gc/cycle.h"

#include <pthread.h>

#include <algorithm>
#include <system_error>

namespace weir::detail {
namespace {

constexpr std::uint32_t kEphemeronRounds = 4;
constexpr std::uint32_t kMaxRemarkAttempts = 16;

}  // namespace

Cycle::Cycle(Runtime& runtime, Marking& marking, RememberedSets& remembered, Policy& policy,
             Candidates& candidates, Verifier& verifier)
    : runtime_(runtime),
      space_(runtime.space),
      marking_(marking),
      remembered_(remembered),
      policy_(policy),
      candidates_(candidates),
      verifier_(verifier),
      sweep_(runtime, marking, remembered, policy, candidates) {}

// ---- The background thread

void Cycle::wake() {
  if (runtime_.options.manual_marking) return;
  try {
    if (!thread_.joinable()) thread_ = std::thread([this] { serve(); });
  } catch (const std::system_error&) {
    return;  // the cycle is finished in a pause, when the heap is full
  }
  const std::scoped_lock lock(wake_mutex_);
  has_work_ = true;
  woken_.notify_one();
}

void Cycle::shut_down() {
  if (!thread_.joinable()) return;
  {
    const std::scoped_lock lock(wake_mutex_);
    is_ending_ = true;
  }
  woken_.notify_one();
  thread_.join();
}

void Cycle::serve() {
  pthread_setname_np(pthread_self(), "weir marker");
  ThreadRecord& self = runtime_.attach("the marking thread", nullptr);
  while (!is_ending_) {
    if (state_ == State::kMarking) {
      mark_concurrently(self);
    } else if (state_ == State::kSweeping) {
      const PhaseScope phase(runtime_.observer, Phase::kConcurrentSweep);
      for (; state_ == State::kSweeping; runtime_.threads.yield(self)) sweep_next();
    } else {
      runtime_.threads.park(self);
      std::unique_lock lock(wake_mutex_);
      woken_.wait(lock, [this] { return std::exchange(has_work_, false) || is_ending_; });
      lock.unlock();
      runtime_.threads.unpark(self);
    }
  }
  runtime_.detach(self);
}

// One step of marking could touch dozens of new huge pages, and a pause would wait for them all.
void Cycle::populate_bitmap(ThreadRecord& self) {
  std::vector<Span> spans;
  for (const Region* region : marking_.regions()) {
    if (!region->has_starts()) continue;
    if (spans.empty() || spans.back().end != region->bottom) spans.push_back({region->bottom, {}});
    spans.back().end = space_.extent(*region).end;
  }
  runtime_.threads.park(self);
  for (const Span span : spans) marking_.bitmap().populate(span);
  runtime_.threads.unpark(self);
}

// Any pause may have ended the cycle, so the state is read again after each.
void Cycle::mark_concurrently(ThreadRecord& self) {
  {
    const PhaseScope phase(runtime_.observer, Phase::kConcurrentMark);
    if (!std::exchange(has_populated_, true)) populate_bitmap(self);
    for (std::uint32_t rounds = 0; is_marking() && !is_ending_; runtime_.threads.yield(self)) {
      if (!step(Marking::kStepTasks, false)) continue;
      if (rounds++ == kEphemeronRounds || !marking_.push_ephemeron_values()) break;
    }
  }
  if (!is_marking() || is_ending_) return;
  const Clock::time_point start = Clock::now();
  if (!runtime_.threads.try_stop_world(self)) return;
  Pause pause(runtime_, "marking", start);
  remark(pause, ++remark_attempts_ >= kMaxRemarkAttempts);
}

// ---- Marking

void Cycle::begin() {
  candidates_.clear();
  // An object in a hole would lie below its region's limit, and not count as live.
  runtime_.allocator.forget_holes();
  space_.for_each(Generation::kOld, [this](const Region& region) {
    if (!region.is_large() && !region.is_non_moving) remembered_.track(region);
  });
  remembered_.large_arrays = RememberedSets::LargeArrays::kLeftOut;
  marking_.begin(true);
  marked_bytes_ = 0;
  remark_attempts_ = 0;
  has_populated_ = false;
  external_at_begin_ = runtime_.external_bytes.total();
  policy_.note_marking_began();
  set_logging(true);
  state_ = State::kMarking;
  wake();
}

void Cycle::set_logging(bool is_on) {
  for (const auto& thread : runtime_.threads.attached()) thread->satb_active = is_on ? 1 : 0;
}

// An entry that passes the filter is old, and does not move while marking is on.
void Cycle::take_in(std::span<const std::uint64_t> entries) {
  logged_count_ += entries.size();
  if (!is_marking()) return;
  const std::scoped_lock lock(log_mutex_);
  for (const std::uint64_t entry : entries) {
    if (!marking_.is_live(Ref(Address(entry)))) logged_.emplace_back(Address(entry));
  }
}

bool Cycle::step(std::uint64_t budget, bool is_in_pause) {
  if (taken_.empty()) {
    const std::scoped_lock lock(log_mutex_);
    taken_.swap(logged_);
  }
  const bool had_entries = !taken_.empty();
  for (std::uint64_t i = 0; i < budget && !taken_.empty(); ++i, taken_.pop_back()) {
    marking_.push(taken_.back());
  }
  const bool is_drained = marking_.step(budget, is_in_pause);
  marked_bytes_.store(marking_.marked_bytes(), std::memory_order_relaxed);
  if (!is_drained || !had_entries) return is_drained;
  const std::scoped_lock lock(log_mutex_);
  return taken_.empty() && logged_.empty();
}

bool Cycle::step_in_pause(std::uint64_t budget) {
  if (!is_marking()) return true;
  runtime_.make_walkable();
  return step(budget, true);
}

void Cycle::hurry(Pause& pause) {
  if (!is_marking()) return;
  {
    const PhaseScope phase = pause.begin(Phase::kPacing);
    const PhaseScope marking_phase(runtime_.observer, Phase::kMark);
    const Clock::time_point deadline = Clock::now() + runtime_.options.pause_target / 8;
    // A step takes in the SATB entries, and does what only one thread may.
    while (!step(Marking::kStepTasks, true)) {
      if (Clock::now() > deadline) return;
      marking_.work_in_parallel(deadline);
    }
  }
  remark(pause, false);
}

// The threads' last entries, and trace callbacks, may lead to any amount of work. If it does not
// fit in the pause, marking goes on concurrently.
void Cycle::remark(Pause& pause, bool must_finish) {
  const PhaseScope phase = pause.begin(Phase::kRemark);
  runtime_.make_walkable();
  {
    const PhaseScope marking_phase(runtime_.observer, Phase::kMark);
    const Clock::time_point deadline = Clock::now() + runtime_.options.pause_target / 4;
    while (!step(Marking::kStepTasks, true)) {
      if (!must_finish && Clock::now() > deadline) return;
    }
  }
  set_logging(false);
  marking_.finish();
  sweep_weak_tables();
  marking_.report_dead();
  ++runtime_.observer.statistics.concurrent_cycles;
  sweep_.begin();
  state_ = State::kSweeping;
  verifier_.check("at the end of marking", false);
}

// Outside memory that came during marking has not been judged, and must not raise the next limit.
void Cycle::sweep_weak_tables() {
  const auto excess = [](std::uint64_t a, std::uint64_t b) { return a - std::min(a, b); };
  const std::uint64_t new_bytes = excess(runtime_.external_bytes.total(), external_at_begin_);
  runtime_.sweep_weak_tables(marking_);
  policy_.note_external(runtime_.external_bytes.total());
  policy_.note_live_external(excess(runtime_.external_bytes.total(), new_bytes));
}

void Cycle::finish(Pause& pause) {
  if (is_marking()) remark(pause, true);
  while (state_ == State::kSweeping) sweep_next();
}

void Cycle::abandon() {
  // The embedder has been told who is dead, so a sweep is completed.
  sweep_.skip_arrays();
  while (state_ == State::kSweeping) sweep_next();
  if (is_marking()) {
    set_logging(false);
    logged_.clear();
    taken_.clear();
    marking_.end();
    remembered_.large_arrays = RememberedSets::LargeArrays::kCovered;
    state_ = State::kIdle;
  }
  candidates_.clear();
}

void Cycle::sweep_next() {
  if (sweep_.step()) state_ = State::kIdle;
}

}  // namespace weir::detail
