// Watches a heap: pauses, their phases, and single objects.
#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

#include "weir/value.h"

namespace weir {

class Type;

enum class Phase : std::uint8_t {
  // Pauses. Each holds some of the steps below.
  kYoung,
  kMixed,
  kFull,
  kRemark,  // ends concurrent marking, or tries to
  kPacing,  // lets marking catch up: the workers mark, or one allocating thread waits
  // Steps of a pause.
  kRoots,
  kCards,
  kEvacuate,
  kPromote,  // of regions in place
  kMark,
  kWeak,
  kCompact,
  // On the background thread, beside the mutators. Pauses may fall inside them.
  kConcurrentMark,
  kConcurrentSweep,
};

// "young", "concurrent-mark" and so on.
std::string_view name_of(Phase phase);

using Clock = std::chrono::steady_clock;

struct PauseInfo {
  Phase kind = Phase::kYoung;
  std::string_view cause;  // "allocation", "request", "stress", "external memory", "marking",
                           // "fork", "shrinking"
  Clock::time_point start;
  std::chrono::nanoseconds duration{};
  std::uint64_t used_before_bytes = 0;
  std::uint64_t used_after_bytes = 0;
  std::uint64_t capacity_bytes = 0;
};

// Calls come from any thread, one at a time. They may read Heap::statistics, but must not allocate,
// collect, wait for a mutator or throw. A phase ends on the thread that it began on.
class Listener {
 public:
  virtual ~Listener() = default;

  virtual void on_phase_begin(Phase /*phase*/, Clock::time_point /*now*/) {}
  virtual void on_phase_end(Phase /*phase*/, Clock::time_point /*now*/) {}
  // At the end of each pause, pacing holds included.
  virtual void on_pause(const PauseInfo& /*pause*/) {}

  // Asked once, when the listener is added. If true, every allocation takes the slow path, and the
  // three below are called, in an order that keeps a map by address right. Do not read the objects.
  virtual bool watches_objects() const { return false; }
  virtual void on_allocate(Ref /*object*/, const Type& /*type*/, std::uint64_t /*size_bytes*/) {}
  virtual void on_move(Ref /*from*/, Ref /*to*/) {}
  virtual void on_free(Ref /*object*/) {}
};

}  // namespace weir
