// The roots as they were when a concurrent marking began.
#pragma once

#include <cstdint>

#include "src/base/mapping.h"
#include "src/gc/parts/worker_gang.h"
#include "src/roots/root_set.h"

namespace weir::detail {

// If there are many roots, the pause only copies them, and marking reads the copy later.
// Their objects are old, and do not move until the marking has ended.
class RootSnapshot {
 public:
  using Push = FunctionRef<void(Ref)>;

  RootSnapshot(const HeapOptions& options, const Space& space, WorkerGang& gang)
      : codec_(space.codec()), heap_(space.range()), gang_(gang), options_(options) {}

  // Pushes the precise roots that it does not copy, which is all of them if it has no memory.
  void take(Pause& pause, RootSet& roots, Push push);
  // Pushes the objects of the next few words of the copy. Gives how many words, or 0 at its end.
  std::uint64_t feed(Push push);
  // At the end of a marking.
  void clear();

  // Under the heap's lock, with no marking under way: faults in a little more of the memory that
  // the next copy is likely to need, so that its pause does not have to.
  void populate_some(const RootSet& roots);

 private:
  class Writer;

  bool make_room(std::uint64_t array_slots, const RootSet& roots);
  void copy(Pause& pause, RootSet& roots, std::uint32_t workers, Push push);
  Ref checked(Ref object) const;

  RefCodec codec_;
  Span heap_;
  WorkerGang& gang_;
  const HeapOptions& options_;
  Mapping memory_;  // of Values. It is kept for the next cycle, which then takes no page faults
  std::uint64_t needed_bytes_ = 0;
  std::uint64_t populated_bytes_ = 0;
  std::uint64_t count_ = 0;
};

}  // namespace weir::detail
