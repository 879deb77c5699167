// What the tests of fork share: a heap's options, and work for its child to do.
#pragma once

#include <gtest/gtest.h>

#include <string>

#include "tests/heap/world.h"
#include "tests/process/host.h"
#include "tests/threads/shared_graph.h"

namespace weir::test {

// qemu aborts when the child of a process with threads starts one, so there a heap has none.
inline constexpr bool kHasThreads = !kIsEmulated;
inline constexpr const char* kNoThreads = "qemu cannot start a thread in the child";

inline HeapOptions fork_options(Collector collector) {
  HeapOptions options = checked(8 * kMiB);
  options.collector = collector;
  options.workers = kHasThreads ? 2 : 1;
  options.manual_marking = !kHasThreads && collector == Collector::kLowPause;
  options.young_bytes = 128 * kKiB;
  return options;
}

// Loads and runs code that allocates, collects in every way, and checks what it made.
inline void exercise(Mutator& mutator) {
  constexpr std::uint64_t kLinks = 8000;
  Heap& heap = mutator.heap();
  const Type& link = heap.define_type("Link", {ref("next"), data("padding", 16)});
  const Field next = link.field("next");
  FunctionBuilder host(heap);
  host.begin("new_link");
  host.gc().allocate(reg::kScratch[0], link);
  host.return_value(reg::kScratch[0]);
  const Function new_link = host.end();

  Root list(heap);
  for (std::uint64_t i = 0; i < kLinks; ++i) {
    const Ref head{Address(new_link.call(mutator))};
    mutator.store(head, next, list.value());
    list.set(head);
  }
  heap.collect_young();
  if (heap.options().collector == Collector::kLowPause) {
    heap.finish_marking();
    const std::uint64_t cycles = heap.statistics().concurrent_cycles;
    heap.start_marking();
    heap.finish_marking();
    EXPECT_GT(heap.statistics().concurrent_cycles, cycles);
  }
  heap.collect();
  std::uint64_t length = 0;
  for (Ref at = list.ref(); at; at = mutator.load_ref(at, next)) ++length;
  EXPECT_EQ(length, kLinks);
  EXPECT_EQ(heap.verify(), std::nullopt);
}

inline std::string collector_name(Collector collector) {
  return collector == Collector::kLowPause ? "LowPause" : "Throughput";
}

inline const auto kCollectors = testing::Values(Collector::kThroughput, Collector::kLowPause);

}  // namespace weir::test
