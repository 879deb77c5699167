// Cuts arrays of roots into batches, for several threads to share out.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "src/base/function_ref.h"
#include "src/base/slot_filter.h"

namespace weir::detail {

// Each thread has its own, and adds the same arrays. It is given those of the batches that it
// claims.
class ArrayBatches {
 public:
  // Says whether the caller takes the next batch.
  using Claim = FunctionRef<bool()>;
  using VisitArrays = FunctionRef<void(std::span<const SlotRange>)>;

  ArrayBatches(Claim claim, VisitArrays visit) : claim_(claim), visit_(visit) {}

  // For a list, whose items only their batch's owner touches. `add_item(i)` calls add().
  void add_items(std::size_t count, std::size_t slots_per_item, const auto& add_item) {
    const std::size_t batch_items = 1 + kBatchSlots / (slots_per_item + kSlotsPerMiss);
    for (std::size_t first = 0; first < count; first += batch_items) {
      begin_batch();
      if (!is_claimed_) continue;
      for (std::size_t i = first; i < std::min(first + batch_items, count); ++i) add_item(i);
    }
    weight_ = kBatchSlots;
  }
  // For an array of any length.
  void cut(SlotRange rest, std::uint64_t slot_bytes) {
    while (rest.count != 0) {
      if (weight_ >= kBatchSlots) begin_batch();
      const std::uint64_t count = std::min(rest.count, kBatchSlots);
      if (is_claimed_) add({rest.first, count, rest.kind});
      weight_ += count + kSlotsPerMiss;
      rest = {rest.first + count * slot_bytes, rest.count - count, rest.kind};
    }
  }
  // Arrays wait in a queue while their first slots are fetched.
  void add(SlotRange range) {
    __builtin_prefetch(range.first.as<void>());
    queue_[queued_count_++] = range;
    if (queued_count_ == queue_.size()) flush();
  }
  void flush() {
    if (queued_count_ != 0) visit_(std::span(queue_).first(std::exchange(queued_count_, 0)));
  }

 private:
  // Far more work than a claim, and little for the other workers to wait for.
  static constexpr std::uint64_t kBatchSlots = 16 << 10;
  // Finding a short array takes as long as reading so many adjacent slots.
  static constexpr std::uint64_t kSlotsPerMiss = 16;
  // About as many fetches as a core can have under way.
  static constexpr std::size_t kQueuedArrays = 32;

  void begin_batch() {
    flush();
    is_claimed_ = claim_();
    weight_ = 0;
  }

  Claim claim_;
  VisitArrays visit_;
  bool is_claimed_ = false;
  std::uint64_t weight_ = kBatchSlots;
  std::array<SlotRange, kQueuedArrays> queue_;
  std::size_t queued_count_ = 0;
};

}  // namespace weir::detail
