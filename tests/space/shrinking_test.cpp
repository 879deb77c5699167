// Memory goes back to the system after the live set shrinks, with no call from the embedder.
#include <gtest/gtest.h>

#include <optional>

#include "src/base/machine.h"
#include "tests/heap/scripted_cycle.h"
#include "tests/heap/world.h"
#include "tests/space/resident.h"

namespace weir::test {
namespace {

class Shrinking : public testing::TestWithParam<Collector> {
 protected:
  Shrinking()
      : world({.max_bytes = 256 * kMiB,
               .min_bytes = 2 * kMiB,
               .collector = GetParam(),
               .region_bytes = 64 * kKiB,
               .huge_pages = false}) {
    if (GetParam() == Collector::kLowPause) cycle_.emplace(world.mutator);
  }

  Root make_live(std::uint64_t size_bytes) {
    return world.make_list(size_bytes / world.node.size_bytes());
  }
  // Of garbage that dies young, so many times the capacity at the start.
  void allocate_capacities(std::uint64_t times) {
    for (std::uint64_t left = times * world.heap.statistics().capacity_bytes / kMiB; left != 0;
         --left) {
      for (int i = 0; i < 256; ++i) world.mutator.allocate_array(world.bytes, 4080);
      if (cycle_) cycle_->run();
    }
  }
  std::uint64_t old_collections() const {
    return world.heap.statistics().full_collections + world.heap.statistics().concurrent_cycles;
  }

  World world;

 private:
  std::optional<ScriptedCycle> cycle_;
};

TEST_P(Shrinking, AVanishedLiveSetIsNoticedHoweverLongItWasSteady) {
  Root list = make_live(8 * kMiB);
  world.heap.collect();
  allocate_capacities(9);
  EXPECT_GT(resident_bytes(world.heap), 8 * kMiB);
  list.set(Ref());
  allocate_capacities(3);
  EXPECT_LE(resident_bytes(world.heap), 2 * kMiB);
}

TEST_P(Shrinking, SoIsOneThatHasFallenToATenth) {
  const Root kept = make_live(kMiB);
  Root list = make_live(9 * kMiB);
  world.heap.collect();
  list.set(Ref());
  allocate_capacities(4);
  EXPECT_LE(resident_bytes(world.heap), 4 * kMiB);
  EXPECT_EQ(world.sum(kept.ref()), triangle(kMiB / world.node.size_bytes()));
}

TEST_P(Shrinking, ASteadyOneIsHardlyEverCollected) {
  const Root list = make_live(4 * kMiB);
  world.heap.collect();
  const Statistics before = world.heap.statistics();
  allocate_capacities(40);
  const Statistics after = world.heap.statistics();
  EXPECT_EQ(after.full_collections, before.full_collections);
  EXPECT_LE(after.concurrent_cycles, before.concurrent_cycles + 4);
}

TEST_P(Shrinking, NorIsOneThatAProbeCannotSee) {
  const Root key = world.hold(1);
  Root list = make_live(4 * kMiB);
  const Root ephemeron(world.heap, world.mutator.make_ephemeron(key.value(), list.value()));
  list.set(Ref());
  world.heap.collect();
  const std::uint64_t before = old_collections();
  allocate_capacities(40);
  EXPECT_LE(old_collections(), before + 5);
}

INSTANTIATE_TEST_SUITE_P(Each, Shrinking,
                         testing::Values(Collector::kThroughput, Collector::kLowPause));

// As on AArch64 with pages of 64 KiB.
TEST(SmallRegions, GoBackByWholePages) {
  const detail::PageSizes real = detail::page_sizes();
  detail::page_sizes().page_bytes = 64 * kKiB;
  {
    World world({.max_bytes = 4 * kMiB, .huge_pages = false});
    ASSERT_EQ(world.heap.options().region_bytes, 16 * kKiB);
    // One region at a time, so that no run of them is a whole page.
    std::vector<Root> kept;
    for (int i = 0; i < 200; ++i) {
      kept.emplace_back(world.heap, world.mutator.allocate_array(world.bytes, 16'000));
      kept.back().ref().at<char>(15'000) = 1;
    }
    const Root last = std::move(kept.back());
    kept.pop_back();
    for (Root& root : kept) {
      root.set(Ref());
      world.heap.shrink();
    }
    EXPECT_LE(resident_bytes(world.heap), 64 * kKiB);
    EXPECT_EQ(last.ref().at<char>(15'000), 1);
    const Ref reused = world.mutator.allocate_array(world.bytes, 3 * kMiB);
    for (std::uint64_t at = kArrayDataOffset; at < 3 * kMiB; at += 8)
      ASSERT_EQ(reused.at<std::uint64_t>(at), 0);
  }
  detail::page_sizes() = real;
}

}  // namespace
}  // namespace weir::test
