// The child of a fork goes on with its parent's heap, whatever the collector was doing.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <latch>
#include <memory>
#include <optional>
#include <thread>

#include "tests/heap/scripted_cycle.h"
#include "tests/process/fork_fixture.h"

namespace weir::test {
namespace {

// A heap with a tree in it, whose workers have started.
class ForkedWorld {
 public:
  ForkedWorld(const ForkedWorld&) = delete;
  ForkedWorld& operator=(const ForkedWorld&) = delete;

 protected:
  static constexpr std::uint64_t kTreeSum = triangle(4095);

  ForkedWorld() { alarm(kHangSeconds); }
  ~ForkedWorld() { alarm(0); }

  void open(Collector collector) {
    world = std::make_unique<World>(fork_options(collector));
    tree = world->make_tree(12);
    world->heap.collect();
    if (kHasThreads) thread_named("weir worker");
  }
  void go_on() {
    exercise(world->mutator);
    EXPECT_EQ(world->sum(tree->ref()), kTreeSum);
  }
  void go_on_and_close() {
    go_on();
    tree.reset();
    world.reset();
  }
  // The marking cannot end until this thread comes to a safepoint.
  void start_background_marking() {
    struct Waiter final : Listener {
      void on_phase_begin(Phase phase, Clock::time_point /*now*/) override {
        if (phase == Phase::kConcurrentMark) has_begun = true;
      }
      std::atomic<bool> has_begun = false;
    } waiter;
    const Registration listening = world->heap.add_listener(waiter);
    world->heap.start_marking();
    while (!waiter.has_begun) std::this_thread::yield();
  }

