#include "src/gc/throughput/throughput.h"

#include "src/base/machine.h"
#include "src/gc/parts/generations.h"
#include "src/gc/throughput/throughput_policy.h"

namespace weir::detail {
namespace {

class ThroughputCollector final : public GarbageCollector {
 public:
  explicit ThroughputCollector(const HeapParts& heap)
      : heap_(heap),
        policy_{heap.options, cache_share_bytes(last_level_cache_bytes())},
        generations_(heap, policy_.history) {
    generations_.restart_allocation(young_budget_bytes());
  }

  void on_fork(ForkStep step) override { generations_.on_fork(step); }

  void pace(ThreadRecord& /*thread*/, const AllocationRequest& /*request*/) override {
    if (heap_.options.workers == 1) return;
    const std::scoped_lock guard(heap_.lock);
    // A program that has not filled its young generation yet is not worth a thread.
    if (policy_.history.survival.young_collections != 0 &&
        heap_.space.commit_ahead(lead_bytes(heap_.space.occupancy())))
      generations_.gang().populate_when_idle();
  }

  Block make_room(TimedPause& pause, ThreadRecord& thread,
                  const AllocationRequest& request) override {
    const bool is_live_set_small = collect_young(
        pause, has_external_pressure() ? Tracing::kRequired : Tracing::kOptional, Probing::kIfDue);
    if (is_live_set_small) pause.set_cause("shrinking");
    if (is_live_set_small || policy_.wants_full(heap_.space.occupancy()) ||
        generations_.external_wants_old())
      return {};
    return heap_.allocator.allocate(thread, request);
  }
  bool has_external_pressure() const override { return generations_.external_wants_young(); }

  void collect_young(TimedPause& pause) override {
    collect_young(pause, Tracing::kRequired, Probing::kNo);
  }

  void collect_fully(TimedPause& pause, Compaction compaction,
                     std::uint64_t pending_bytes) override {
    const PhaseScope phase = pause.begin(Phase::kFull);
    generations_.prepare(pause, "before a full collection");
    const std::uint64_t live_bytes = generations_.mark_compact(pause, compaction, pending_bytes);
    policy_.learn_live_size(live_bytes, heap_.space.occupancy());
    generations_.resize(pending_bytes);
    generations_.uncommit(pause);
    generations_.conclude(pause, "after a full collection", young_budget_bytes());
  }

  // No dead object outlasts the pause that finds it.
  bool is_dead(Pause& /*pause*/, Ref /*object*/) const override { return false; }
  std::optional<std::string> find_fault(Pause& pause) override {
    return generations_.find_fault(pause);
  }
  void add_counters(Statistics& statistics) const override {
    generations_.add_counters(statistics);
  }

 private:
  enum class Probing : std::uint8_t { kNo, kIfDue };

  // True if a probe has found that the heap could shrink.
  bool collect_young(TimedPause& pause, Tracing tracing, Probing probing) {
    const YoungPlan plan =
        policy_.plan_young(tracing, heap_.allocator.spent_bytes(), heap_.space.occupancy());
    const PhaseScope phase = pause.begin(Phase::kYoung);
    generations_.prepare(pause, "before a young collection");
    policy_.learn(generations_.evacuate(pause, plan), heap_.space.occupancy());
    heap_.space.set_capacity(policy_.grow_for_young(heap_.space.occupancy()));
    generations_.conclude(pause, "after a young collection", young_budget_bytes());
    const Probe probe = probing == Probing::kIfDue ? policy_.history.shrink.due : Probe::kNone;
    return probe != Probe::kNone && generations_.is_live_set_small(pause, probe);
  }

  std::uint64_t young_budget_bytes() const {
    return policy_.young_budget_bytes(heap_.space.occupancy());
  }

  HeapParts heap_;
  ThroughputPolicy policy_;
  Generations generations_;
};

}  // namespace

constinit const CollectorTraits kThroughputTraits{
    .name = "throughput",
    .default_barrier = Barrier::kCard,
    .marks_concurrently = false,
    .make = make_collector<ThroughputCollector>,
};

}  // namespace weir::detail
