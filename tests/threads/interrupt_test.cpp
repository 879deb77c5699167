// Callbacks that one thread asks another to run at a poll, on the interpreter path.
#include <gmock/gmock.h>

#include <array>
#include <memory>
#include <thread>
#include <vector>

#include "weir/heap.h"

namespace weir::test {
namespace {

using ::testing::ElementsAre;

class Interrupts : public ::testing::Test {
 protected:
  void ask_for(int number) {
    mutator.interrupt([this, number](Mutator&) { ran.push_back(number); });
  }

  Heap heap{{.max_bytes = 8 << 20, .workers = 1, .verify = true}};
  Mutator mutator{heap};
  const Type& cell = heap.define_type("Cell", {data("number")});
  std::vector<int> ran;
};

TEST_F(Interrupts, TakeOnePollEachInOrderAndThenLeaveThePollFast) {
  ask_for(1);
  ask_for(2);
  mutator.poll();
  EXPECT_THAT(ran, ElementsAre(1));
  mutator.poll();
  EXPECT_THAT(ran, ElementsAre(1, 2));
  EXPECT_EQ(mutator.block().poll, 0U);
}

TEST_F(Interrupts, WaitThroughEverySafepointThatIsNoPoll) {
  ask_for(1);
  for (int i = 0; i < 1'000'000; ++i) ASSERT_TRUE(mutator.allocate(cell));
  heap.collect();
  {
    const Parked parked(mutator);
  }
  {
    const NoCollectScope scope(mutator);
    mutator.poll();
  }
  mutator.allocate(cell);
  heap.for_each_object([&](Ref) { mutator.poll(); });
  EXPECT_THAT(ran, ElementsAre());
  mutator.poll();
  EXPECT_THAT(ran, ElementsAre(1));
}

TEST_F(Interrupts, ThatFollowOneThatThrowsStillRun) {
  mutator.interrupt([](Mutator&) { throw 7; });
  ask_for(2);
  EXPECT_THROW(mutator.poll(), int);
  mutator.poll();
  EXPECT_THAT(ran, ElementsAre(2));
}

TEST_F(Interrupts, MayThemselvesBeInterrupted) {
  mutator.interrupt([&](Mutator& self) {
    ask_for(1);
    self.poll();
    ran.push_back(2);
  });
  mutator.poll();
  EXPECT_THAT(ran, ElementsAre(1, 2));
}

TEST_F(Interrupts, AreDroppedWithTheirRootsWhenTheThreadDetaches) {
  const Parked parked(mutator);
  std::weak_ptr<Root> held;
  std::jthread([&] {
    Mutator brief(heap);
    const auto root = std::make_shared<Root>(heap, brief.allocate(cell));
    held = root;
    brief.interrupt([&, root](Mutator&) { ran.push_back(1); });
  }).join();
  EXPECT_TRUE(held.expired());
  EXPECT_THAT(ran, ElementsAre());
}

TEST_F(Interrupts, FromSeveralThreadsAllRunOnTheirOwnWhilePausesComeAndGo) {
  constexpr int kEach = 500;
  std::array<int, 2> counts{};
  const std::thread::id own_id = std::this_thread::get_id();
  std::vector<std::jthread> others;
  others.reserve(counts.size());
  for (int& count : counts) {
    others.emplace_back([&] {
      for (int i = 0; i < kEach; ++i) {
        mutator.interrupt([&, i](Mutator& self) {
          EXPECT_EQ(std::this_thread::get_id(), own_id);
          EXPECT_EQ(count++, i);
          if (i % 50 == 0) self.heap().collect_young();
        });
        if (i % 20 == 0) heap.collect_young();
      }
    });
  }
  while (counts[0] + counts[1] < 2 * kEach) mutator.poll();
  const Parked parked(mutator);
  others.clear();
}

TEST_F(Interrupts, NeedACallback) { EXPECT_THROW(mutator.interrupt({}), Error); }

}  // namespace
}  // namespace weir::test
