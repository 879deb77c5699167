// The child of a fork goes on with its parent's heap, whatever the other mutators were doing.
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <latch>
#include <optional>
#include <random>
#include <thread>
#include <tuple>

#include "tests/process/fork_fixture.h"

namespace weir::test {
namespace {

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
  // Under qemu each child translates its code anew, and under a sanitizer it copies the shadow.
  constexpr int kForks = kIsEmulated || kIsSanitized ? 25 : 200;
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
