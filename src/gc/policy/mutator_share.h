// Keeps the pauses that could wait from taking too much of the time.
#pragma once

#include <algorithm>
#include <chrono>

#include "weir/listener.h"

namespace weir::detail {

// Each pause owes the mutators half as much again of their own time. A pause that can wait does so
// until all is paid, which leaves them 60% of any stretch that is long beside one pause.
struct MutatorShare {
  Clock::time_point paid_at;

  Clock::duration debt(Clock::time_point now) const {
    return std::max(paid_at - now, Clock::duration());
  }
  bool is_paid(Clock::time_point now) const { return paid_at <= now; }
};

// A long debt is forgiven, as the time that it is for has passed.
constexpr MutatorShare after_pause(MutatorShare share, Clock::time_point end,
                                   Clock::duration length, std::chrono::microseconds target) {
  constexpr int kMaxDebtTargets = 2;
  const Clock::time_point paid_at = std::max(share.paid_at + length, end) + length * 3 / 2;
  return {std::min(paid_at, end + kMaxDebtTargets * target)};
}

}  // namespace weir::detail
