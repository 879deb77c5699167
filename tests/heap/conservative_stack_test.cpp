// Words on native stacks that may be references. A stale one may keep anything, so no test here
// expects a death with the option on.
#include <ucontext.h>

#include <atomic>
#include <latch>
#include <thread>

#include "tests/heap/ambiguous_fixture.h"

namespace weir::test {
namespace {

using OnAStack = Ambiguous;
INSTANTIATE_TEST_SUITE_P(, OnAStack, ::testing::ValuesIn(ambiguous_setups()),
                         [](const auto& setup) { return setup_name(setup.param); });

TEST_P(OnAStack, LocalsHoldWhatTheyPointInto) {
  RangeWorld world(conservative());
  std::vector<Watch> nodes;
  const auto make = [&](std::uint64_t number) {
    world.make(0);
    return nodes.emplace_back(world.heap, world.make_list(number).ref()).ref();
  };
  const std::array<volatile std::uint64_t, 3> locals = {make(1).address().bits() + 11,
                                                        world.end_of(make(2)).bits(),
                                                        world.encoded(make(3).address())};
  world.collect_all_ways();
  for (std::uint64_t i = 0; i < nodes.size(); ++i) {
    ASSERT_TRUE(nodes[i].is_in_place()) << locals[i];
    EXPECT_EQ(world.sum(nodes[i].ref()), triangle(i + 1));
  }
  EXPECT_GE(world.heap.statistics().ambiguous_objects, 3);
}

TEST_P(OnAStack, WithoutTheOptionLocalsHoldNothing) {
  World world(GetParam());
  const volatile std::uint64_t local = world.make(1).address().bits();
  world.heap.collect_young();
  EXPECT_FALSE(world.heap.find_object(Address(local)));
}

TEST_P(OnAStack, AParkedThreadKeepsWhatItsFramesHeldWhenItParked) {
  RangeWorld world(conservative());
  std::latch is_parked(1);
  std::latch has_collected(1);
  std::thread other([&] {
    Mutator mutator(world.heap, "other");
    volatile std::uint64_t local = mutator.allocate(world.node).address().bits();
    const Watch watch(world.heap, Ref(Address(local)));
    {
      const Parked parked(mutator);
      // No scan could find it now.
      local = ~local;
      is_parked.count_down();
      has_collected.wait();
    }
    EXPECT_TRUE(watch.is_in_place());
  });
  {
    const Parked parked(world.mutator);
    is_parked.wait();
  }
  world.collect_all_ways();
  has_collected.count_down();
  const Parked parked(world.mutator);
  other.join();
}

TEST_P(OnAStack, AThreadThatStopsAtAPollKeepsItsLocals) {
  RangeWorld world(conservative());
  const volatile std::uint64_t local = world.make_list(9).ref().address().bits();
  std::atomic<bool> is_done = false;
  std::thread other([&] {
    world.collect_all_ways();
    is_done = true;
  });
  for (; !is_done; std::this_thread::yield()) world.mutator.poll();
  other.join();
  ASSERT_EQ(world.heap.find_object(Address(local)), Ref(Address(local)));
  EXPECT_EQ(world.sum(Ref(Address(local))), triangle(9));
}

TEST(ConservativeStack, ASwitchOfStacksIsReported) {
  const auto collect_on_another_stack = [] {
    static World world({.max_bytes = 4 * kMiB, .workers = 1, .conservative_stacks = true});
    std::vector<char> stack(256 * kKiB);
    ucontext_t caller;
    ucontext_t callee;
    getcontext(&callee);
    callee.uc_stack = {.ss_sp = stack.data(), .ss_size = stack.size()};
    callee.uc_link = &caller;
    makecontext(&callee, [] { world.heap.collect_young(); }, 0);
    swapcontext(&caller, &callee);
  };
  EXPECT_DEATH(collect_on_another_stack(), "\"main\" reached a safepoint on another stack");
}

}  // namespace
}  // namespace weir::test
