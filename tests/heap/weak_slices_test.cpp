// A low-pause cycle spreads weak processing over many pauses, and no mutator can tell.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>
#include <stdexcept>

#include "tests/heap/scripted_cycle.h"
#include "tests/heap/world.h"
#include "weir/stack.h"

namespace weir::test {
namespace {

constexpr std::uint64_t kBatch = detail::ClearingOrder::kBatchSuspects;
constexpr std::uint64_t kMany = 6 * kBatch;

// With so short a target, a remark takes one step. Each test verifies the heap where it matters.
HeapOptions sliced(RefEncoding refs) {
  return {.max_bytes = 32 * kMiB,
          .collector = Collector::kLowPause,
          .refs = refs,
          .workers = 1,
          .pause_target = std::chrono::microseconds(1),
          .stress = {.poison = true}};
}

// Nodes that die together. Node i has the number i, and a weak reference that is on a queue.
class Crowd : protected World {
 protected:
  explicit Crowd(RefEncoding refs = RefEncoding::kRaw) : World(sliced(refs)) {
    for (std::uint64_t i = 0; i < kMany; ++i) {
      put(nodes, i, i);
      keep(weaks, i, mutator.make_weak(mutator.box(get(nodes.ref(), i)), queue.ref()));
    }
  }

  void keep(const Root& array, std::uint64_t index, Ref object) {
    mutator.store(mutator.element(array.ref(), index), object);
  }
  void link(std::uint64_t from, const Field& field, std::uint64_t to) {
    mutator.store(get(nodes.ref(), from), field, get(nodes.ref(), to));
  }
  void add_finalizer(std::uint64_t index) {
    mutator.add_finalizer(get(nodes.ref(), index),
                          [this](Mutator&, Ref object) { finalized.insert(number(object)); });
  }
  void start() {
    heap.collect();
    nodes.set(Ref());
    heap.start_marking();
  }

  // A plain load revives nothing.
  Ref peek(Ref weak) const { return mutator.unbox(mutator.load(Mutator::field(weak, referent))); }
  bool is_cleared(std::uint64_t index) const { return !peek(get(weaks.ref(), index)); }
  std::uint64_t cleared_count() const {
    std::uint64_t total = 0;
    for (std::uint64_t i = 0; i < kMany; ++i) total += is_cleared(i) ? 1 : 0;
    return total;
  }
  // Ends the marking, and gives the most by which one step has raised `progress`.
  std::uint64_t longest_step(const std::function<std::uint64_t()>& progress) {
    std::uint64_t most = 0;
    for (std::uint64_t before = progress(); heap.is_marking();) {
      cycle.run(1);
      const std::uint64_t now = progress();
      most = std::max(most, now - std::exchange(before, now));
    }
    EXPECT_EQ(heap.verify(), std::nullopt);
    return most;
  }
  std::uint64_t largest_batch() {
    return longest_step([this] { return cleared_count(); });
  }
  void run_until_some_are_cleared() {
    while (cleared_count() == 0) cycle.run(1);
    ASSERT_LT(cleared_count(), kMany);
  }

