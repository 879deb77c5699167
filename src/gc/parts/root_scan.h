// Finds and updates the roots that refer to from-space.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "src/gc/parts/worker_gang.h"
#include "src/roots/root_set.h"
#include "src/space/word_sieve.h"

namespace weir::detail {

// Roots have no barrier, so each evacuation reads them all, and most hold old objects. Arrays of
// them are sieved with vector compares, by several workers if they are long. Only worker 0 copies:
// the others just read, and leave it a list of what they have found.
class RootScan {
 public:
  // Gives the place that an object of from-space has after the evacuation.
  using Evacuate = FunctionRef<Ref(Ref)>;

  RootScan(Space& space, const ObjectModel& model, WorkerGang& gang);

  // Leaves out the pins, which never change. Adds to `work`.
  void run(Pause& pause, RootSet& roots, Extent listed, RootWork& work, Evacuate evacuate);

 private:
  // What a worker other than the first has found. It stops once its list is full.
  struct alignas(64) Findings {
    std::vector<Slot> slots;
    std::optional<std::uint64_t> unfinished_batch;
  };

  void sift(const WordSieve& sieve, std::span<const SlotRange> arrays,
            FunctionRef<void(Slot)> visit) const;
  std::uint32_t prepare_workers(const RootWork& arrays);
  void share_arrays(Pause& pause, const RootSet& roots, const WordSieve& sieve,
                    std::uint32_t workers, ArrayBatches::VisitArrays update);

  Space& space_;
  const ObjectModel& model_;
  WorkerGang& gang_;
  SlotFilter filter_;
  std::vector<Findings> findings_;  // from worker 1 on
};

}  // namespace weir::detail
