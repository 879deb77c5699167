// What the runtime asks of a collector. docs/internals.md says how to add one.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "src/base/function_ref.h"
#include "src/gc/heap_parts.h"

namespace weir::detail {

// How hard a full collection compacts.
enum class Compaction : std::uint8_t {
  kNone,     // moves nothing
  kUsual,    // leaves nearly full regions where they are
  kMaximal,  // moves all that can move, and offers what is left over as holes
};

// A marking that runs beside the mutators, and can be driven in steps. The functions are Heap's.
class ConcurrentMarking {
 public:
  virtual bool is_marking() const = 0;
  virtual void start_marking(TimedPause& pause) = 0;
  virtual bool step_marking(Pause& pause, std::uint64_t objects) = 0;
  virtual void finish_marking(TimedPause& pause) = 0;

 protected:
  ~ConcurrentMarking() = default;
};

class GarbageCollector {
 public:
  virtual ~GarbageCollector() = default;
  // Ends whatever runs in the background. No mutator is attached.
  virtual void shut_down() {}

  // ---- fork. A collector's threads are not in the child, and start again when they are needed.

  // Waits until the background work is between two steps, and holds it there. Before the heap's
  // lock.
  virtual bool try_hold_background(Clock::time_point /*deadline*/) { return true; }
  virtual void release_background(ForkStep /*step*/) {}
  // Carries its other locks across. After the heap's.
  virtual void on_fork(ForkStep step) = 0;

  // ---- Allocation

  // Before a thread takes more memory from the heap. A safepoint, at which it may be delayed.
  virtual void pace(ThreadRecord& /*thread*/, const AllocationRequest& /*request*/) {}
  // Serves a request that has failed, by whatever is cheaper than a full collection, or gives up.
  virtual Block make_room(TimedPause& pause, ThreadRecord& thread,
                          const AllocationRequest& request) = 0;
  // Under the heap's lock: whether memory outside the heap calls for a collection.
  virtual bool has_external_pressure() const = 0;

  // Runs `change`, by which a running mutator puts a filler in place of `cut`, the object's end.
  // That may be empty.
  virtual void shorten(Ref /*object*/, Span /*cut*/, FunctionRef<void()> change) { change(); }

  // ---- Collections

  virtual void collect_young(TimedPause& pause) = 0;
  // Leaves room for `pending_bytes`, if the heap can grow that far.
  virtual void collect_fully(TimedPause& pause, Compaction compaction,
                             std::uint64_t pending_bytes) = 0;
  // Under stress: collects the old generation, or begins to, in each of its ways in turn.
  virtual void stress_old_generation(TimedPause& pause) {
    collect_fully(pause, Compaction::kUsual, 0);
  }
  // Null unless CollectorTraits::marks_concurrently.
  virtual ConcurrentMarking* concurrent_marking() { return nullptr; }

  // ---- Observing

  // Whether an object that is still in the heap has been found dead. Its slots may dangle.
  virtual bool is_dead(Pause& pause, Ref object) const = 0;
  // Before the embedder is shown objects that may be unreachable. Afterwards each is either dead,
  // or whole and may be kept. Moves nothing.
  virtual void settle_deaths(Pause& /*pause*/) {}
  virtual std::optional<std::string> find_fault(Pause& pause) = 0;
  virtual void add_counters(Statistics& statistics) const = 0;
};

// What a collector needs of the rest of the heap, and how one is made.
struct CollectorTraits {
  std::string_view name;
  Barrier default_barrier;
  // It needs a barrier with an SATB part, and has to hear of each copy of a weak slot.
  bool marks_concurrently;
  std::unique_ptr<GarbageCollector> (*make)(const HeapParts& heap);
};

template <class Implementation>
std::unique_ptr<GarbageCollector> make_collector(const HeapParts& heap) {
  return std::make_unique<Implementation>(heap);
}

}  // namespace weir::detail
