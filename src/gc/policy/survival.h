// How much of the young generation survives, and whether tracing it is worth the while.
#pragma once

#include <cstdint>

#include "src/gc/policy/measurements.h"
#include "weir/heap_options.h"

namespace weir::detail {

// While most of what is allocated survives, tracing it is wasted. Then the young generation is
// promoted in bulk: its regions become old as they stand. Survival is measured again after a streak
// of such promotions, and each streak is longer than the last.
struct Survival {
  std::uint64_t young_collections = 0;
  std::uint64_t cards_scanned = 0;  // by the last of them

  // As of the last one that traced.
  std::uint64_t survived_bytes = 0;
  double average_survived_bytes = 0;
  std::uint64_t root_work_bytes = 0;
  double rate = 1;  // survived over allocated

  std::uint32_t bulk_streak = 0;
  std::uint32_t bulk_promotions_left = 0;
  std::uint64_t bulk_promoted_bytes = 0;  // since the last full collection
  // Whether survival in a small young generation has foretold how long objects live.
  bool trusts_small_samples = true;

  bool promotes_in_bulk() const { return bulk_promotions_left != 0; }
};

Survival after_young(Survival survival, const YoungOutcome& outcome, const HeapOptions& options);
Survival after_full(Survival survival, const FullOutcome& outcome);

}  // namespace weir::detail
