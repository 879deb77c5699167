// A pass over the card table, which in a large heap is worth several workers.
#pragma once

#include <atomic>
#include <cstdint>

#include "src/gc/parts/worker_gang.h"
#include "src/space/space.h"

namespace weir::detail {

// Calls `visit(const Region&)` for each. Those of one word of a RegionSet are all one worker's.
template <class Visit>
void for_each_old_region(Space& space, WorkerGang& gang, Visit&& visit) {
  // One worker has searched the cards of so much before another has woken up.
  constexpr std::uint64_t kBytesPerWorker = kGiB;
  constexpr std::uint32_t kRegionsPerClaim = 64;
  std::atomic<std::uint32_t> next{0};
  const auto workers = static_cast<std::uint32_t>(1 + space.occupied_bytes() / kBytesPerWorker);
  gang.run(workers, [&](std::uint32_t) {
    for (std::uint32_t first = next.fetch_add(kRegionsPerClaim); first < space.open_region_count();
         first = next.fetch_add(kRegionsPerClaim)) {
      space.for_each(Generation::kOld, first, first + kRegionsPerClaim, visit);
    }
  });
}

}  // namespace weir::detail
