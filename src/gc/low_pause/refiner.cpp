#include "src/gc/low_pause/refiner.h"

#include <algorithm>
#include <mutex>

#include "src/gc/policy/measurements.h"

namespace weir::detail {
namespace {

// Some tens of microseconds, which is how long a pause may have to wait for a step.
constexpr std::uint64_t kIndexStepBytes = 128 * kKiB;

}  // namespace

Refiner::Refiner(HeapLock& lock, Space& space, const ObjectModel& model,
                 RememberedCards& remembered)
    : lock_(lock),
      space_(space),
      model_(model),
      remembered_(remembered),
      ranker_(space, model, remembered),
      unindexed_(space.region_count()) {}

void Refiner::note_change() {
  ranker_.give_back();
  update_has_work();
}

void Refiner::update_has_work() {
  has_work_.store(unindexed_bytes_ != 0 || !ranker_.is_idle() || remembered_.suspect_count() != 0,
                  std::memory_order_relaxed);
}

bool Refiner::step() {
  if (!has_work()) return false;
  const bool has_worked = index_step() || rank_step();
  update_has_work();
  return has_worked;
}

// ---- Indexing

void Refiner::index_later(const Region& region) {
  if (unindexed_.contains(region.index)) return;
  unindexed_.add(region.index);
  unindexed_bytes_ += region.top - region.indexed_top;
}

// A listed region may have been freed since, and a mutator may be taking it.
bool Refiner::index_step() {
  if (unindexed_bytes_ == 0) return false;
  const std::uint32_t index = unindexed_.next(0);
  if (index == RegionSet::kNone) {
    unindexed_bytes_ = 0;
    return true;
  }
  Region& region = space_.region(index);
  std::unique_lock guard(lock_);
  const bool is_due = region.is_bulk_promoted && !region.is_large();
  guard.unlock();
  if (is_due) {
    const Address before = region.indexed_top;
    space_.starts().index(region, std::min(before + kIndexStepBytes, region.top), model_);
    unindexed_bytes_ -= std::min(unindexed_bytes_ - 1, region.indexed_top - before);
  }
  if (!is_due || region.indexed_top == region.top) unindexed_.remove(index);
  return true;
}

void Refiner::index_until(Pause& /*pause*/, Clock::time_point deadline) {
  while (index_step() && Clock::now() < deadline) continue;
}

// ---- Ranking

double Refiner::ranked_part() const {
  return 1 - as_real(remembered_.unranked_count() * space_.region_bytes()) /
                 as_real(space_.used_region_bytes());
}

bool Refiner::rank_step() {
  if (ranker_.is_idle()) {
    const std::scoped_lock guard(lock_);
    if (!ranker_.take_region()) return false;
  }
  ranker_.step();
  return true;
}

void Refiner::work_in_parallel(Pause& pause, WorkerGang& gang, Clock::time_point deadline) {
  index_until(pause, deadline);
  if (unindexed_bytes_ != 0) return;
  ranker_.give_back();
  Mutex taking;
  gang.run(gang.count(), [&](std::uint32_t) {
    CardRanker ranker(space_, model_, remembered_);
    do {
      if (ranker.is_idle()) {
        const Lock lock(taking);
        if (!ranker.take_region()) return;
      }
      ranker.step();
    } while (Clock::now() < deadline);
    const Lock lock(taking);
    ranker.give_back();
  });
  update_has_work();
}

}  // namespace weir::detail
