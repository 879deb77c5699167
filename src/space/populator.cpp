#include "src/space/populator.h"

#include <memory>

namespace weir::detail {
namespace {

// The usual huge page. The kernel holds a lock on the address space meanwhile.
constexpr std::uint64_t kPopulateStepBytes = 2 * kMiB;

}  // namespace

bool Populator::try_add(Span run) {
  const Lock lock(mutex_);
  if (run_.is_empty()) run_ = {run.begin, run.begin};
  if (run.begin != run_.end && run.end != run_.begin) return false;
  is_downwards_ = run.end == run_.begin;
  run_ = {std::min(run_.begin, run.begin), std::max(run_.end, run.end)};
  return true;
}

bool Populator::has_work() {
  const Lock lock(mutex_);
  return !run_.is_empty();
}

bool Populator::step() {
  Lock lock(mutex_);
  if (run_.is_empty()) return false;
  const Address huge_page =
      align_down(is_downwards_ ? run_.end - 1 : run_.begin, kPopulateStepBytes);
  const Span part = Span{huge_page, huge_page + kPopulateStepBytes}.within(run_);
  is_downwards_ ? run_.end = part.begin : run_.begin = part.end;
  ++steps_under_way_;
  lock.unlock();

  Mapping::populate(part.begin, part.size_bytes());
  for (const auto [biased, shift] : tables_)
    Mapping::populate(biased + (part.begin.bits() >> shift), part.size_bytes() >> shift);

  lock.lock();
  if (--steps_under_way_ == 0) idle_.notify_all();
  return true;
}

void Populator::cancel() {
  Lock lock(mutex_);
  run_ = {};
  idle_.wait(lock, [this] { return steps_under_way_ == 0; });
}

void Populator::forget() {
  std::construct_at(&mutex_);
  std::construct_at(&idle_);
  run_ = {};
  steps_under_way_ = 0;
}

}  // namespace weir::detail
