// A mixed pause pays only for the entries of objects that it may move, and misses none of those.
#include <gtest/gtest.h>

#include "src/runtime/runtime.h"
#include "tests/heap/world.h"

namespace weir::test {
namespace {

constexpr std::uint64_t kEntries = 20'000;

class TablesByRegion : public testing::Test, protected World {
 protected:
  TablesByRegion() : World(stepped(8 * kMiB)) {
    for (std::uint64_t i = 0; i < kEntries; ++i) {
      if (i % kStep != 0) continue;
      const Ref object = get(nodes.ref(), i);
      mutator.add_finalizer(object, [this](Mutator&, Ref dead) { total += number(dead); });
      mutator.set_external_bytes(object, 1);
      constants.push_back(pool.add_weak(object));
    }
    heap.collect();
  }

  static constexpr std::uint64_t kStep = 10;
  Root nodes = make_table(kEntries);
  ConstantPool pool{heap};
  std::vector<WeakConstant> constants;
  std::uint64_t total = 0;
};

TEST_F(TablesByRegion, AreAskedOnlyAboutTheCollectionSet) {
  struct Counter final : WeakSweep {
    Ref survivor(Ref object) const override {
      asked.push_back(object);
      return object;
    }
    bool is_young_only() const override { return false; }
    bool is_young(Ref /*survivor*/) const override { return false; }
    mutable std::vector<Ref> asked;
  } counter;
  detail::Runtime& runtime = heap.runtime();
  detail::Region& region = runtime.space.region_of(get(nodes.ref(), kEntries / 2).address());
  std::uint64_t inside = 0;
  for (std::uint64_t i = 0; i < kEntries; i += kStep)
    inside += region.used().contains(get(nodes.ref(), i).address()) ? 1 : 0;
  ASSERT_LT(inside, kEntries / kStep / 4);

  detail::Pause pause = runtime.pause();
  runtime.space.add_to_collection_set(region);
  runtime.weak_tables.sweep(pause, detail::Extent::kCollectionSet, counter);
  runtime.space.make_old(region);
  EXPECT_EQ(counter.asked.size(), 3 * inside);
  for (const Ref object : counter.asked) ASSERT_TRUE(region.used().contains(object.address()));
}

TEST_F(TablesByRegion, FollowTheirObjectsThroughMixedPauses) {
  // Half of the objects that have entries wait in the finalizer queue.
  thin_out(nodes.ref(), 2 * kStep);
  const Ref before = get(nodes.ref(), kEntries / 2);
  heap.start_marking();
  heap.finish_marking();
  for (int i = 0; i < 20; ++i) heap.collect_young();
  ASSERT_NE(get(nodes.ref(), kEntries / 2), before);

  std::uint64_t expected = 0;
  for (std::uint64_t i = 0; i < kEntries; i += kStep) {
    ASSERT_EQ(number(mutator.unbox(mutator.load_weak_constant(constants[i / kStep]))), i + 1);
    const Ref held = get(nodes.ref(), i);
    held ? mutator.set_external_bytes(held, 0) : void(expected += i + 1);
  }
  EXPECT_EQ(heap.statistics().external_bytes, kEntries / kStep / 2);
  EXPECT_EQ(mutator.run_finalizers(), kEntries / kStep / 2);
  EXPECT_EQ(total, expected);
}

TEST_F(TablesByRegion, FollowAConstantThatIsGivenAnObjectOfAnotherRegion) {
  thin_out(nodes.ref(), kStep);
  heap.start_marking();
  heap.finish_marking();
  for (std::uint64_t i = 0; i < constants.size(); ++i)
    mutator.store_weak(constants[i], mutator.box(get(nodes.ref(), kEntries - (i + 1) * kStep)));
  for (int i = 0; i < 20; ++i) heap.collect_young();
  ASSERT_NE(heap.statistics().mixed_collections, 0U);
  for (std::uint64_t i = 0; i < constants.size(); ++i) {
    ASSERT_EQ(mutator.load_weak_constant(constants[i]),
              mutator.box(get(nodes.ref(), kEntries - (i + 1) * kStep)));
  }
}

}  // namespace
}  // namespace weir::test
