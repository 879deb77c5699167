// What collections measure, and policies learn from.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "weir/listener.h"

namespace weir::detail {

// Copying takes a time for each object, and much less for each byte. The unit is a byte of a small
// object, so no object's work is much above its size.
constexpr std::uint64_t copy_work(std::uint64_t objects, std::uint64_t bytes) {
  constexpr std::uint64_t kObjectWork = 20;
  constexpr std::uint64_t kBytesPerWork = 4;
  return objects * kObjectWork + bytes / kBytesPerWork;
}

// A card that follows another is scanned twice as fast, as the processor has fetched it.
constexpr std::uint64_t card_work(std::uint64_t cards, std::uint64_t runs) { return cards + runs; }
constexpr std::uint64_t scattered_card_work(std::uint64_t cards) { return card_work(cards, cards); }

// What the length of a young or mixed pause depends on.
struct PauseWork {
  std::uint64_t young_copy = 0;  // in the units of copy_work()
  std::uint64_t old_copy = 0;
  std::uint64_t cards = 0;        // in those of card_work()
  std::uint64_t index_bytes = 0;  // of regions that were promoted in bulk
};

// What a pause finds before it decides what to do.
struct PauseSurvey {
  Clock::time_point now{};
  std::uint64_t allocated_bytes = 0;
  std::uint64_t small_young_bytes = 0;
  // These two are in the units of card_work().
  std::uint64_t large_young_cards = 0;  // of large young objects that have slots
  std::uint64_t dirty_cards = 0;
  std::uint64_t unindexed_bytes = 0;
};

struct YoungOutcome {
  bool was_traced = true;             // if not, it was promoted in bulk
  std::uint64_t allocated_bytes = 0;  // since the collection before
  std::uint64_t survived_bytes = 0;
  std::uint64_t kept_bytes = 0;  // of those, what was not copied
  std::uint64_t cards_scanned = 0;
  PauseWork work{};
  std::uint64_t root_work_bytes = 0;  // that could be copied in the time that the roots took

  // For a collector that times its pauses.
  std::chrono::nanoseconds work_duration{};
  std::chrono::nanoseconds extra_duration{};  // of further batches, which `work` leaves out
  std::chrono::nanoseconds duration{};        // of the whole pause
  bool has_scanned = false;                   // roots and cards, as a bulk promotion need not
};

struct FullOutcome {
  std::uint64_t live_bytes = 0;
  std::uint64_t bulk_promoted_live_bytes = 0;  // of those, what had been promoted in bulk
  bool is_for_allocation = true;
};

// Policies estimate with doubles, and decide in whole numbers.
constexpr double as_real(std::uint64_t number) { return static_cast<double>(number); }
constexpr std::uint64_t as_whole(double number) {
  constexpr double kLargest = 1e18;
  return static_cast<std::uint64_t>(std::clamp(number, 0.0, kLargest));
}

}  // namespace weir::detail
