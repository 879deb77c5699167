// The old regions that a cycle leaves for mixed pauses to evacuate.
#pragma once

#include <cstdint>

#include <span>
#include <vector>

#include "src/gc/parts/remembered_sets.h"

namespace weir::detail {

// A region that is turned down stops being tracked.
class CollectionSetChooser {
 public:
  CollectionSetChooser(const HeapOptions& options, Space& space, RememberedSets& remembered)
      : options_(options),
        space_(space),
        remembered_(remembered),
        offered_(with_room_for<Candidate>(space.region_count())),
        chosen_(with_room_for<Candidate>(space.region_count())),
        taken_(with_room_for<Region*>(space.region_count())) {}

  // ---- In a sweep

  void offer(Region& region, std::uint64_t live_bytes);
  bool has_offers() const { return !offered_.empty(); }
  // Once the remembered sets are complete. `live_bytes` is the whole heap's.
  void choose(std::uint64_t live_bytes);

  // ---- In a pause

  struct Batch {
    std::size_t count = 0;
    std::span<Region* const> regions;  // once it is taken, and until the next one is
    std::uint64_t live_bytes = 0;
    std::uint64_t freed_bytes = 0;
    std::uint64_t work = 0;
  };
  bool is_empty() const { return chosen_.empty(); }
  // The cheapest regions, within a budget of evacuation_work() but at least one.
  Batch next_batch(std::uint64_t work_budget) const;
  Batch take_batch(std::uint64_t work_budget);
  // Gives up those that are left, and stops all tracking.
  void clear();

  void check() const;

 private:
  struct Candidate {
    Region* region;
    std::uint64_t live_bytes;
    std::uint64_t freed_bytes = 0;  // once it is chosen
  };

  bool can_evacuate(const Region& region) const;
  bool is_worthwhile(std::uint64_t live_bytes, bool is_short) const;
  std::uint64_t work_of(const Candidate& candidate) const;

  const HeapOptions& options_;
  Space& space_;
  RememberedSets& remembered_;
  std::vector<Candidate> offered_;
  std::vector<Candidate> chosen_;  // the cheapest last
  std::vector<Region*> taken_;
};

}  // namespace weir::detail
