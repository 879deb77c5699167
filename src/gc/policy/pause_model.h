// Foretells how long a pause will take, and tracks how much of the time pauses have taken.
#pragma once

#include <chrono>
#include <cstdint>

#include "src/gc/policy/measurements.h"
#include "weir/listener.h"

namespace weir::detail {

// Nanoseconds of pause for a unit of work. They start high, so that the first pauses are short.
struct PauseCosts {
  double traced_ns = 0.5;  // a byte allocated, if the young generation is traced
  double bulk_ns = 0.5;    // ... and if it is promoted in bulk
  double copied_ns = 0.5;  // a byte copied
  double old_work_ns = 1;  // a unit of evacuation_work()

  double allocated_ns(bool promotes_in_bulk) const {
    return promotes_in_bulk ? bulk_ns : traced_ns;
  }
};

PauseCosts after_young(PauseCosts costs, const YoungOutcome& outcome);

// The young generation that leaves part of the pause for old regions. `is_urgent`: pauses are to
// come twice as often.
std::uint64_t timely_young_bytes(const PauseCosts& costs, std::chrono::microseconds target,
                                 bool promotes_in_bulk, bool is_urgent);
// How much old work a pause has time for, beside `allocated_bytes` of young objects.
std::uint64_t old_work_budget(const PauseCosts& costs, std::chrono::microseconds target,
                              bool promotes_in_bulk, std::uint64_t allocated_bytes);

// The part of recent time for which the mutators were paused or stalled.
struct PauseShare {
  double fraction = 0;
  Clock::time_point as_of;
};

PauseShare after_pause(PauseShare share, Clock::time_point start, Clock::time_point end,
                       std::chrono::microseconds target);

}  // namespace weir::detail
