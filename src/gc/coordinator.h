// Runs the collections that allocation, the embedder and the stress modes ask for.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "src/gc/compaction.h"
#include "src/gc/cycle.h"
#include "src/gc/evacuation.h"
#include "src/gc/marking.h"
#include "src/gc/pause.h"
#include "src/gc/policy.h"
#include "src/gc/verifier.h"

namespace weir::detail {

// Both collectors are made of the same parts. The throughput collector never begins a Cycle.
class Coordinator {
 public:
  explicit Coordinator(Runtime& runtime);
  void shut_down() { cycle_.shut_down(); }

  // A safepoint. Tries ever harder to make room, and gives nothing if all has failed.
  Block allocate(ThreadRecord& thread, const Request& request);
  // Makes the thread's next allocation collect, if memory outside the heap calls for that.
  void note_external_growth(ThreadRecord& thread);

  // As in Heap.
  void collect();
  void collect_young();
  void shrink();
  void start_marking();
  bool step_marking(std::uint64_t objects);
  void finish_marking();

  // In a pause.
  std::optional<std::string> find_fault() { return verifier_.find_fault(cycle_.is_marking()); }

  Cycle& cycle() { return cycle_; }
  const Marking& marking() const { return marking_; }
  void add_counters(Statistics& statistics) const;

 private:
  struct YoungRequest {
    enum StartsMarking : std::uint8_t { kNever, kIfDue, kNow };
    bool may_skip_trace = false;
    StartsMarking marking = kNever;
  };

  bool is_low_pause() const { return runtime_.options.collector == Collector::kLowPause; }
  bool external_wants_old() const;
  bool may_start_marking() const;
  bool is_marking_due(const Candidates::Batch& batch, std::uint64_t work_budget) const;
  void require_low_pause(std::string_view function) const;

  void stress(ThreadRecord& thread);
  void populate_ahead(ThreadRecord& thread);
  void pace(ThreadRecord& thread);
  void hold(ThreadRecord& thread, std::chrono::microseconds length);
  Block make_room(Pause& pause, ThreadRecord& thread, const Request& request);
  Block make_room_briefly(Pause& pause, ThreadRecord& thread, const Request& request);

  void collect_young(Pause& pause, YoungRequest request);
  void collect_fully(Pause& pause, Compaction::Effort effort, std::uint64_t pending_bytes);
  void move_everything();
  void index_old_regions();
  void prepare(std::string_view when);
  void conclude(std::string_view when);
  void restart_allocation();

  Runtime& runtime_;
  Space& space_;
  Workers workers_;
  RememberedSets remembered_;
  Marking marking_;
  Evacuation evacuation_;
  Compaction compaction_;
  Policy policy_;
  Candidates candidates_;
  Verifier verifier_;
  Cycle cycle_;
  std::uint64_t stress_count_ = 0;  // young collections since stress last collected old regions
  std::uint64_t stress_rounds_ = 0;
};

}  // namespace weir::detail