  ScriptedCycle cycle{mutator};
  const Field referent = heap.weak_ref_type().field("referent");
  Root queue{heap, mutator.make_queue()};
  Root nodes{heap, mutator.allocate_array(table, kMany)};
  Root weaks{heap, mutator.allocate_array(table, kMany)};
  Root extras{heap, mutator.allocate_array(table, kMany)};
  std::multiset<std::uint64_t> finalized;
};

class WeakSlices : public testing::Test, protected Crowd {};

TEST_F(WeakSlices, ClearABatchAtATimeAndLeaveNoCardsDirty) {
  start();
  EXPECT_EQ(largest_batch(), kBatch);
  cycle.run();
  const std::uint64_t cards_before = heap.statistics().cards_scanned;
  heap.collect_young();
  if (heap.statistics().mixed_collections == 0) {
    EXPECT_EQ(heap.statistics().cards_scanned, cards_before);
  }
  EXPECT_EQ(heap.verify(), std::nullopt);
  std::uint64_t polled = 0;
  while (mutator.poll_queue(queue.ref())) ++polled;
  EXPECT_EQ(polled, kMany);
}

TEST_F(WeakSlices, SplitADeadList) {
  for (std::uint64_t i = 1; i < kMany; ++i) link(i * 7 % kMany, left, (i - 1) * 7 % kMany);
  start();
  EXPECT_EQ(largest_batch(), kBatch);
  EXPECT_EQ(cleared_count(), kMany);
}

TEST_F(WeakSlices, ClearADeadRingAtOnce) {
  for (std::uint64_t i = 0; i < kMany; ++i) link(i, left, (i + 1) % kMany);
  start();
  EXPECT_EQ(largest_batch(), kMany);
}

TEST_F(WeakSlices, ClearEphemeronsAndConstantsWithTheWeakSlotsOfTheirObjects) {
  ConstantPool pool(heap);
  std::vector<WeakConstant> constants;
  for (std::uint64_t i = 0; i < kMany; ++i) {
    constants.push_back(pool.add_weak(get(nodes.ref(), i)));
    keep(extras, i, mutator.make_ephemeron(mutator.box(get(nodes.ref(), i)), queue.value()));
  }
  const Field key = heap.ephemeron_type().field("key");
  start();
  const auto count_and_compare = [&] {
    for (std::uint64_t i = 0; i < kMany; ++i) {
      EXPECT_EQ(mutator.load(Mutator::field(get(extras.ref(), i), key)) == Value(), is_cleared(i));
      EXPECT_EQ(*constants[i].cell().as<Value>() == Value(), is_cleared(i));
    }
    return cleared_count();
  };
  EXPECT_LE(longest_step(count_and_compare), kBatch / 3 + 1);
  EXPECT_EQ(cleared_count(), kMany);
}

TEST_F(WeakSlices, AllowConstantsToBeDestroyedBetweenTwo) {
  std::optional<ConstantPool> pool(std::in_place, heap);
  for (std::uint64_t i = 0; i < kMany; ++i) pool->add_weak(get(nodes.ref(), i));
  start();
  run_until_some_are_cleared();
  pool.emplace(heap);
  std::vector<WeakConstant> later(kMany);
  for (WeakConstant& constant : later) constant = pool->add_weak(queue.ref());
  largest_batch();
  EXPECT_EQ(cleared_count(), kMany);
  for (const WeakConstant constant : later)
    ASSERT_EQ(mutator.load_weak_constant(constant), queue.value());
}

TEST_F(WeakSlices, KeepTheValueOfAnEphemeronWhoseKeyIsReplacedBetweenTwo) {
  for (std::uint64_t i = 0; i < kMany; ++i) {
    const Root value = hold(i);
    keep(extras, i, mutator.make_ephemeron(mutator.box(get(nodes.ref(), i)), value.value()));
  }
  start();
  run_until_some_are_cleared();
  std::vector<std::uint64_t> kept;
  for (std::uint64_t i = 0; i < kMany; ++i) {
    if (is_cleared(i)) continue;
    mutator.store(get(extras.ref(), i), heap.ephemeron_type().field("key"), queue.value());
    kept.push_back(i);
  }
  largest_batch();
  for (const std::uint64_t i : kept)
    ASSERT_EQ(number(mutator.unbox(mutator.ephemeron_value(get(extras.ref(), i)))), i);
}

TEST_F(WeakSlices, QueueFinalizersAndDropOutsideMemoryInSteps) {
  for (std::uint64_t i = 0; i < kMany; ++i) {
    add_finalizer(i);
    const Ref owner = make(0);
    mutator.set_external_bytes(owner, 1);
    keep(extras, i, owner);
    if (i != 0) link(i, left, i - 1);
  }
  heap.collect();
  extras.set(Ref());
  start();
  const auto progress = [&] {
    if (mutator.run_finalizers() != 0) {
      EXPECT_EQ(cleared_count(), kMany);
    }
    std::uint64_t queued = 0;
    heap.runtime().weak_tables.finalizers.for_each_queued(detail::Extent::kAll,
                                                          [&](Ref) { ++queued; });
    return queued + finalized.size() + kMany - heap.statistics().external_bytes;
  };
  // The marking thread's last step is followed by a remark's.
  EXPECT_LE(longest_step(progress), 2 * detail::Marker::kStepTasks + kBatch);
  EXPECT_EQ(progress(), 2 * kMany);
}

TEST_F(WeakSlices, LeaveWhatAWeakTableLeadsToForTheLast) {
  link(5, left, 6);
  add_finalizer(7);
  Ref entry = get(nodes.ref(), 5);
  const Registration sweeping = heap.add_weak_table([&](const WeakSweep& sweep) {
    if (entry) entry = sweep.survivor(entry);
  });
  start();
  const auto count_and_compare = [&] {
    EXPECT_EQ(is_cleared(5), !entry);
    EXPECT_EQ(is_cleared(6), !entry);
    return cleared_count();
  };
  EXPECT_LE(longest_step(count_and_compare), kBatch + 2);
  EXPECT_EQ(cleared_count(), kMany);
  EXPECT_EQ(mutator.run_finalizers(), 1U);
}

TEST_F(WeakSlices, KeepAnEphemeronWhoseKeyAFinalizerCanReach) {
  link(5, left, 6);
  add_finalizer(5);
  const Root entry(heap, mutator.make_ephemeron(mutator.box(get(nodes.ref(), 6)), queue.value()));
  start();
  EXPECT_LE(largest_batch(), kBatch + 2);
  EXPECT_EQ(cleared_count(), kMany);
  EXPECT_EQ(number(mutator.unbox(mutator.ephemeron_key(entry.ref()))), 6U);
  EXPECT_EQ(mutator.run_finalizers(), 1U);
}

// Each key is read as soon as its weak reference is cleared. That does not save it.
TEST_F(WeakSlices, FinalizeKeysThatTheirEphemeronsReviveMeanwhile) {
  for (std::uint64_t i = 0; i < kMany; ++i) {
    add_finalizer(i);
    const Root value = hold(i);
    keep(extras, i, mutator.make_ephemeron(mutator.box(get(nodes.ref(), i)), value.value()));
  }
  start();
  const auto count_and_read = [&] {
    for (std::uint64_t i = 0; i < kMany; i += 2) {
      if (is_cleared(i)) mutator.ephemeron_key(get(extras.ref(), i));
    }
    return cleared_count();
  };
  EXPECT_LE(longest_step(count_and_read), kBatch / 3 + 1);
  EXPECT_EQ(mutator.run_finalizers(), kMany);
  for (std::uint64_t i = 0; i < kMany; ++i) {
    ASSERT_EQ(number(mutator.unbox(mutator.ephemeron_key(get(extras.ref(), i)))), i);
    ASSERT_EQ(number(mutator.unbox(mutator.ephemeron_value(get(extras.ref(), i)))), i);
  }
}

TEST_F(WeakSlices, ClearAnEphemeronWhoseKeyAFinalizerReachesOnlyWeakly) {
  const Ref weak = mutator.make_weak(mutator.box(get(nodes.ref(), 6)));
  mutator.store(get(nodes.ref(), 5), left, weak);
  add_finalizer(5);
  const Root entry(heap, mutator.make_ephemeron(mutator.box(get(nodes.ref(), 6)), queue.value()));
  const Field key = heap.ephemeron_type().field("key");
  start();
  longest_step([&] {
    EXPECT_EQ(mutator.load(Mutator::field(entry.ref(), key)) == Value(), is_cleared(6));
    return 0;
  });
  EXPECT_EQ(cleared_count(), kMany);
  EXPECT_EQ(mutator.run_finalizers(), 1U);
}

// Neither is in the snapshot's pause.
TEST_F(WeakSlices, MarkQueuedObjectsAndSuspendedStacksThatLeaveTheirListsEarly) {
  const Root saved(heap, mutator.allocate_array(table, 1));
  mutator.add_finalizer(make(1), [&](Mutator&, Ref object) {
    keep(saved, 0, object);
    throw std::logic_error("no further");
  });
  heap.collect();
  mutator.add_finalizer(make(2), [&](Mutator&, Ref object) { finalized.insert(number(object)); });
  std::unique_ptr<Stack> given = make_stack(mutator);
  const std::unique_ptr<Stack> kept = make_stack(mutator);
  start();
  const Root owner(heap, make_stack_object(mutator, std::move(given)));
  // The second finalizer stays in the queue.
  EXPECT_THROW(mutator.run_finalizers(), std::logic_error);
  largest_batch();
  cycle.run();
  EXPECT_EQ(heap.verify(), std::nullopt);
  EXPECT_EQ(number(get(saved.ref(), 0)), 1U);
  EXPECT_EQ(mutator.run_finalizers(), 1U);
  EXPECT_EQ(finalized.count(2), 1U);
}

// ---- Every state of the cycle can be left by a full collection, or by finish_marking.

struct Interrupted : Crowd {
  // False if the marking was over before so many steps.
  bool after(std::uint64_t steps, bool collects_fully) {
    ConstantPool pool(heap);
    const WeakConstant constant = pool.add_weak(get(nodes.ref(), 1));
    Root entry = hold(7);
    entry.set(mutator.make_ephemeron(mutator.box(get(nodes.ref(), kMany - 2)), entry.value()));
    for (std::uint64_t i = 0; i < kMany; ++i) {
      i % 2 == 0 ? add_finalizer(i) : mutator.set_external_bytes(get(nodes.ref(), i), 1);
      if (i >= 2) link(i, left, i - 2);
    }
    start();
    for (std::uint64_t i = 0; i < steps && heap.is_marking(); ++i) cycle.run(1);
    const bool was_marking = heap.is_marking();
    heap.collect_young();
    EXPECT_EQ(heap.verify(), std::nullopt);
    collects_fully ? heap.collect() : heap.finish_marking();

    EXPECT_EQ(heap.verify(), std::nullopt);
    EXPECT_EQ(cleared_count(), kMany);
    EXPECT_EQ(mutator.load_weak_constant(constant), Value());
    EXPECT_EQ(number(mutator.unbox(mutator.ephemeron_value(entry.ref()))), 7U);
    EXPECT_EQ(heap.statistics().external_bytes, 0U);
    EXPECT_EQ(mutator.run_finalizers(), kMany / 2);
    return was_marking;
  }
};

TEST(InterruptedWeakSlices, LeaveEverythingClearedAndQueued) {
  std::uint64_t steps = 0;
  for (; Interrupted().after(steps, true) && Interrupted().after(steps, false); ++steps)
    ASSERT_FALSE(HasFailure()) << "after " << steps << " steps";
  EXPECT_GT(steps, 20U);
}

// ---- Whatever a mutator revives is whole: nothing that it leads to has been cleared or queued.

class Revivals : public testing::TestWithParam<std::uint32_t>, protected Crowd {
 protected:
  Revivals() : Crowd(GetParam() % 2 == 0 ? RefEncoding::kRaw : RefEncoding::kCompressed) {}

