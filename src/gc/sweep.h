// What follows a cycle's marking, in steps that are short enough to run beside the mutators.
#pragma once

#include <cstdint>
#include <vector>

#include "src/gc/candidates.h"
#include "src/gc/marking.h"
#include "src/gc/policy.h"

namespace weir::detail {

// Turns dead objects into fillers, frees dead regions, adds the large arrays to the remembered
// sets, and chooses the regions to evacuate.
class Sweep {
 public:
  Sweep(Runtime& runtime, Marking& marking, RememberedSets& remembered, Policy& policy,
        Candidates& candidates)
      : runtime_(runtime),
        marking_(marking),
        remembered_(remembered),
        policy_(policy),
        candidates_(candidates) {}

  // In the pause in which the marks have become final.
  void begin();
  // True if that was the last.
  bool step();
  // For a sweep whose candidates will be given up.
  void skip_arrays() { array_parts_.clear(); }

 private:
  void sweep(Region& region);
  void free_dead_regions();
  void add_array_slice();
  void end();

  Runtime& runtime_;
  Marking& marking_;
  RememberedSets& remembered_;
  Policy& policy_;
  Candidates& candidates_;

  std::size_t swept_count_ = 0;
  bool has_freed_ = false;
  std::vector<Region*> dead_regions_;
  std::vector<Span> array_parts_;  // what the remembered sets still lack
};

}  // namespace weir::detail
