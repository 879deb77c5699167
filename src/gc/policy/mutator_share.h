// Keeps the pauses that could wait from taking too much of the time.
#pragma once

#include <algorithm>
#include <chrono>

#include "weir/listener.h"

namespace weir::detail {

// Each pause owes the mutators nearly twice as much of their own time. A pause that can wait does
// so until that is paid, which leaves them 65% in the long run. With the credit that a few pauses
// in a row may take, they still have more than half of any 100 ms.
struct MutatorShare {
  static constexpr std::chrono::milliseconds kCredit{12};

  Clock::time_point paid_at;

  bool is_paid(Clock::time_point now) const { return paid_at <= now; }
  bool is_overdrawn(Clock::time_point now) const { return paid_at > now + kCredit; }
};

// A long debt is forgiven, as the time that it is for has passed.
constexpr MutatorShare after_pause(MutatorShare share, Clock::time_point end,
                                   Clock::duration length) {
  const Clock::time_point paid_at = std::max(share.paid_at + length, end) + length * 65 / 35;
  return {std::min(paid_at, end + 2 * MutatorShare::kCredit)};
}

}  // namespace weir::detail
