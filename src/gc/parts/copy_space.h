// Where an evacuation puts its copies.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <limits>
#include <optional>

#include "src/base/locks.h"
#include "src/space/space.h"

namespace weir::detail {

// Workers take buffers from one open young region and one open old region. The old one stays open
// between pauses. Copies may take the heap past its capacity, but not past max_bytes.
class CopySpace {
 public:
  CopySpace(Space& space, const StressOptions& stress)
      : space_(space), limit_(stress.copy_limit_objects) {}

  void begin() {
    requests_ = 0;
    for (Target& target : targets_) target.most_bytes = std::numeric_limits<std::uint64_t>::max();
  }

  // Room for `size_bytes`, or null. Replaces `buffer`, unless the object had better go round it.
  Address allocate(Generation generation, Span& buffer, std::uint64_t size_bytes) {
    // Once space has run out, each of the remaining survivors comes here.
    if (size_bytes > target(generation).most_bytes.load(std::memory_order_relaxed)) return {};
    const std::uint64_t buffer_bytes =
        std::min<std::uint64_t>(kMaxBufferBytes, space_.region_bytes() / kMinBuffersPerRegion);
    const Lock lock(mutex_);
    if (limit_ && requests_++ >= *limit_) return {};
    if (limit_ || size_bytes > buffer_bytes / kMinObjectsPerBuffer)
      return take(generation, size_bytes, size_bytes).begin;

    give_back(buffer);
    buffer = take(generation, size_bytes, buffer_bytes);
    return buffer.is_empty() ? Address() : std::exchange(buffer.begin, buffer.begin + size_bytes);
  }

  // Leaves what remains of a buffer walkable.
  void retire(Span& buffer) {
    const Lock lock(mutex_);
    give_back(buffer);
  }

  // Once every buffer is retired. The next pause's copies start on a new card, so that no card is
  // dirtied for them while another worker is cleaning it.
  void end() {
    target(Generation::kYoung).region = nullptr;
    if (Region* const old = target(Generation::kOld).region) {
      const Span padding{old->top, align_up(old->top, kCardBytes)};
      write_filler(padding);
      old->top = padding.end;
    }
  }
  void close_old_region() { target(Generation::kOld).region = nullptr; }

 private:
  // Enough that the lock is seldom taken, and little enough that the workers' leftovers are small.
  static constexpr std::uint64_t kMaxBufferBytes = 32 * kKiB;
  static constexpr std::uint64_t kMinBuffersPerRegion = 4;
  // A larger object goes round the buffer, and so wastes none of it.
  static constexpr std::uint64_t kMinObjectsPerBuffer = 8;

  struct Target {
    Region* region = nullptr;
    std::atomic<std::uint64_t> most_bytes{0};  // no more can be had, once space has run out
  };
  Target& target(Generation generation) { return targets_[generation == Generation::kOld ? 1 : 0]; }

  Span take(Generation generation, std::uint64_t min_bytes, std::uint64_t wanted_bytes) {
    Target& to = target(generation);
    const Span taken =
        space_.take(to.region, generation, min_bytes, wanted_bytes, Limit::kMaxBytes);
    if (taken.is_empty()) {
      const std::uint64_t room =
          to.region == nullptr ? 0 : space_.extent(*to.region).end - to.region->top;
      to.most_bytes = std::min(room, min_bytes - 1);
    }
    return taken;
  }

  void give_back(Span& buffer) {
    const Span rest = std::exchange(buffer, {});
    if (rest.is_empty()) return;
    Region& region = space_.region_of(rest.begin);
    if (region.top != rest.end) return write_filler(rest);
    space_.lower_top(region, rest.begin);
  }

  Space& space_;
  std::optional<std::uint64_t> limit_;
  std::uint64_t requests_ = 0;
  Mutex mutex_;
  std::array<Target, 2> targets_;
};

}  // namespace weir::detail
