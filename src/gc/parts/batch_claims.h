// How workers share out the batches of RootSet::for_each_array.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "src/base/root_work.h"
#include "src/base/span.h"
#include "src/gc/parts/worker_gang.h"

namespace weir::detail {

inline std::uint32_t workers_for(const RootWork& arrays, const WorkerGang& gang) {
  // Less than this is over before another worker has woken up.
  constexpr std::uint64_t kWorkBytesPerWorker = 256 * kKiB;
  return static_cast<std::uint32_t>(
      std::min<std::uint64_t>(1 + arrays.as_copied_bytes() / kWorkBytesPerWorker, gang.count()));
}

// One worker's side. Each worker meets all batches in the same order, and `next` is the number of
// the first that nobody has.
class BatchClaims {
 public:
  explicit BatchClaims(std::atomic<std::uint64_t>& next) : next_(next) {}

  // Whether the batch that it meets now is its own. It never claims ahead, so it may stop at will.
  bool claim() {
    std::uint64_t batch = met_count_++;
    return next_.load(std::memory_order_relaxed) == batch &&
           next_.compare_exchange_strong(batch, batch + 1, std::memory_order_relaxed);
  }
  std::uint64_t last() const { return met_count_ - 1; }

 private:
  std::atomic<std::uint64_t>& next_;
  std::uint64_t met_count_ = 0;
};

}  // namespace weir::detail
