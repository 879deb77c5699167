#include "src/gc/parts/marker.h"

#include <limits>

namespace weir::detail {
namespace {

constexpr std::uint64_t kNoBudget = std::numeric_limits<std::uint64_t>::max();

}  // namespace

Marker::Marker(const HeapOptions& options, Space& space, const ObjectModel& model, WorkerGang& gang,
               const ReferenceProcessor& references, Observer& observer)
    : space_(space),
      model_(model),
      gang_(gang),
      references_(references),
      observer_(observer),
      bitmap_(space.reservation()),
      tams_(space.range(), space.region_shift()),
      pool_(space.range(), options),
      regions_(with_room_for<Region*>(space.region_count())),
      root_snapshot_(options, space, gang) {
  for (std::uint32_t i = 0; i < gang.count(); ++i) {
    workers_.emplace_back(options, space, model, bitmap_, tams_, pool_);
  }
}

// ---- Tracing

void Marker::begin(Pause& pause, Mode mode, RootSet& roots) {
  WEIR_CHECK(regions_.empty() && !is_final_, "one marking ends before the next begins");
  const PhaseScope phase(observer_, Phase::kRoots);
  space_.for_each_used([this](Region& region) { regions_.push_back(&region); });
  for (const Region* region : regions_) tams_[region->bottom] = region->top;
  const std::uint64_t number = mode == Mode::kSnapshot ? roots.stacks.begin_marking(pause) : 0;
  for (MarkWorker& worker : workers_) {
    worker.is_snapshot = mode == Mode::kSnapshot;
    worker.snapshot_number = number;
    worker.marked_bytes = 0;
  }
  if (mode == Mode::kSnapshot) {
    root_snapshot_.take(pause, roots, [this](Ref object) { push(object); });
  } else {
    roots.for_each(pause, [this](const RootGroup&, Slot, Ref object) { push(object); });
  }
  if (mode != Mode::kProbe) roots.ambiguous.replace_places(pause);
  roots.ambiguous.for_each(pause, [this](const RootGroup&, Ref object) { push(object); });
}

bool Marker::step(std::uint64_t budget, bool is_in_pause) {
  MarkWorker& worker = workers_[0];
  worker.is_in_pause = is_in_pause;
  for (;;) {
    budget = worker.drain(budget);
    if (!worker.stack.is_empty()) return false;
    if (pool_.refill(worker.stack)) continue;
    if (const std::uint64_t fed = root_snapshot_.feed([this](Ref object) { push(object); })) {
      if (budget == 0) return false;
      budget = excess(budget, fed);
      continue;
    }

    if (is_in_pause && !worker.deferred_traces.empty()) {
      if (budget-- == 0) return false;
      worker.run_trace_callback(worker.deferred_traces.back());
      worker.deferred_traces.pop_back();
    } else if (const std::optional<std::uint32_t> index = pool_.take_overflow()) {
      worker.rescan(space_.region(*index));
      if (budget-- == 0) return false;
    } else {
      return true;
    }
  }
}

void Marker::drain() { step(kNoBudget, true); }

void Marker::drain_in_parallel(Pause& pause) {
  const PhaseScope phase(observer_, Phase::kMark);
  work_in_parallel(pause, Clock::time_point::max());
  drain();
}

void Marker::work_in_parallel(Pause& /*pause*/, Clock::time_point deadline) {
  if (workers_[0].stack.is_empty() && !pool_.refill(workers_[0].stack)) return;
  ++parallel_run_count_;
  const std::uint64_t budget = deadline == Clock::time_point::max() ? kNoBudget : kStepTasks;
  pool_.open();
  gang_.run(gang_.count(), [&](std::uint32_t number) {
    if (number != 0 && !pool_.join()) return;
    MarkWorker& worker = workers_[number];
    worker.is_in_pause = true;
    worker.is_shared = gang_.count() > 1;
    while (!worker.stack.is_empty() || pool_.wait_for_work(worker.stack)) {
      worker.drain(budget);
      if (Clock::now() < deadline) continue;
      pool_.close();
      break;
    }
    worker.is_shared = false;
  });
  for (MarkWorker& worker : workers_) worker.hand_over(workers_[0]);
}

void Marker::note_cut(Span cut) {
  if (!space_.region_of(cut.begin).is_large()) bitmap_.unmark(cut);
  for (MarkWorker& worker : workers_) worker.has_cuts = true;
}

void Marker::finish(Pause& pause) {
  const PhaseScope phase(observer_, Phase::kWeak);
  references_.process(pause, *this);
  is_final_ = true;
}

bool Marker::is_young(Ref survivor) const { return space_.is_young(survivor); }

Ref Marker::retain(Ref object) {
  push(object);
  return object;
}

// ---- Results

std::uint64_t Marker::live_bytes(const Region& region) const {
  if (!region.is_large()) return bitmap_.marked_bytes(region.used());
  return bitmap_.is_marked(region.head->bottom) ? region.used().size_bytes() : 0;
}

std::uint64_t Marker::marked_bytes() const {
  std::uint64_t total = 0;
  for (const MarkWorker& worker : workers_) total += worker.marked_bytes;
  return total;
}

void Marker::report_dead(Pause& /*pause*/) const {
  if (!observer_.watches_objects()) return;
  for (const Region* region : regions_) {
    if (!region->has_starts()) continue;
    model_.walk_objects(region->used(), [&](Ref object, std::uint64_t, const Shape&) {
      if (!is_live(object) && !is_filler(Header::of(object))) observer_.freed(object);
    });
  }
}

void Marker::fill_gaps(Region& region) const {
  bitmap_.for_each_gap(region.used(), [&](Span gap) {
    space_.poison(gap);
    write_filler(gap);
    if (gap.begin >= region.indexed_top) return;
    space_.starts().record(gap);
    region.indexed_top = std::max(region.indexed_top, gap.end);
  });
}

void Marker::forget(const Region& region) {
  const Address tams = std::exchange(tams_[region.bottom], {});
  if (!tams) return;
  const Span marked{region.bottom, region.is_large() ? region.bottom + kWordBytes : tams};
  if (!bitmap_.next_run(marked).is_empty()) bitmap_.clear(marked);
}

void Marker::end() {
  for (const Region* region : regions_) forget(*region);
  regions_.clear();
  pool_.clear();
  root_snapshot_.clear();
  for (MarkWorker& worker : workers_) {
    worker.stack.clear();
    worker.discovered = {};
    worker.deferred_traces.clear();
    worker.has_dropped_work = worker.has_cuts = false;
  }
  is_final_ = shuns_unmarked_ = false;
}

void Marker::check() const {
  if (regions_.empty()) pool_.check();
  for (std::uint32_t index = 0; index < space_.open_region_count(); ++index) {
    const Region& region = space_.region(index);
    WEIR_CHECK(!tams_[region.bottom] || (!regions_.empty() && tams_[region.bottom] == region.top),
               "a region that is being marked neither grows nor is freed");
  }
}

}  // namespace weir::detail
