// Threads replace and run each other's code, and share a cache, while another collects.
#include <atomic>
#include <random>
#include <set>
#include <thread>

#include "tests/code_objects/support.h"
#include "tests/support/fake_code.h"

namespace weir::test {
namespace {

class SharedCodeObjects : public testing::TestWithParam<HeapKind> {};
INSTANTIATE_TEST_SUITE_P(, SharedCodeObjects, testing::ValuesIn(kHeapKinds), kind_name);

TEST_P(SharedCodeObjects, StayLoadedUnderEveryFrame) {
  constexpr int kThreads = 3;
  constexpr std::uint64_t kRounds = 300;
  HeapOptions options = options_for(GetParam());
  options.manual_marking = false;
  options.workers = 2;
  CodeHeap world(options);
  ConstantPool shared(world.heap);
  const WeakConstant cache = shared.add_weak();
  const Root mailbox(world.heap, world.make_cell(0));

  const auto run_round = [&](Mutator& self) {
    const Ref key = self.allocate(world.cell);
    key.at<std::uint64_t>(world.number.offset) = 7;
    self.store_weak(cache, key);
    ConstantPool constants(world.heap);
    const Slot constant = constants.add(key);
    const Ref mine = make_code_object(self, world.reader_of(constant), std::move(constants));
    const Ref theirs =
        self.unbox(self.exchange(Mutator::field(mailbox.ref(), world.next), self.box(mine)));
    if (!theirs) return;

    // Only the frame holds the code, while collections come and go.
    const CodeHeap::Callback wait = [&] {
      const Parked parked(self);
      std::this_thread::yield();
    };
    const Address start = code_of(self, theirs).start();
    EXPECT_EQ(world.number_in(self.call<Value>(start, self.thread(), Address::of(&wait))), 7U);
    if (const Value cached = self.load_weak_constant(cache); cached != Value()) {
      EXPECT_EQ(world.number_in(cached), 7U);
    }
  };

  std::atomic<int> finished = 0;
  const Parked parked(world.mutator);
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    threads.emplace_back([&] {
      Mutator self(world.heap);
      for (std::uint64_t round = 0; round < kRounds; ++round) run_round(self);
      ++finished;
    });
  }
  for (std::uint32_t turn = 0; finished < kThreads; ++turn) {
    if (turn % 4 != 0) {
      world.heap.collect_young();
    } else {
      options.collector == Collector::kLowPause ? world.heap.start_marking() : world.heap.collect();
    }
  }
  threads.clear();

  world.heap.collect();
  std::uint64_t object_count = 0;
  world.heap.for_each_object([&](Ref) { ++object_count; });
  EXPECT_EQ(object_count, 3U) << "the mailbox, the last code object, and its constant";
}

class MarkedConstants : public testing::TestWithParam<HeapKind> {};
INSTANTIATE_TEST_SUITE_P(, MarkedConstants, testing::ValuesIn(kLowPauseKinds), kind_name);

TEST_P(MarkedConstants, MayBeSwappedWhileTheMarkingThreadReadsThem) {
  constexpr std::uint64_t kCount = 2000;
  HeapOptions options = options_for(GetParam());
  options.manual_marking = false;
  CodeHeap world(options);
  Mutator& self = world.mutator;
  test_support::FakeCode fake;
  std::vector<Root> owners;
  std::vector<Slot> slots;
  for (std::uint64_t i = 0; i < kCount; ++i) {
    ConstantPool constants(world.heap);
    slots.push_back(constants.add(world.make_cell(i)));
    owners.emplace_back(world.heap, fake.make_object(self, constants, nullptr));
  }

  std::mt19937 random(1);
  for (int cycle = 0; cycle < 5; ++cycle) {
    world.heap.start_marking();
    for (std::uint64_t i = 0; i < kCount; ++i) {
      const std::uint64_t other = random() % kCount;
      const Value taken = self.load(slots[i]);
      self.store_owned(owners[i].ref(), slots[i], self.load(slots[other]));
      self.store_owned(owners[other].ref(), slots[other], taken);
      if (i % 16 != 0) continue;
      ConstantPool constants(world.heap);
      slots[i] = constants.add(self.load(slots[i]));
      owners[i].set(fake.make_object(self, constants, nullptr));
    }
    while (world.heap.is_marking()) {
      const Parked parked(self);
      std::this_thread::yield();
    }
  }
  world.heap.collect_young();
  std::set<std::uint64_t> numbers;
  for (const Slot slot : slots) numbers.insert(world.number_in(self.load(slot)));
  EXPECT_EQ(numbers.size(), kCount);
}

}  // namespace
}  // namespace weir::test
