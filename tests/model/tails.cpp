// Shortens objects, and stops a cycle where that is hardest for the collector.
#include "src/gc/low_pause/low_pause.h"
#include "src/runtime/runtime.h"
#include "tests/model/machine.h"

namespace weir::test {
namespace {

detail::ConcurrentCycle& cycle_of(Heap& heap) {
  return dynamic_cast<detail::LowPauseCollector&>(*heap.runtime().collector).cycle();
}

}  // namespace

void Machine::shorten(const Step& step) {
  const Ref object = objects_[step.source.object];
  const Object& model = graph_[step.source.object];
  const bool is_large = heap_.size_of(object) > heap_.options().region_bytes;
  const bool is_in_cycle = heap_.options().collector == Collector::kLowPause &&
                           cycle_of(heap_).is_active() && !heap_.is_young(object);
  mutator_.shorten(object, step.count);
  require(mutator_.array_length(object) == step.count, "shortening gave the wrong length");
  if (step.count == model.length) return;

  Coverage::OfShape& counts = coverage_.shapes[model.shape];
  counts.shortened++;
  counts.large_shortened += is_large ? 1 : 0;
  if (!is_in_cycle) return;
  (heap_.is_marking() ? counts.old_shortened_while_marking : counts.old_shortened_while_sweeping)++;
  counts.large_shortened_in_a_cycle += is_large ? 1 : 0;
}

// Heap::finish_marking would sweep in the same pause. So this thread does the marking thread's
// work.
void Machine::step_sweeping(std::uint32_t steps) {
  detail::ThreadRecord& self = detail::ThreadRecord::of(mutator_.thread());
  cycle_of(heap_).work(self, [&] { return heap_.is_marking() || steps-- != 0; });
}

}  // namespace weir::test
