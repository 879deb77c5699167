// Collections and dumps. The counters give each phase's milliseconds an iteration.
#include <unistd.h>

#include <filesystem>
#include <map>

#include "bench/micro/micro.h"
#include "tools/workloads/runner.h"
#include "weir/dump.h"

namespace weir::micro {
namespace {

// Adds the time of each phase to a counter, for as long as it lives.
class PhaseCounters final : public Listener {
 public:
  PhaseCounters(Heap& heap, benchmark::State& state)
      : state_(state), listening_(heap.add_listener(*this)) {}

  void on_phase_begin(Phase phase, Clock::time_point now) override { begun_[phase] = now; }
  void on_phase_end(Phase phase, Clock::time_point now) override {
    benchmark::Counter& counter = state_.counters[std::string(name_of(phase))];
    counter.flags = benchmark::Counter::kAvgIterations;
    counter.value += std::chrono::duration<double, std::milli>(now - begun_[phase]).count();
  }

 private:
  benchmark::State& state_;
  std::map<Phase, Clock::time_point> begun_;
  Registration listening_;
};

// A heap with one root, that holds a complete binary tree.
struct TreeHeap {
  explicit TreeHeap(const HeapOptions& options) : heap(options) {}

  Ref build(int depth) {
    ShadowFrame<2> children(mutator);
    for (std::size_t i = 0; i < 2 && depth > 0; ++i) children[i].set(build(depth - 1));
    const Ref fresh = mutator.allocate(node.type);
    mutator.store(fresh, node.left, children[0].value(), kFresh);
    mutator.store(fresh, node.right, children[1].value(), kFresh);
    return fresh;
  }

  Heap heap;
  workloads::TreeType node = workloads::Schema(heap, 1).node;
  Mutator mutator{heap};
  Root root{heap};
};

// 8,191 survivors beside 32,767 dead objects, with nothing else in the heap.
void time_young(benchmark::State& state, std::uint64_t capacity_bytes) {
  TreeHeap tree({.max_bytes = capacity_bytes, .min_bytes = capacity_bytes, .young_bytes = 8 << 20});
  const auto refill = [&] {
    tree.root.set(tree.build(12));
    tree.build(14);
  };
  for (int i = 0; i < 10; ++i) {
    refill();
    tree.heap.collect_young();
  }
  const PhaseCounters counters(tree.heap, state);
  while (state.KeepRunning()) {
    refill();
    time_iteration(state, [&] { tree.heap.collect_young(); });
  }
}

// The heap at STOP of a short lru, which has replaced every entry and not yet collected the old
// ones.
void time_full(benchmark::State& state, std::uint32_t workers) {
  while (state.KeepRunning()) {
    workloads::run({.workload = workloads::Workload::kLru,
                    .n = 300'000,
                    .heap = {.workers = workers},
                    .at_stop = [&](Mutator& mutator) {
                      const PhaseCounters counters(mutator.heap(), state);
                      time_iteration(state, [&] { mutator.heap().collect(); });
                    }});
  }
}

// One whole cycle of low-pause's marking, over a million objects.
void time_marking(benchmark::State& state) {
  TreeHeap tree({.collector = Collector::kLowPause, .manual_marking = true});
  tree.root.set(tree.build(19));
  const PhaseCounters counters(tree.heap, state);
  while (state.KeepRunning()) {
    time_iteration(state, [&] {
      tree.heap.start_marking();
      while (!tree.heap.step_marking(1 << 16)) continue;
      tree.heap.finish_marking();
    });
  }
}

// A million objects.
void time_dump(benchmark::State& state, DumpFormat format) {
  TreeHeap tree({});
  tree.root.set(tree.build(19));
  const auto file =
      std::filesystem::temp_directory_path() / ("weir-micro-" + std::to_string(getpid()));
  while (state.KeepRunning()) {
    time_iteration(state, [&] { dump_heap(tree.mutator, file, {.format = format}); });
    std::filesystem::remove(file);
  }
}

void add_timed(const std::string& name, benchmark::IterationCount iterations, auto body) {
  add(name, body)->UseManualTime()->Iterations(iterations)->Unit(benchmark::kMillisecond);
}

}  // namespace

void add_collection_suites() {
  add_timed("young/64MiB", 300, [](auto& state) { time_young(state, std::uint64_t{64} << 20); });
  add_timed("young/16GiB", 300, [](auto& state) { time_young(state, std::uint64_t{16} << 30); });
  add_timed("full/one_worker", 1, [](auto& state) { time_full(state, 1); });
  add_timed("full/two_workers", 1, [](auto& state) { time_full(state, 2); });
  add_timed("marking/cycle", 10, time_marking);
  for (const DumpFormat format :
       {DumpFormat::kRawHeap1, DumpFormat::kRawHeap2, DumpFormat::kHeapSnapshot}) {
    add_timed("dump/" + std::string(name_of(format)), 3,
              [format](auto& state) { time_dump(state, format); });
  }
}

}  // namespace weir::micro
