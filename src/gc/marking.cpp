#include "src/gc/marking.h"

#include <limits>

#include "src/heap/runtime.h"

namespace weir::detail {
namespace {

// One thread adds the workers' logs to the remembered sets, so they are kept short.
constexpr std::uint64_t kMostLogged = 16 << 10;
constexpr std::uint64_t kNoBudget = std::numeric_limits<std::uint64_t>::max();

}  // namespace

Marking::Marking(Runtime& runtime, Workers& workers, RememberedSets& remembered)
    : runtime_(runtime),
      workers_(workers),
      bitmap_memory_(MarkBitmap::map(runtime.space.range())),
      bitmap_(bitmap_memory_, runtime.space.range()),
      limits_(runtime.space.range(), runtime.space.region_shift()),
      pool_(runtime.space.range(), runtime.options) {
  bitmap_memory_.prepare(runtime.options, MarkBitmap::kHeapBytesPerByte);
  for (std::uint32_t i = 0; i < workers.count(); ++i) {
    markers_.emplace_back(runtime, bitmap_, limits_, pool_, remembered);
  }
}

// ---- Tracing

void Marking::begin(bool is_snapshot) {
  const PhaseScope phase(runtime_.observer, Phase::kRoots);
  regions_ = runtime_.space.used_regions();
  for (const Region* region : regions_) limits_[region->bottom] = region->top;
  for (Marker& marker : markers_) {
    marker.is_snapshot = is_snapshot;
    marker.marked_bytes = 0;
  }
  for (const Slot slot : runtime_.roots.gather()) push(runtime_.model.target(slot));
}

bool Marking::step(std::uint64_t budget, bool is_in_pause) {
  Marker& marker = markers_[0];
  marker.is_in_pause = is_in_pause;
  for (;;) {
    budget = marker.drain(budget);
    if (!marker.stack.is_empty()) return false;
    if (pool_.refill(marker.stack)) continue;

    if (is_in_pause && !marker.untraced.empty()) {
      if (budget-- == 0) return false;
      marker.trace(marker.untraced.back());
      marker.untraced.pop_back();
    } else if (const std::optional<std::uint32_t> index = pool_.take_overflow()) {
      marker.rescan(runtime_.space.region(*index));
      if (budget-- == 0) return false;
    } else {
      return true;
    }
  }
}

void Marking::drain() { step(kNoBudget, true); }

void Marking::drain_in_parallel() {
  const PhaseScope phase(runtime_.observer, Phase::kMark);
  work_in_parallel(Clock::time_point::max());
  drain();
}

void Marking::work_in_parallel(Clock::time_point deadline) {
  const std::uint64_t budget = deadline == Clock::time_point::max() ? kNoBudget : kStepTasks;
  pool_.open();
  workers_.run(workers_.count(), [&](std::uint32_t worker) {
    if (worker != 0 && !pool_.join()) return;
    Marker& marker = markers_[worker];
    marker.is_in_pause = true;
    marker.is_shared = workers_.count() > 1;
    while (!marker.stack.is_empty() || pool_.wait_for_work(marker.stack)) {
      marker.drain(budget);
      if (Clock::now() < deadline && marker.logged_count() < kMostLogged / markers_.size())
        continue;
      pool_.close();
      break;
    }
    marker.is_shared = false;
  });
  for (Marker& marker : markers_) marker.hand_over(markers_[0]);
}

bool Marking::push_ephemeron_values() {
  const ObjectModel& model = runtime_.model;
  const WeakTypes& types = runtime_.types.weak();
  bool has_pushed = false;
  // An overflowing push does not scan, so it adds nothing to the list.
  for (const Ref holder : findings().weak_holders) {
    if (model.record(holder).role != TypeRecord::Role::kEphemeron) continue;
    const Ref key = model.target(ObjectModel::slot(holder, types.key));
    const Ref value = model.target(ObjectModel::slot(holder, types.value));
    if (!value || is_live(value) || (key && !is_live(key))) continue;
    push(value);
    has_pushed = true;
  }
  return has_pushed;
}

void Marking::finish() {
  const PhaseScope phase(runtime_.observer, Phase::kWeak);
  process_references(runtime_, *this);
  is_final_ = true;
}

bool Marking::is_young(Ref survivor) const { return runtime_.space.is_young(survivor); }

Ref Marking::retain(Ref object) {
  push(object);
  return object;
}

Findings& Marking::findings() { return gather_findings(markers_); }

// ---- Results

std::uint64_t Marking::live_bytes(const Region& region) const {
  if (!region.is_large()) return bitmap_.marked_bytes(region.used());
  return bitmap_.is_marked(region.head->bottom) ? region.used().size_bytes() : 0;
}

std::uint64_t Marking::marked_bytes() const {
  std::uint64_t total = 0;
  for (const Marker& marker : markers_) total += marker.marked_bytes;
  return total;
}

void Marking::report_dead() const {
  if (!runtime_.observer.watches_objects()) return;
  for (const Region* region : regions_) {
    if (!region->has_starts()) continue;
    runtime_.model.walk(region->used(), [&](Ref object, std::uint64_t, const Shape&) {
      if (!is_live(object) && !is_filler(Header::of(object))) runtime_.observer.freed(object);
    });
  }
}

void Marking::fill_gaps(Region& region) const {
  bitmap_.for_each_gap(region.used(), [&](Span gap) {
    runtime_.space.poison(gap);
    write_filler(gap);
    if (gap.begin >= region.indexed_top) return;
    runtime_.space.starts().record(gap);
    region.indexed_top = std::max(region.indexed_top, gap.end);
  });
}

void Marking::forget(const Region& region) {
  const Address limit = std::exchange(limits_[region.bottom], {});
  if (!limit) return;
  const Span marked{region.bottom, region.is_large() ? region.bottom + kWordBytes : limit};
  if (!bitmap_.next_run(marked).is_empty()) bitmap_.clear(marked);
}

void Marking::end() {
  for (const Region* region : std::exchange(regions_, {})) forget(*region);
  pool_.clear();
  for (Marker& marker : markers_) {
    marker.stack.clear();
    marker.findings = {};
    marker.untraced.clear();
  }
  is_final_ = false;
}

}  // namespace weir::detail
