// Weak references, ephemerons, finalizers and weak tables, under each kind of collection.
#include <gtest/gtest.h>

#include <array>

#include "tests/heap/world.h"

namespace weir::test {
namespace {

enum class Kind { kYoung, kFull, kCycle };

HeapOptions weak_options(Kind kind) {
  HeapOptions options = stepped();
  options.refs = kind == Kind::kFull ? RefEncoding::kCompressed : RefEncoding::kTagged;
  options.workers = 2;
  return options;
}

class Weak : public testing::TestWithParam<Kind>, protected World {
 protected:
  Weak() : World(weak_options(GetParam())) {}

  // Drops `doomed` so that the collection under test is the one to notice.
  void collect(std::initializer_list<Root*> doomed = {}) {
    if (GetParam() != Kind::kYoung) heap.collect_young();
    for (Root* root : doomed) root->set(Ref());
    if (GetParam() == Kind::kYoung) return heap.collect_young();
    if (GetParam() == Kind::kFull) return heap.collect();
    heap.start_marking();
    heap.finish_marking();
  }

  Root weak(const Root& referent, Ref queue = {}) {
    return {heap, mutator.make_weak(referent.value(), queue)};
  }
  Root ephemeron(const Root& key, const Root& value) {
    return {heap, mutator.make_ephemeron(key.value(), value.value())};
  }
};

std::string kind_name(const testing::TestParamInfo<Kind>& kind) {
  return std::array{"Young", "Full", "Cycle"}.at(kind.index);
}

INSTANTIATE_TEST_SUITE_P(Each, Weak, testing::Values(Kind::kYoung, Kind::kFull, Kind::kCycle),
                         kind_name);

TEST_P(Weak, AReferenceFollowsTheLivingAndForgetsTheDead) {
  const Root live = hold(1);
  Root dead = hold(2);
  const Root queue(heap, mutator.make_queue());
  const Root to_live = weak(live, queue.ref());
  const Root to_dead(heap, mutator.make_weak(dead.value(), queue.ref(), live.value()));
  Root dropped = weak(dead, queue.ref());
  const Root cleared = weak(dead, queue.ref());
  mutator.weak_clear(cleared.ref());
  collect({&dead, &dropped});

  EXPECT_EQ(mutator.weak_get(to_live.ref()), live.value());
  EXPECT_EQ(mutator.weak_get(to_dead.ref()), Value());
  EXPECT_EQ(mutator.weak_payload(to_dead.ref()), live.value());
  EXPECT_EQ(mutator.poll_queue(queue.ref()), to_dead.ref());
  EXPECT_EQ(mutator.poll_queue(queue.ref()), Ref());
  EXPECT_EQ(count(node), 1);
}

TEST_P(Weak, AnyTypeMayHaveWeakFields) {
  const Type& cache = heap.define_type("Cache", {weak_ref("a"), weak_ref("b")});
  const Root holder(heap, mutator.allocate(cache));
  const Root live = hold(1);
  Root dead = hold(2);
  mutator.store(holder.ref(), cache.field("a"), dead.value());
  mutator.store(holder.ref(), cache.field("b"), live.value());
  collect({&dead});
  EXPECT_EQ(get(holder.ref(), cache.field("a")), Ref());
  EXPECT_EQ(get(holder.ref(), cache.field("b")), live.ref());
}

TEST_P(Weak, AnEphemeronsValueDoesNotKeepItsKey) {
  Root key = hold(1);
  Root value = hold(2);
  mutator.store(value.ref(), left, key.value());
  const Root pair = ephemeron(key, value);
  collect({&key, &value});
  EXPECT_EQ(mutator.ephemeron_key(pair.ref()), Value());
  EXPECT_EQ(mutator.ephemeron_value(pair.ref()), Value());
  EXPECT_EQ(count(node), 0);
}

TEST_P(Weak, AChainOfEphemeronsIsFollowedInAnyOrder) {
  constexpr std::uint64_t kLength = 1001;
  Root keys = make_table(kLength + 1);
  const Root first(heap, get(keys.ref(), 0));
  const Root chain(heap, mutator.allocate_array(table, kLength));
  for (std::uint64_t i = 0; i < kLength; ++i) {
    const Ref link = mutator.make_ephemeron(mutator.load(mutator.element(keys.ref(), i)),
                                            mutator.load(mutator.element(keys.ref(), i + 1)));
    mutator.store(mutator.element(chain.ref(), i * 500 % kLength), link);
  }
  collect({&keys});
  for (std::uint64_t i = 0; i < kLength; ++i) {
    const Ref link = get(chain.ref(), i * 500 % kLength);
    ASSERT_EQ(number(mutator.unbox(mutator.ephemeron_key(link))), i + 1);
    ASSERT_EQ(number(mutator.unbox(mutator.ephemeron_value(link))), i + 2);
  }
}

// Weak references are cleared before a finalizer revives an object; ephemerons and tables, after.
TEST_P(Weak, AFinalizerRunsOnceAndInTheDocumentedOrder) {
  Root object = make_tree(3);
  Root value = hold(50);
  const Root before = weak(object);
  const Root after = ephemeron(object, value);
  Ref entry = object.ref();
  const Registration sweeper = heap.add_weak_table([&](const WeakSweep& sweep) {
    if (entry) entry = sweep.survivor(entry);
  });
  std::uint64_t seen = 0;
  mutator.add_finalizer(object.ref(), [&](Mutator&, Ref dying) { seen += sum(dying); });
  collect({&object, &value});

  EXPECT_EQ(seen, 0);
  EXPECT_EQ(mutator.weak_get(before.ref()), Value());
  EXPECT_EQ(mutator.unbox(mutator.ephemeron_key(after.ref())), entry);
  EXPECT_EQ(number(mutator.unbox(mutator.ephemeron_value(after.ref()))), 50);
  heap.collect();
  EXPECT_EQ(mutator.run_finalizers(), 1);
  EXPECT_EQ(seen, triangle(7));

  heap.collect();
  EXPECT_EQ(mutator.run_finalizers(), 0);
  EXPECT_EQ(entry, Ref());
  EXPECT_EQ(count(node), 0);
}

TEST_P(Weak, ALivingObjectIsNotFinalized) {
  Root object = hold(4);
  std::uint64_t seen = 0;
  mutator.add_finalizer(object.ref(), [&](Mutator&, Ref dying) { seen = number(dying); });
  collect();
  EXPECT_EQ(mutator.run_finalizers(), 0);
  object.set(Ref());
  heap.collect();
  EXPECT_EQ(mutator.run_finalizers(), 1);
  EXPECT_EQ(seen, 4);
}

TEST(OldWeak, AnOldReferenceFollowsAYoungReferent) {
  for (HeapOptions options : all_setups(checked())) {
    options.tenure_age = 1;
    World world(options);
    std::array ballast{world.make_list(10), world.make_list(10)};
    const Root weak(world.heap, world.mutator.make_weak(Value()));
    world.heap.collect();
    const Root referent = world.hold(1);
    world.mutator.store(weak.ref(), world.heap.weak_ref_type().field("referent"), referent.value());

    // Twice by copying, and twice by sliding.
    for (std::size_t move = 0; move < 4; ++move) {
      const Ref before = referent.ref();
      if (move >= 2) ballast[move - 2].set(Ref());
      move < 2 ? world.heap.collect_young() : world.heap.collect();
      ASSERT_NE(referent.ref(), before);
      ASSERT_EQ(world.mutator.weak_get(weak.ref()), referent.value()) << setup_name(options);
    }
  }
}

TEST(OldWeak, EnqueuingDirtiesTheCardOfAnOldQueue) {
  for (HeapOptions options : all_setups(checked())) {
    options.tenure_age = 5;
    World world(options);
    const Root queue(world.heap, world.mutator.make_queue());
    world.heap.collect();
    std::vector<Root> weaks;
    for (int i = 0; i < 2; ++i) {
      const Value referent = world.mutator.box(world.make(1));
      weaks.emplace_back(world.heap, world.mutator.make_weak(referent, queue.ref()));
    }
    world.heap.collect_young();
    weaks.clear();
    world.heap.collect_young();
    for (int i = 0; i < 2; ++i) {
      const Ref weak = world.mutator.poll_queue(queue.ref());
      ASSERT_TRUE(world.heap.is_young(weak)) << setup_name(options);
      EXPECT_EQ(world.mutator.weak_get(weak), Value());
    }
    EXPECT_EQ(world.mutator.poll_queue(queue.ref()), Ref());
  }
}

TEST(OldWeak, TheWrongKindOfObjectIsRefused) {
  World world;
  EXPECT_EQ(error_of([&] { world.mutator.weak_get(world.make(1)); }),
            "weak_get: the object's type is Node, not WeakRef");
  EXPECT_EQ(error_of([&] { world.mutator.poll_queue(Ref()); }),
            "poll_queue: the object is null, or not in this heap");
}

}  // namespace
}  // namespace weir::test
