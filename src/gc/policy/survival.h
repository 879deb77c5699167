// How much of the young generation survives, and whether tracing it is worth the while.
#pragma once

#include <cstdint>

#include "src/gc/policy/measurements.h"
#include "weir/heap_options.h"

namespace weir::detail {

// While a trace costs more than its garbage would cost the old generation, the young generation is
// promoted in bulk: its regions become old as they stand. Survival is measured again after a streak
// of such promotions, and each streak is longer than the last.
struct Survival {
  std::uint64_t young_collections = 0;
  std::uint64_t cards_scanned = 0;  // by the last of them

  // As of the last one that traced.
  std::uint64_t survived_bytes = 0;
  double average_work = 0;  // of copies and cards, in the units of copy_work()
  std::uint64_t root_work_bytes = 0;
  double rate = 1;       // survived over allocated
  double kept_rate = 0;  // the same for those that were not copied, as large ones never are

  std::uint32_t bulk_streak = 0;
  std::uint32_t bulk_promotions_left = 0;
  std::uint64_t bulk_promoted_bytes = 0;  // since the last full collection
  // Whether survival in a small young generation has foretold how long objects live.
  bool trusts_small_samples = true;

  bool promotes_in_bulk() const { return bulk_promotions_left != 0; }
};

bool may_promote_in_bulk(const HeapOptions& options);
// `garbage_work` is what a dead byte costs the old generation, in the units of copy_work().
Survival after_young(Survival survival, const YoungOutcome& outcome, double garbage_work,
                     const HeapOptions& options);
// Begins the next streak.
Survival with_longer_streak(Survival survival);
Survival after_full(Survival survival, const FullOutcome& outcome);

}  // namespace weir::detail
