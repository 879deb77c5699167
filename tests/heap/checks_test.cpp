// The assertions of src/base/check.h fail when their invariants are broken.
#include <gtest/gtest.h>

#include "src/runtime/runtime.h"
#include "tests/heap/world.h"

namespace weir::test {
namespace {

#if defined(WEIR_CHECKS)

TEST(CheckDeathTest, LocksOutOfOrder) {
  detail::HeapLock heap_lock;
  detail::Mutex leaf;
  detail::Mutex other_leaf;
  const detail::Lock held(leaf);
  EXPECT_DEATH(heap_lock.lock(), "ascending order of rank");
  EXPECT_DEATH(detail::Lock{other_leaf}, "ascending order of rank");
}

TEST(CheckDeathTest, SharedStateWithoutTheLock) {
  World world;
  EXPECT_DEATH(world.heap.runtime().allocator.add_hole({}), "under the heap's lock");
}

TEST(CheckDeathTest, ASafepointOfAParkedThread) {
  World world;
  const Parked parked(world.mutator);
  EXPECT_DEATH(
      world.heap.runtime().safepoints.yield(detail::ThreadRecord::of(world.mutator.thread())),
      "only a running thread");
}

TEST(CheckDeathTest, ARegionThatIsFreedTwiceOrMiscounted) {
  World world;
  detail::Space& space = world.heap.runtime().space;
  EXPECT_DEATH(space.release(space.region(0)), "follows its diagram");
  space.region(9).top += 8;
  EXPECT_DEATH(world.heap.collect(), "a free region holds nothing");
}

TEST(CheckDeathTest, TheStartTableWhileItIsLent) {
  World world;
  detail::StartTable& starts = world.heap.runtime().space.starts();
  const detail::StartTable::Loan loan(starts, {});
  EXPECT_DEATH(starts.record({}), "not used while lent");
}

#else

TEST(Check, IsNotEvaluatedInAReleaseBuild) {
  int evaluations = 0;
  WEIR_CHECK(++evaluations < 0, "this is never asked");
  EXPECT_EQ(evaluations, 0);
}

#endif

}  // namespace
}  // namespace weir::test
