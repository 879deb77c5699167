// Foretells how long a pause will take, and shares out the pause target.
#pragma once

#include <chrono>
#include <cstdint>

#include "src/gc/policy/measurements.h"

namespace weir::detail {

using Nanoseconds = std::chrono::duration<double, std::nano>;

// Nanoseconds for a unit of each kind of PauseWork. They start high, so that the first pauses are
// short.
struct PauseCosts {
  double young_copy_ns = 0.4;
  double old_copy_ns = 1;
  double card_ns = 30;
  double index_ns = 0.25;

  Nanoseconds time_for(const PauseWork& work) const;
};

// The kinds of work are not timed apart. Each takes the blame for a wrong forecast in proportion to
// its part of that forecast.
PauseCosts after_pause(PauseCosts costs, const PauseWork& work, Nanoseconds duration);

// The fixed part of a pause is what it takes whatever its PauseWork: reaching the safepoint,
// reading the roots, searching the card table, and so on.
Nanoseconds next_fixed_time(Nanoseconds before, Nanoseconds sample);

// What a pause may spend on PauseWork.
struct PauseBudget {
  PauseBudget(std::chrono::microseconds target, Nanoseconds fixed);

  // A young generation is sized so that each of these holds, even if all of it survives.
  Nanoseconds young_copies;
  Nanoseconds young_cards;
  // One that may take longer than this is promoted in bulk instead.
  Nanoseconds trace;

  // The most that a mixed pause may spend before its first old region, after so many pauses that
  // could not keep to it.
  Nanoseconds mixed_overhead(std::uint32_t refusals) const;
  // What it then has for old regions.
  Nanoseconds old_regions(Nanoseconds overhead) const;
  // When it stops taking further ones, from its start.
  Nanoseconds mixed_length;

  Nanoseconds whole;
};

}  // namespace weir::detail
