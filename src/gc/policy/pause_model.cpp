#include "src/gc/policy/pause_model.h"

#include <cmath>

namespace weir::detail {
namespace {

// An estimate follows a rise faster than a fall, since overrunning the target is the worse mistake.
constexpr double kRiseWeight = 0.5;
constexpr double kFallWeight = 0.25;
// A pause further than this from its forecast was mostly disturbed, as by a preemption.
constexpr double kMaxErrorFactor = 2;
// Work that is cheap in one phase of a program may be dear in the next, so no estimate falls far
// below its start. Nor does one rise for ever on a machine that is busy.
constexpr double kMaxFall = 3;
constexpr double kMaxRise = 64;
// Starting the workers takes the blame for this much, so that little is learnt from little work.
constexpr double kStartingNs = 40'000;

// Parts of the target. Forecasts err, so a usual pause stays well below it. Only a rare one has
// both all of its young generation survive, and as many cards as it may.
constexpr double kYoungCopiesPart = 0.45;
constexpr double kYoungCardsPart = 0.25;
constexpr double kTracePart = 0.8;
constexpr double kMixedPart = 0.5;
// Old regions get this much whatever the rest of a mixed pause takes, or it would be all overhead.
constexpr double kLeastOldPart = 0.3;
// A program may dirty so many cards that no mixed pause keeps to its part. Then a longer one is
// better than running out of space.
constexpr double kOverheadPartPerRefusal = 0.1;
constexpr double kMaxOverheadPart = 0.7;
// Doing less does nothing for the fixed part, so that takes at most this much from the rest.
constexpr double kMaxFixedPart = 0.5;

}  // namespace

Nanoseconds PauseCosts::time_for(const PauseWork& work) const {
  return Nanoseconds(young_copy_ns * as_real(work.young_copy) +
                     old_copy_ns * as_real(work.old_copy) + card_ns * as_real(work.cards) +
                     index_ns * as_real(work.index_bytes));
}

PauseCosts after_pause(PauseCosts costs, const PauseWork& work, Nanoseconds duration) {
  const double forecast_ns = kStartingNs + costs.time_for(work).count();
  const double error =
      std::clamp(duration.count() / forecast_ns, 1 / kMaxErrorFactor, kMaxErrorFactor);
  const double weight = error > 1 ? kRiseWeight : kFallWeight;
  const auto follow = [&](double PauseCosts::* kind, std::uint64_t units) {
    const double part = costs.*kind * as_real(units) / forecast_ns;
    const double start = PauseCosts().*kind;
    costs.*kind = std::clamp(costs.*kind * std::pow(error, weight * part), start / kMaxFall,
                             start * kMaxRise);
  };
  follow(&PauseCosts::young_copy_ns, work.young_copy);
  follow(&PauseCosts::old_copy_ns, work.old_copy);
  follow(&PauseCosts::card_ns, work.cards);
  follow(&PauseCosts::index_ns, work.index_bytes);
  return costs;
}

Nanoseconds next_fixed_time(Nanoseconds before, Nanoseconds sample) {
  sample = std::min(sample, kMaxErrorFactor * before + Nanoseconds(kStartingNs));
  return before + (sample - before) * kFallWeight;
}

PauseBudget::PauseBudget(std::chrono::microseconds target, Nanoseconds fixed)
    : whole(target - std::min(fixed, kMaxFixedPart * Nanoseconds(target))) {
  young_copies = kYoungCopiesPart * whole;
  young_cards = kYoungCardsPart * whole;
  trace = kTracePart * whole;
  mixed_length = target - (1 - kMixedPart) * whole;
}

Nanoseconds PauseBudget::mixed_overhead(std::uint32_t refusals) const {
  return std::min(kMixedPart + kOverheadPartPerRefusal * refusals, kMaxOverheadPart) * whole;
}

Nanoseconds PauseBudget::old_regions(Nanoseconds overhead) const {
  return std::max(kMixedPart * whole - overhead, kLeastOldPart * whole);
}

}  // namespace weir::detail
