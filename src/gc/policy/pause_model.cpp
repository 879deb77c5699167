#include "src/gc/policy/pause_model.h"

#include <cmath>

#include "src/base/span.h"

namespace weir::detail {
namespace {

// Pauses vary, so the usual one has to be well below the target.
constexpr double kUsualPauseOfTarget = 0.4;
// How the usual pause is shared. Old regions get their part even if the young ones overrun theirs.
constexpr double kYoungPartOfPause = 0.7;
constexpr double kOldPartOfPause = 0.3;
// A smaller young generation would not shorten a pause, which has a fixed part.
constexpr std::uint64_t kMinTimelyYoungBytes = 256 * kKiB;
// Survival may jump, so the young generation is sized as if at least this much of it were copied.
constexpr double kFearedSurvivalRate = 0.5;

// In smaller collections the fixed part hides the cost for each byte.
constexpr std::uint64_t kMinTimedAllocatedBytes = 128 * kKiB;
constexpr std::uint64_t kMinTimedCopiedBytes = 256 * kKiB;
// Old work that seems slower than this was not what took the time.
constexpr double kMaxOldWorkNs = 8;
// Old work is never taken to be free: it had at least this part of a mixed pause.
constexpr double kMinOldPartOfTime = 0.125;

// An estimate follows a rise faster than a fall, since overrunning the target is the worse mistake.
constexpr double kRiseWeight = 0.5;
constexpr double kFallWeight = 0.2;
// A sample beyond this multiple of the estimate is mostly a disturbance, such as a preemption.
constexpr double kMaxSampleFactor = 2;
// An estimate near 0 could never rise again.
constexpr double kMinCostNs = 0.001;

// The pause share fades over so many pause targets.
constexpr int kShareWindowTargets = 5;

double usual_pause_ns(std::chrono::microseconds target) {
  return kUsualPauseOfTarget * std::chrono::duration<double, std::nano>(target).count();
}

void follow_cost(double& estimate, double sample) {
  sample = std::min(std::max(sample, kMinCostNs), kMaxSampleFactor * estimate);
  estimate += (sample - estimate) * (sample > estimate ? kRiseWeight : kFallWeight);
}

}  // namespace

PauseCosts after_young(PauseCosts costs, const YoungOutcome& outcome) {
  if (outcome.allocated_bytes < kMinTimedAllocatedBytes) return costs;
  // Bulk promotion costs several times as much once a cycle has begun. That can happen at any
  // pause, so the young generation is always sized for it.
  if (!outcome.was_traced && !outcome.fed_remembered_sets) return costs;

  double& young_ns = outcome.was_traced ? costs.traced_ns : costs.bulk_ns;
  const double total_ns =
      std::chrono::duration<double, std::nano>(outcome.duration - outcome.roots_duration).count();
  const double allocated = as_real(outcome.allocated_bytes);
  if (outcome.old_work == 0) {
    follow_cost(young_ns, total_ns / allocated);
    if (outcome.was_traced && outcome.survived_bytes >= kMinTimedCopiedBytes) {
      follow_cost(costs.copied_ns, total_ns / as_real(outcome.survived_bytes));
    }
    return costs;
  }

  // The young and old parts of a mixed pause are not timed apart. Time beyond the young estimate is
  // put down to old work, since a smaller young generation would only bring pauses closer together.
  // Only what exceeds even kMaxOldWorkNs raises the young estimate.
  const double work = as_real(outcome.old_work);
  const double old_ns = std::max(total_ns - young_ns * allocated, kMinOldPartOfTime * total_ns);
  follow_cost(costs.old_work_ns, std::min(old_ns / work, kMaxOldWorkNs));
  if (old_ns > kMaxOldWorkNs * work) {
    follow_cost(young_ns, (total_ns - kMaxOldWorkNs * work) / allocated);
  }
  return costs;
}

std::uint64_t timely_young_bytes(const PauseCosts& costs, std::chrono::microseconds target,
                                 bool promotes_in_bulk, bool is_urgent) {
  const double byte_ns = promotes_in_bulk
                             ? costs.bulk_ns
                             : std::max(costs.traced_ns, kFearedSurvivalRate * costs.copied_ns);
  const double part = is_urgent ? kYoungPartOfPause / 2 : kYoungPartOfPause;
  return std::max(as_whole(part * usual_pause_ns(target) / byte_ns), kMinTimelyYoungBytes);
}

std::uint64_t old_work_budget(const PauseCosts& costs, std::chrono::microseconds target,
                              bool promotes_in_bulk, std::uint64_t allocated_bytes) {
  const double pause_ns = usual_pause_ns(target);
  const double young_ns = as_real(allocated_bytes) * costs.allocated_ns(promotes_in_bulk);
  return as_whole(std::max(pause_ns - young_ns, kOldPartOfPause * pause_ns) / costs.old_work_ns);
}

// An exponentially weighted average of a signal that is 1 in a pause, and otherwise 0.
PauseShare after_pause(PauseShare share, Clock::time_point start, Clock::time_point end,
                       std::chrono::microseconds target) {
  const auto fading = [&](Clock::duration time) {
    return std::exp(-std::chrono::duration<double>(time) / (kShareWindowTargets * target));
  };
  start = std::max(start, share.as_of);
  end = std::max(start, end);
  return {1 - (1 - share.fraction * fading(start - share.as_of)) * fading(end - start), end};
}

}  // namespace weir::detail
