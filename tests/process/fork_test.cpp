// The child of a fork goes on with its parent's heap, whatever the other threads were doing.
#include <gtest/gtest.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <latch>
#include <memory>
#include <optional>
#include <random>
#include <thread>
#include <tuple>

#include "tests/heap/scripted_cycle.h"
#include "tests/heap/world.h"
#include "tests/process/host.h"
#include "tests/threads/shared_graph.h"

namespace weir::test {
namespace {

// qemu aborts when the child of a process with threads starts one, so there a heap has none.
constexpr bool kHasThreads = !kIsEmulated;
constexpr const char* kNoThreads = "qemu cannot start a thread in the child";

HeapOptions fork_options(Collector collector) {
  HeapOptions options = checked(8 * kMiB);
  options.collector = collector;
  options.workers = kHasThreads ? 2 : 1;
  options.manual_marking = !kHasThreads && collector == Collector::kLowPause;
  options.young_bytes = 128 * kKiB;
  return options;
}

// Loads and runs code that allocates, collects in every way, and checks what it made.
void exercise(Mutator& mutator) {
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

std::string collector_name(Collector collector) {
  return collector == Collector::kLowPause ? "LowPause" : "Throughput";
}

const auto kCollectors = testing::Values(Collector::kThroughput, Collector::kLowPause);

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

// ---- With other mutators

enum class Others { kRunning, kParked, kBlocked };
enum class Forker { kRunning, kParked, kUnattached };
using Company = std::tuple<Collector, Others, Forker>;

class ForkInCompany : public testing::TestWithParam<Company> {};

std::string company_name(const testing::TestParamInfo<Company>& info) {
  const std::array others{"Running", "Parked", "Blocked"};
  const std::array forker{"Running", "Parked", "Unattached"};
  return collector_name(std::get<0>(info.param)) + "_Others" +
         others.at(static_cast<std::size_t>(std::get<1>(info.param))) + "_Forker" +
         forker.at(static_cast<std::size_t>(std::get<2>(info.param)));
}

INSTANTIATE_TEST_SUITE_P(
    Each, ForkInCompany,
    testing::Combine(kCollectors,
                     testing::Values(Others::kRunning, Others::kParked, Others::kBlocked),
                     testing::Values(Forker::kRunning, Forker::kParked, Forker::kUnattached)),
    company_name);

// Puts the caller in that state.
void become(Forker forker, Heap& heap, std::optional<Mutator>& mutator) {
  if (forker != Forker::kUnattached) mutator.emplace(heap);
  if (forker == Forker::kParked) mutator->park();
}

void run_again(Forker forker, Heap& heap, std::optional<Mutator>& mutator) {
  if (forker == Forker::kUnattached) mutator.emplace(heap);
  if (forker == Forker::kParked) mutator->unpark();
}

TEST_P(ForkInCompany, TheChildKeepsWhatTheOthersStored) {
  constexpr std::uint64_t kOthers = 2;
  const Others others = std::get<1>(GetParam());
  const Forker forker = std::get<2>(GetParam());
  HeapOptions options = fork_options(std::get<0>(GetParam()));
  options.barrier = Barrier::kG1;  // whose queues a lost thread leaves part full
  auto heap = std::make_unique<Heap>(options);
  const Type& cell =
      heap->define_type({.name = "Cell", .fields = {data("number")}, .static_slots = 1});
  const std::int32_t number = cell.field("number").offset;
  const Slot shared = cell.static_slot(0);
  std::optional<Mutator> self(*heap);
  self->store(shared, self->allocate_array(heap->array_of(cell), kOthers), kRoot);
  heap->collect();
  self.reset();
  if (kHasThreads) thread_named("weir worker");

  // Each stores a young object into the old array.
  std::latch ready(kOthers);
  std::atomic<bool> is_done = false;
  const auto accompany = [&](std::uint64_t index) {
    Mutator mutator(*heap);
    const Root own(*heap, mutator.allocate(cell));
    own.ref().at<std::uint64_t>(number) = index + 1;
    mutator.store(mutator.element(mutator.load_ref(shared), index), own.ref());
    std::optional<Parked> parked;
    if (others == Others::kParked) parked.emplace(mutator);
    ready.count_down();
    if (others != Others::kRunning) is_done.wait(false);
    while (!is_done) mutator.allocate(cell);
  };
  std::vector<std::jthread> threads;
  threads.reserve(kOthers);
  for (std::uint64_t i = 0; i < kOthers; ++i) threads.emplace_back(accompany, i);
  ready.wait();

  const auto go_on = [&](int repairs) {
    run_again(forker, *heap, self);
    RepairCounter counter;
    const Registration listening = heap->add_listener(counter);
    heap->collect_young();
    exercise(*self);
    for (std::uint64_t i = 0; i < kOthers; ++i) {
      const Ref stored = self->load_ref(self->element(self->load_ref(shared), i));
      EXPECT_EQ(stored.at<std::uint64_t>(number), i + 1);
    }
    EXPECT_LE(counter.count, repairs);
    if (others != Others::kRunning) {
      EXPECT_EQ(counter.count, repairs);
    }
    self.reset();
  };
  become(forker, *heap, self);
  const pid_t child = start_child([&] {
    go_on(others == Others::kParked ? 0 : 1);
    heap.reset();
  });
  is_done = true;
  is_done.notify_all();
  go_on(0);
  EXPECT_EQ(wait_for(child), "passed");
}

// On one core, and with the lowest priority, the allocating thread gives way to the forker as soon
// as it releases the heap's lock. Its new object has no header yet.
TEST(ForkAsAPauseEnds, TheChildRepairsTheAllocationThatCausedIt) {
  struct Watcher final : Listener {
    void on_pause(const PauseInfo& /*pause*/) override {
      ++pauses;
      pauses.notify_one();
    }
    std::atomic<int> pauses = 0;
  } watcher;
  Heap heap(
      {.max_bytes = kMiB, .workers = 1, .stress = {.poison = true}, .young_bytes = 64 * kKiB});
  const Type& cell = heap.define_type("Cell", {data("number")});
  const Registration listening = heap.add_listener(watcher);

  std::jthread([&] {
    bind_to_one_core();
    const std::jthread allocator([&](const std::stop_token& token) {
      const sched_param none{};
      pthread_setschedparam(pthread_self(), SCHED_IDLE, &none);
      Mutator mutator(heap);
      while (!token.stop_requested()) mutator.allocate(cell);
    });
    for (int i = 0; i < 20 && !HasFailure(); ++i) {
      watcher.pauses.wait(watcher.pauses);
      EXPECT_EQ(in_child([&] { EXPECT_EQ(heap.verify(), std::nullopt); }), "passed");
    }
  }).join();
}

// ---- At random moments

struct BusySetting {
  Collector collector;
  Barrier barrier;
  RefEncoding refs;
  bool is_emitted;
};

class ForkAtRandom : public testing::TestWithParam<BusySetting> {};

INSTANTIATE_TEST_SUITE_P(
    Each, ForkAtRandom,
    testing::Values(BusySetting{Collector::kThroughput, Barrier::kG1, RefEncoding::kNanBox, false},
                    BusySetting{Collector::kThroughput, Barrier::kCard, RefEncoding::kCompressed,
                                true},
                    BusySetting{Collector::kLowPause, Barrier::kG1Lean, RefEncoding::kRaw, false},
                    BusySetting{Collector::kLowPause, Barrier::kG1, RefEncoding::kTagged, true}),
    [](const auto& info) {
      return collector_name(info.param.collector) +
             (info.param.is_emitted ? "_Emitted" : "_Interpreted");
    });

TEST_P(ForkAtRandom, EachOf200ChildrenVerifiesItsHeap) {
  if (kIsSanitized)
    GTEST_SKIP() << "a fork may copy AddressSanitizer's allocator while it is locked";
  constexpr int kForks = kIsEmulated ? 25 : 200;  // under qemu, each child translates its code anew
  const BusySetting& setting = GetParam();
  HeapOptions options = fork_options(setting.collector);
  options.barrier = setting.barrier;
  options.refs = setting.refs;
  options.verify = false;  // or nearly every fork would wait for a pause
  options.min_bytes = kMiB;
  options.region_bytes = 16 * kKiB;
  options.tenure_age = 1;
  auto heap = std::make_unique<Heap>(options);
  auto graph = std::make_unique<SharedGraph>(
      *heap, 2048, setting.is_emitted ? std::optional(CodeStyle()) : std::nullopt);

  // The children add to this.
  void* const page =
      mmap(nullptr, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(page, MAP_FAILED);
  int& repairs = *static_cast<int*>(page);

  std::atomic<bool> is_done = false;
  std::thread crew([&] {
    EXPECT_NO_THROW(
        graph->run({.workers = 2, .visitors = 1, .is_done = [&] { return is_done.load(); }}));
    is_done = true;
  });
  std::mt19937 random(1);
  for (int i = 0; i < kForks && !HasFailure(); ++i) {
    const std::uint64_t due_rounds = graph->rounds() + 1 + random() % 1000;
    while (graph->rounds() < due_rounds && !is_done) std::this_thread::yield();
    const auto forker = static_cast<Forker>(random() % 3);
    std::optional<Mutator> self;
    become(forker, *heap, self);
    const pid_t child = start_child([&] {
      run_again(forker, *heap, self);
      RepairCounter counter;
      Registration listening = heap->add_listener(counter);
      ASSERT_EQ(heap->verify(), std::nullopt);
      exercise(*self);
      repairs += counter.count;
      listening.reset();
      self.reset();
      graph.reset();
      heap.reset();
    });
    self.reset();
    EXPECT_EQ(wait_for(child), "passed") << "fork " << i;
  }
  is_done = true;
  crew.join();

  EXPECT_GT(repairs, 0) << "no fork met a running mutator";
  munmap(page, sizeof(int));
  EXPECT_NO_THROW(graph->audit());
  EXPECT_NO_THROW(graph->audit_finalizers());
}

}  // namespace
}  // namespace weir::test
