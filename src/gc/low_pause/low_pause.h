// The low-pause collector: marks concurrently, and evacuates old regions a few at a time.
#pragma once

#include <chrono>
#include <cstdint>

#include "src/gc/garbage_collector.h"
#include "src/gc/low_pause/concurrent_cycle.h"
#include "src/gc/low_pause/marking_thread.h"
#include "src/gc/low_pause/pacer.h"

namespace weir::detail {

extern const CollectorTraits kLowPauseTraits;

class LowPauseCollector final : public GarbageCollector,
                                private ConcurrentMarking,
                                private Pacer::Collections {
 public:
  explicit LowPauseCollector(const HeapParts& heap);
  void shut_down() override { marking_thread_.end(); }

  bool try_hold_background(Clock::time_point deadline) override {
    return cycle_.try_hold_background(deadline);
  }
  void release_background(ForkStep step) override { cycle_.release_background(step); }
  void on_fork(ForkStep step) override;

  void shorten(Ref object, Span cut, FunctionRef<void()> change) override {
    cycle_.shorten(object, cut, change);
  }
  void pace(ThreadRecord& thread, const AllocationRequest& request) override;
  Block make_room(TimedPause& pause, ThreadRecord& thread,
                  const AllocationRequest& request) override;
  bool has_external_pressure() const override { return generations_.external_wants_young(); }

  void collect_young(TimedPause& pause) override {
    collect_young(pause, Tracing::kRequired, Snapshot::kNo);
  }
  void collect_fully(TimedPause& pause, Compaction compaction,
                     std::uint64_t pending_bytes) override;
  void stress_old_generation(TimedPause& pause) override;
  ConcurrentMarking* concurrent_marking() override { return this; }

  bool is_dead(Pause& /*pause*/, Ref object) const override {
    return generations_.marker().is_dead(object);
  }
  void settle_deaths(Pause& pause) override { cycle_.finish_clearing(pause); }
  std::optional<std::string> find_fault(Pause& pause) override {
    return generations_.find_fault(pause);
  }
  void add_counters(Statistics& statistics) const override;

  // A test ends the thread, and then works on the cycle itself, at moments of its own choosing.
  MarkingThread& marking_thread() { return marking_thread_; }
  RememberedCards& remembered() { return generations_.remembered(); }
  ConcurrentCycle& cycle() { return cycle_; }

 private:
  // Whether a young collection begins a cycle.
  enum class Snapshot : std::uint8_t { kNo, kIfDue, kYes };
  using Batch = CollectionSetChooser::Batch;

  // ConcurrentMarking
  bool is_marking() const override { return cycle_.is_marking(); }
  void start_marking(TimedPause& pause) override;
  bool step_marking(Pause& pause, std::uint64_t objects) override {
    return cycle_.step(pause, objects);
  }
  void finish_marking(TimedPause& pause) override;

  // Pacer::Collections
  void collect_for_room(TimedPause& pause, bool needs_cycle) override;

  void populate_ahead(ThreadRecord& thread);

  // Whether a young collection evacuates candidates.
  enum class Mixing : std::uint8_t {
    kIfAffordable,  // as kIfTimely, unless the mutators have had too little time of late
    kIfTimely,      // as many as fit in the pause
    kForced,        // at least one
  };
  void collect_young(TimedPause& pause, Tracing tracing, Snapshot snapshot,
                     Mixing mixing = Mixing::kIfAffordable);
  bool may_mix(Mixing mixing) const;
  PauseSurvey prepare_young(TimedPause& pause, Tracing tracing, bool may_mix);
  Batch choose_batch(const PauseSurvey& survey, const YoungPlan& plan, Mixing mixing);
  std::uint64_t evacuate_while_timely(TimedPause& pause, Nanoseconds last_round);
  bool may_begin_cycle() const { return !heap_.options.manual_marking && !cycle_.is_active(); }
  bool wants_cycle() const;
  void begin_cycle(Pause& pause);
  void probe_live_set(Pause& pause);
  void index_old_regions(Pause& pause);
  const Occupancy& occupancy() const { return heap_.space.occupancy(); }
  std::uint64_t young_budget_bytes() const;

  HeapParts heap_;
  LowPausePolicy policy_;
  Generations generations_;
  CollectionSetChooser chooser_;
  Refiner refiner_;
  ConcurrentCycle cycle_;
  Pacer pacer_;
  std::uint64_t tenured_at_snapshot_ = 0;
  bool wants_to_shrink_ = false;
  std::uint64_t stress_rounds_ = 0;
  MarkingThread marking_thread_;  // last, so that it ends first
};

}  // namespace weir::detail
