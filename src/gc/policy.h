// Decides how much to allocate between collections, and what each one does.
#pragma once

#include <chrono>
#include <cstdint>

#include "src/gc/evacuation.h"
#include "src/heap/space.h"
#include "weir/listener.h"

namespace weir::detail {

// The throughput collector's choices follow from sizes alone, so they are repeatable. Low-pause
// also learns from the clock. Used under the heap's lock.
class Policy {
 public:
  Policy(const HeapOptions& options, Space& space);

  // ---- Young collections

  // `is_mixed`: the next collection will evacuate old regions too.
  std::uint64_t young_budget_bytes(bool is_mixed) const;
  std::uint64_t promoted_between_mixed_bytes() const;
  // `may_skip_trace`: nobody has asked for this collection, so it need not find what is dead.
  EvacuationPlan plan_young(bool may_skip_trace, std::uint64_t allocated_bytes) const;
  // How much old work the pause has time for: a unit for each live byte, and kCardCost for a card.
  std::uint64_t old_work_budget(const EvacuationPlan& plan, std::uint64_t allocated_bytes) const;
  static constexpr std::uint64_t kCardCost = 256;
  // Whether the mutators have had so little time of late that this pause had better not be mixed.
  bool old_regions_can_wait() const;

  struct YoungOutcome {
    bool was_traced = true;
    bool fed_remembered_sets = false;
    std::uint64_t allocated_bytes = 0;  // since the collection before
    std::uint64_t survived_bytes = 0;
    std::uint64_t cards_scanned = 0;
    std::uint64_t old_work = 0;
    std::chrono::nanoseconds duration{};
  };
  void learn(const YoungOutcome& outcome);
  // Tells of a pause or a pacing hold.
  void note_held(Clock::time_point start, Clock::time_point end);

  // ---- Old collections

  // Throughput: whether so little is free that young collections would come too often.
  bool wants_full() const;
  // Low-pause: whether marking must start now to end before the heap is full, though
  // `freed_bytes` are about to be freed.
  bool wants_marking(std::uint64_t freed_bytes) const;
  void note_marking_began() { occupied_at_marking_ = space_.occupied_bytes(); }
  // How long to hold a thread for a buffer; 0 unless allocation has run ahead of a marking that has
  // done `marked_bytes`. The young generation has taken `young_bytes`.
  std::chrono::microseconds pacing_hold(std::uint64_t marked_bytes, std::uint64_t young_bytes,
                                        std::uint64_t external_bytes) const;
  void note_marking_ended();
  // After a full collection: learns whether promoting untraced has paid.
  void judge_promotion(std::uint64_t live_bytes, std::uint64_t untraced_live_bytes);
  // After a full collection or a cycle. Sets the capacity, allowing for `pending_bytes`.
  void resize(std::uint64_t live_bytes, std::uint64_t pending_bytes);
  // Low-pause: grows by a step, rather than collect fully.
  void grow(std::uint64_t pending_bytes);

  // ---- Memory outside the heap

  bool external_wants_young(std::uint64_t external_bytes) const;
  bool external_wants_old(std::uint64_t external_bytes) const;
  // After any collection.
  void note_external(std::uint64_t external_bytes) { external_after_young_ = external_bytes; }
  // What a full collection or a marking has found to be alive.
  void note_live_external(std::uint64_t external_bytes) { external_after_old_ = external_bytes; }

 private:
  bool is_low_pause() const { return options_.collector == Collector::kLowPause; }
  bool promotes_next() const { return promotions_left_ != 0; }
  bool is_space_ample() const;
  double pause_budget_ns() const;
  std::uint64_t wanted_young_bytes(bool is_hurried) const;
  void learn_survival(const YoungOutcome& outcome);
  void learn_times(const YoungOutcome& outcome);

  const HeapOptions& options_;
  Space& space_;
  std::uint64_t cache_bytes_;

  std::uint64_t young_count_ = 0;
  std::uint64_t survived_bytes_ = 0;  // by the last traced young collection
  double average_survived_bytes_ = 0;
  double survival_ = 1;
  std::uint64_t cards_scanned_ = 0;
  std::uint32_t promotions_left_ = 0;  // in place, before survival is measured again
  std::uint32_t promotion_streak_ = 0;
  std::uint64_t untraced_bytes_ = 0;  // promoted since the last full collection
  bool trusts_small_samples_ = true;

  // Nanoseconds of pause: for a byte allocated, traced or not; a byte copied; a unit of old work.
  double traced_ns_ = 0.5;
  double promoted_ns_ = 0.5;
  double copied_ns_ = 0.5;
  double old_work_ns_ = 1;
  double held_share_ = 0;  // of recent time, as of `held_until_`
  Clock::time_point held_until_;

  std::uint64_t live_bytes_ = 0;
  std::uint64_t occupied_after_old_ = 0;
  std::uint64_t occupied_at_marking_ = 0;
  std::uint64_t marking_needs_bytes_ = 0;  // how far the heap fills during a cycle; 0 if unknown
  std::uint64_t external_after_young_ = 0;
  std::uint64_t external_after_old_ = 0;
};

}  // namespace weir::detail