  Ref node_at(std::uint64_t index) const { return get(nodes.ref(), index); }
  static Slot traced_slot(Ref object) {
    return {object.address() + kHeaderBytes, SlotKind::kValue};
  }

  // `from` leads to `to` in one of the ways that the search has to know.
  void connect(std::uint64_t from, std::uint64_t to) {
    constexpr std::uint64_t kLongArray = 1500;
    Ref via;
    switch (random() % 5) {
      case 0:
        via = mutator.make_weak(mutator.box(node_at(to)));
        return mutator.store(node_at(from), right, via);
      case 1:
        via = mutator.allocate(traced);
        mutator.store_owned(via, traced_slot(via), mutator.box(node_at(to)));
        break;
      case 2: {
        const std::uint64_t length = random() % 20 == 0 ? kLongArray : 1;
        via = mutator.allocate_array(table, length);
        mutator.store(mutator.element(via, length - 1), node_at(to));
        break;
      }
      case 3:
        keep(extras, from,
             mutator.make_ephemeron(mutator.box(node_at(from)), mutator.box(node_at(to))));
        break;
      default:
        via = node_at(to);
    }
    mutator.store(node_at(from), right, via);
    edges[from].push_back(to);
  }

  void revive(std::uint64_t index) {
    if (is_cleared(index)) return;
    keep(revived, index, mutator.unbox(mutator.weak_get(get(weaks.ref(), index))));
    std::set<std::uint64_t> seen;
    for (std::vector<std::uint64_t> due{index}; !due.empty();) {
      const std::uint64_t one = due.back();
      due.pop_back();
      if (!seen.insert(one).second) continue;
      ASSERT_FALSE(is_cleared(one)) << index << " leads to " << one;
      due.insert(due.end(), edges[one].begin(), edges[one].end());
      // A weak edge may be cleared while the node that has it lives.
      const Ref via = get(peek(get(weaks.ref(), one)), right);
      if (via && &heap.type_of(via) == &heap.weak_ref_type() && peek(via))
        due.push_back(number(peek(via)));
    }
  }

