// Memory that is faulted in before allocation reaches it.
#include <gtest/gtest.h>

#include <thread>

#include "tests/heap/world.h"
#include "tests/space/resident.h"

namespace weir::test {
namespace {

HeapOptions growing(Collector collector, std::uint32_t workers) {
  return {.max_bytes = 64 * kMiB,
          .min_bytes = 64 * kMiB,
          .collector = collector,
          .workers = workers,
          .huge_pages = false};
}

TEST(Ahead, AnIdleWorkerFaultsInWhatIsCommitted) {
  for (const Collector collector : {Collector::kThroughput, Collector::kLowPause}) {
    World world(growing(collector, 2));
    world.heap.collect_young();
    world.make(1);
    const std::uint64_t committed_bytes = world.heap.statistics().committed_bytes;
    ASSERT_EQ(committed_bytes, 8 * kMiB);
    if (!can_populate()) GTEST_SKIP() << "this kernel has no MADV_POPULATE_WRITE";
    while (resident_bytes(world.heap) < committed_bytes) std::this_thread::yield();

    world.heap.shrink();
    EXPECT_EQ(resident_bytes(world.heap), 0);
  }
}

TEST(Ahead, ThroughputWithOneWorkerTakesOnlyWhatItUses) {
  World world(growing(Collector::kThroughput, 1));
  world.heap.collect_young();
  world.make(1);
  EXPECT_EQ(world.heap.statistics().committed_bytes, world.heap.options().region_bytes);
}

// Fresh pages are not zeroed again, and those that have been used are.
TEST(Ahead, ALargeObjectIsZeroWhereverItLands) {
  for (const Collector collector : {Collector::kThroughput, Collector::kLowPause}) {
    World world(growing(collector, 2));
    const Root table = world.make_table(8);
    for (std::uint64_t i = 0; i < 200; ++i) {
      const std::uint64_t size_bytes = (1 + i * 7 % 12) * 256 * kKiB;
      const Ref array = world.mutator.allocate_array(world.bytes, size_bytes);
      for (std::uint64_t at = 0; at < size_bytes; at += 4 * kKiB) {
        auto& byte = *(array.address() + kArrayDataOffset + at).as<std::uint8_t>();
        ASSERT_EQ(std::exchange(byte, 1), 0);
      }
      world.mutator.store(world.mutator.element(table.ref(), i * 5 % 8), array);
    }
  }
}

}  // namespace
}  // namespace weir::test
