// Finds the live objects: in one pause for a full collection, or from a snapshot for low-pause.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "src/gc/marker.h"
#include "src/gc/workers.h"
#include "weir/listener.h"

namespace weir::detail {

// A region's limit is its top when marking began. Whatever lies above it came later, and is live.
// Outside a marking every limit is null, and the bitmap is clear.
class Marking final : public Tracer {
 public:
  // Between two polls, or looks at the clock: some tens of microseconds.
  static constexpr std::uint64_t kStepTasks = 2048;

  Marking(Runtime& runtime, Workers& workers, RememberedSets& remembered);

  // In a pause: sets the limits of all regions in use, and pushes the roots.
  void begin(bool is_snapshot);
  // The regions that were in use then.
  const std::vector<Region*>& regions() const { return regions_; }

  void push(Ref object) { markers_[0].push(object); }
  // Does up to `budget` tasks on the calling thread. True if none is left that it may do.
  bool step(std::uint64_t budget, bool is_in_pause);
  // In a pause: has all workers mark until the deadline at the latest.
  void work_in_parallel(Clock::time_point deadline);
  void drain_in_parallel();
  // Pushes the values of ephemerons whose keys are marked by now, which shortens the last pause.
  // False if there were none.
  bool push_ephemeron_values();
  // In a pause, with nothing left to do: processes references. The marks are then final.
  void finish();

  bool is_live(Ref object) const {
    return object.address() >= limits_[object.address()] || bitmap_.is_marked(object.address());
  }
  // Whether the marks are final, and say so. Such an object's slots may dangle.
  bool is_dead(Ref object) const { return is_final_ && !is_live(object); }
  MarkBitmap bitmap() const { return bitmap_; }
  std::uint64_t live_bytes(const Region& region) const;
  std::uint64_t marked_bytes() const;
  std::uint64_t overflow_count() const { return pool_.overflow_count(); }

  // Tells the listeners of each dead object.
  void report_dead() const;
  // Turns the dead objects of a region of small objects into fillers.
  void fill_gaps(Region& region) const;
  // Clears a region's marks and limit, if it still has them.
  void forget(const Region& region);
  // Forgets every region, and drops any work that is left.
  void end();

  // Tracer
  Ref survivor(Ref object) const override { return is_live(object) ? object : Ref(); }
  bool is_young_only() const override { return false; }
  bool is_young(Ref survivor) const override;
  Ref retain(Ref object) override;
  void drain() override;
  Findings& findings() override;
  void remember(Slot /*slot*/, Ref /*target*/) override {}

 private:
  Runtime& runtime_;
  Workers& workers_;
  Mapping bitmap_memory_;
  MarkBitmap bitmap_;
  RegionMap<Address> limits_;
  WorkPool pool_;
  std::deque<Marker> markers_;
  std::vector<Region*> regions_;
  bool is_final_ = false;
};

}  // namespace weir::detail