  std::mt19937_64 random{GetParam()};
  const Type& traced = heap.define_type(
      {.name = "Traced", .fields = {data("to")}, .trace = [](Ref object, SlotVisitor& visitor) {
         visitor.visit(traced_slot(object));
       }});
  std::vector<std::vector<std::uint64_t>> edges{kMany};
  Root revived{heap, mutator.allocate_array(table, kMany)};
};

INSTANTIATE_TEST_SUITE_P(Seeds, Revivals, testing::Range(0U, 8U));

TEST_P(Revivals, FindAllThatTheyLeadToIntact) {
  // Edges stay within families, so that there are many components, some with cycles.
  constexpr std::uint64_t kFamily = 16;
  constexpr std::uint64_t kStride = kMany / kFamily;
  const auto relative = [&](std::uint64_t i) { return i % kStride + random() % kFamily * kStride; };
  for (std::uint64_t i = 0; i < kMany; ++i) {
    if (random() % 3 != 0) connect(i, relative(i));
    if (random() % 2 == 0) link(i, left, edges[i].emplace_back(relative(i)));
    if (GetParam() >= 4 && i % kStride < 3) add_finalizer(i);
  }
  start();
  std::uint64_t partial_steps = 0;
  for (; heap.is_marking(); cycle.run(1)) {
    const std::uint64_t cleared = cleared_count();
    partial_steps += cleared != 0 && cleared < kMany / 2 ? 1 : 0;
    // Before anything is cleared only now and then, so that most of the nodes do die.
    if (cleared == 0 && random() % 50 != 0) continue;
    for (int i = 0; i < 4; ++i) ASSERT_NO_FATAL_FAILURE(revive(random() % kMany));
    if (random() % 8 == 0) heap.collect_young();
  }
  EXPECT_GT(partial_steps, 0U);
  cycle.run();
  ASSERT_EQ(heap.verify(), std::nullopt);
  mutator.run_finalizers();
  for (std::uint64_t i = 0; i < kMany; ++i) {
    if (get(revived.ref(), i)) {
      ASSERT_FALSE(is_cleared(i));
    }
    ASSERT_EQ(finalized.count(i), GetParam() >= 4 && i % kStride < 3 && is_cleared(i) ? 1U : 0U);
  }
}

}  // namespace
}  // namespace weir::test
