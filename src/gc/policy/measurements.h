// What collections measure, and policies learn from.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace weir::detail {

struct YoungOutcome {
  bool was_traced = true;  // if not, it was promoted in bulk
  bool fed_remembered_sets = false;
  std::uint64_t allocated_bytes = 0;  // since the collection before
  std::uint64_t survived_bytes = 0;
  std::uint64_t cards_scanned = 0;
  std::uint64_t old_work = 0;  // in the units of evacuation_work()
  std::chrono::nanoseconds duration{};
  std::chrono::nanoseconds
      roots_duration{};               // of that, what no smaller young generation would save
  std::uint64_t root_work_bytes = 0;  // that could be copied in the time that the roots took
};

struct FullOutcome {
  std::uint64_t live_bytes = 0;
  std::uint64_t bulk_promoted_live_bytes = 0;  // of those, what had been promoted in bulk
};

// Policies estimate with doubles, and decide in whole numbers.
constexpr double as_real(std::uint64_t number) { return static_cast<double>(number); }
constexpr std::uint64_t as_whole(double number) {
  constexpr double kLargest = 1e18;
  return static_cast<std::uint64_t>(std::clamp(number, 0.0, kLargest));
}

}  // namespace weir::detail
