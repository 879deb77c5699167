// The references that pre-barriers have logged, on their way from the threads to the marker.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "src/gc/parts/marker.h"
#include "src/threads/threads.h"

namespace weir::detail {

// Any thread may add to it. The rest is for the one thread that marks, or a pause.
class SatbLog final : public SatbSink {
 public:
  explicit SatbLog(Marker& marker) : marker_(marker) {}

  // An entry that passes the filter is old, and does not move while marking is on.
  void take_in(std::span<const std::uint64_t> entries) override {
    total_count_ += entries.size();
    const Lock lock(mutex_);
    for (const std::uint64_t entry : entries) {
      const Ref object{Address(entry)};
      if (!object) continue;  // emitted code logs a reference's tag on the address 0
      if (!marker_.is_live(object) && !has_dropped_) has_dropped_ = !try_append(incoming_, object);
    }
  }
  std::uint64_t total_count() const { return total_count_; }
  // For lack of memory. The marking then cannot be finished.
  bool has_dropped_entries(Pause& /*pause*/) const { return has_dropped_; }
  void on_fork(ForkStep step) { mutex_.on_fork(step); }

  // Pushes up to `budget` entries for marking. False if there were none.
  bool feed_marker(std::uint64_t budget) {
    if (taken_.empty()) {
      const Lock lock(mutex_);
      taken_.swap(incoming_);
    }
    if (taken_.empty()) return false;
    for (; budget != 0 && !taken_.empty(); --budget, taken_.pop_back()) marker_.push(taken_.back());
    return true;
  }
  bool is_empty() {
    const Lock lock(mutex_);
    return taken_.empty() && incoming_.empty();
  }
  void clear(Pause& /*pause*/) {
    incoming_.clear();
    taken_.clear();
    has_dropped_ = false;
  }

 private:
  Marker& marker_;
  Mutex mutex_;
  std::vector<Ref> incoming_;
  bool has_dropped_ = false;
  std::vector<Ref> taken_;  // from `incoming_`, and not yet pushed
  std::atomic<std::uint64_t> total_count_{0};
};

}  // namespace weir::detail