  std::unique_ptr<World> world;
  std::optional<Root> tree;
};

// ---- One mutator

class Fork : public testing::TestWithParam<Collector>, protected ForkedWorld {
 protected:
  void SetUp() override { open(GetParam()); }
};

INSTANTIATE_TEST_SUITE_P(Each, Fork, kCollectors,
                         [](const auto& info) { return collector_name(info.param); });

TEST_P(Fork, TheChildMayOnlyDestroyTheHeap) {
  EXPECT_EQ(in_child([&] {
              tree.reset();
              world.reset();
            }),
            "passed");
}

// The end of the heap would otherwise destroy their Roots after the pool that those belong to.
TEST_P(Fork, TheInterruptsOfAThreadThatTheChildLacksAreNeverDestroyed) {
  auto root = std::make_shared<Root>(world->heap, tree->ref());
  const std::weak_ptr<Root> held = root;
  std::latch has_parked(1);
  std::latch has_forked(1);
  std::jthread other([&] {
    Mutator mutator(world->heap);
    mutator.interrupt([captured = std::move(root)](Mutator&) {});
    const Parked parked(mutator);
    has_parked.count_down();
    has_forked.wait();
  });
  has_parked.wait();
  EXPECT_EQ(in_child([&] {
              tree.reset();
              world.reset();
              EXPECT_FALSE(held.expired());
            }),
            "passed");
  has_forked.count_down();
  other.join();
  EXPECT_TRUE(held.expired());
}

TEST_P(Fork, BothGoOnWithAnIdleHeap) {
  EXPECT_EQ(in_child([&] {
              EXPECT_EQ(in_child([&] { go_on_and_close(); }), "passed");
              go_on_and_close();
            }),
            "passed");
  go_on_and_close();
}

TEST_P(Fork, IsNoSafepointEvenWhileAPauseIsWanted) {
  const Ref bare = world->make(7);
  const std::uint64_t pauses = world->heap.statistics().pauses;
  const std::jthread collector([&] { world->heap.collect(); });
  while (world->mutator.block().poll == 0) std::this_thread::yield();

  const auto check = [&] {
    EXPECT_EQ(world->heap.statistics().pauses, pauses);
    EXPECT_EQ(world->number(bare), 7);
  };
  EXPECT_EQ(in_child([&] {
              world->mutator.poll();
              check();
              go_on_and_close();
            }),
            "passed");
  check();
  world->mutator.poll();
  EXPECT_EQ(world->heap.statistics().pauses, pauses + 1);
}

// What a callback does that starts another program.
void fork_and_exit(std::atomic<int>& passed_count) {
  const pid_t child = fork();
  if (child == 0) _exit(0);
  if (wait_for(child) == "passed") ++passed_count;
}

TEST_P(Fork, AListenerMayForkInEveryPhase) {
  struct Forker final : Listener {
    void on_phase_begin(Phase /*phase*/, Clock::time_point /*now*/) override {
      ++calls;
      fork_and_exit(passed_count);
    }
    std::atomic<int> calls = 0;
    std::atomic<int> passed_count = 0;
  } forker;
  Registration listening = world->heap.add_listener(forker);
  world->heap.collect_young();
  if (kHasThreads && GetParam() == Collector::kLowPause) world->run_background_marking();
  world->heap.collect();
  listening.reset();
  EXPECT_GT(forker.calls, 5);
  EXPECT_EQ(forker.passed_count, forker.calls);
  go_on_and_close();
}

TEST_P(Fork, ATraceCallbackMayForkOnAnyWorker) {
  std::atomic<int> calls = 0;
  std::atomic<int> passed_count = 0;
  const Type& traced = world->heap.define_type({.name = "Traced", .trace = [&](Ref, SlotVisitor&) {
                                                  ++calls;
                                                  fork_and_exit(passed_count);
                                                }});
  std::vector<Root> objects;
  objects.reserve(4);
  for (int i = 0; i < 4; ++i) objects.emplace_back(world->heap, world->mutator.allocate(traced));
  world->heap.collect();
  objects.clear();
  EXPECT_GE(calls, 4);
  EXPECT_EQ(passed_count, calls);
  go_on_and_close();
}

TEST_P(Fork, ATraceCallbackMayForkWhileAFrameIsWalked) {
  std::atomic<int> passed_count = 0;
  const Type& traced = world->heap.define_type(
      {.name = "Traced", .trace = [&](Ref, SlotVisitor&) { fork_and_exit(passed_count); }});
  FunctionBuilder host(world->heap);
  host.begin("collect_in_frame");
  host.ops().move(reg::kArguments[0], reg::kSaved[1]);
  host.gc().call_runtime(Address::of(+[](Heap* heap) { heap->collect_young(); }),
                         {.live_refs = {reg::kSaved[0]}});
  host.return_value(0);
  host.end().call(world->mutator, world->mutator.allocate(traced).address().bits(), &world->heap);
  EXPECT_GT(passed_count, 0);
}

TEST_P(Fork, AListenerMayForkWhileAnotherThreadDoes) {
  struct Forker final : Listener {
    void on_pause(const PauseInfo& /*pause*/) override { fork_and_exit(passed_count); }
    std::atomic<int> passed_count = 0;
  } forker;
  const Registration listening = world->heap.add_listener(forker);
  std::atomic<int> other_count = 0;
  const std::jthread other([&](const std::stop_token& token) {
    while (!token.stop_requested()) fork_and_exit(other_count);
  });
  while (other_count == 0) std::this_thread::yield();
  for (int i = 0; i < 20; ++i) world->heap.collect();
  EXPECT_EQ(forker.passed_count, 20);
}

TEST_P(Fork, TheChildDestroysAHeapOfWhichAnUnattachedThreadOwnedARoot) {
  std::latch has_root(1);
  std::latch done(1);
  const std::jthread thread([&] {
    const Root root(world->heap);
    has_root.count_down();
    done.wait();
  });
  has_root.wait();
  EXPECT_EQ(in_child([&] { go_on_and_close(); }), "passed");
  done.count_down();
}

TEST(ForkInAPause, WhoseCallbackUsesAnotherHeapWaitsForIt) {
  const Heap other;
  std::latch in_callback(1);
  std::atomic<bool> has_forked{false};
  // Each round takes the other heap's lock, which the fork takes first.
  Heap heap({.workers = 1, .log = [&](std::string_view) {
               in_callback.count_down();
               for (int round = 0; round < 100'000 && !has_forked; ++round) other.statistics();
             }});
  std::thread collector([&] { heap.collect(); });
  in_callback.wait();
  const pid_t child = fork();
  if (child == 0) _exit(heap.statistics().full_collections == 1 && !heap.verify() ? 0 : 1);
  has_forked = true;
  collector.join();
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(ForkInAPause, WhoseCallbackWaitsForTheForkerGoesAheadWithoutThatHeap) {
  std::latch in_callback(1);
  std::latch forked(1);
  Heap heap({.workers = 1, .log = [&](std::string_view) {
               in_callback.count_down();
               forked.wait();
             }});
  std::thread collector([&] { heap.collect(); });
  in_callback.wait();
  EXPECT_DEATH(heap.collect(), "forked in the middle of a collection");
  forked.count_down();
  collector.join();
  EXPECT_EQ(heap.verify(), std::nullopt);
}

TEST_P(Fork, TheMutatorOfALostThreadIsRefused) {
  std::atomic<Mutator*> other = nullptr;
  std::latch done(1);
  const std::jthread thread([&] {
    Mutator mutator(world->heap, "other");
    const Parked parked(mutator);
    other = &mutator;
    done.wait();
  });
  while (other == nullptr) std::this_thread::yield();
  EXPECT_DEATH(other.load()->allocate(world->node),
               "the Mutator of \"other\" was used in a forked child");
  done.count_down();
}

// ---- In a cycle

class ForkInCycle : public testing::Test, protected ForkedWorld {
 protected:
  void SetUp() override { open(Collector::kLowPause); }
};

TEST_F(ForkInCycle, TheChildFinishesTheMarking) {
  if (!kHasThreads) GTEST_SKIP() << kNoThreads;
  start_background_marking();
  const auto finish = [&] {
    ASSERT_TRUE(world->heap.is_marking());
    const Statistics before = world->heap.statistics();
    world->heap.finish_marking();
    EXPECT_EQ(world->heap.statistics().concurrent_cycles, before.concurrent_cycles + 1);
    EXPECT_EQ(world->heap.statistics().full_collections, before.full_collections);
    go_on_and_close();
  };
  EXPECT_EQ(in_child(finish), "passed");
  finish();
}

TEST_F(ForkInCycle, AllocationStartsAMarkingThreadInTheChild) {
  if (!kHasThreads) GTEST_SKIP() << kNoThreads;
  start_background_marking();
  EXPECT_EQ(in_child([&] {
              const std::uint64_t cycles = world->heap.statistics().concurrent_cycles;
              world->make_garbage(64 * kKiB);
              world->mutator.park();
              while (world->heap.is_marking()) std::this_thread::yield();
              world->mutator.unpark();
              EXPECT_GT(world->heap.statistics().concurrent_cycles, cycles);
              go_on_and_close();
            }),
            "passed");
}

TEST_F(ForkInCycle, TheChildFinishesTheSweep) {
  ScriptedCycle cycle(world->mutator);
  std::optional<Root> garbage = world->make_list(5000);
  world->heap.collect();
  garbage.reset();
  world->heap.start_marking();
  while (world->heap.is_marking()) cycle.run(1);
  cycle.run(2);

  const auto finish = [&] {
    const std::uint64_t used_bytes = world->heap.statistics().used_bytes;
    world->heap.finish_marking();
    EXPECT_LT(world->heap.statistics().used_bytes, used_bytes);
    go_on_and_close();
  };
  EXPECT_EQ(in_child(finish), "passed");
  finish();
}

}  // namespace
}  // namespace weir::test
