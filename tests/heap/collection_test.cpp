// Young and full collections, and the services that have to work across them.
#include <gtest/gtest.h>

#include <map>
#include <set>

#include "tests/heap/world.h"

namespace weir::test {
namespace {

TEST(Collection, EverySetupKeepsAChangingGraph) {
  HeapOptions base = checked(512 * kKiB);
  base.workers = 2;
  base.tenure_age.reset();
  for (const HeapOptions& options : all_setups(base)) {
    SCOPED_TRACE(setup_name(options));
    World world(options);
    const Root table = world.make_table(2500);
    const std::uint64_t sum = world.churn(table, 15'000);
    EXPECT_GT(world.heap.statistics().young_collections, 1);
    world.heap.collect();
    EXPECT_EQ(world.sum(table.ref()), sum);
  }
}

TEST(Collection, AnObjectIsPromotedAtTheTenureAge) {
  HeapOptions options = checked();
  options.tenure_age = 3;
  World world(options);
  const Root old = world.hold_old(1);
  EXPECT_EQ(world.heap.statistics().young_collections, 4);

  // Its card has to stay dirty all the while.
  world.put(old, world.left, 2);
  for (int age = 0; age < 4; ++age) {
    EXPECT_TRUE(world.heap.is_young(world.get(old.ref(), world.left)));
    world.heap.collect_young();
  }
  EXPECT_FALSE(world.heap.is_young(world.get(old.ref(), world.left)));
  EXPECT_EQ(world.sum(old.ref()), 3);
}

TEST(Collection, WhileMostSurvivesItIsPromotedWithoutCopying) {
  World world({.max_bytes = 16 * kMiB, .young_bytes = 512 * kKiB});
  const Root list = world.make_list(250'000);
  const Statistics statistics = world.heap.statistics();
  EXPECT_GT(statistics.regions_kept_in_place, 0);
  EXPECT_LT(statistics.copied_objects, 150'000);
  EXPECT_EQ(world.heap.verify(), std::nullopt);
  EXPECT_EQ(world.sum(list.ref()), triangle(250'000));
}

TEST(Collection, ALargeObjectNeverMovesAndCanDieYoung) {
  World world;
  const Root large = world.make_table(10'000);
  const Ref before = large.ref();
  for (int i = 0; i < 100; ++i) ASSERT_TRUE(world.mutator.allocate_array(world.bytes, 200 * kKiB));
  EXPECT_EQ(world.heap.statistics().full_collections, 0);
  world.heap.collect();
  EXPECT_EQ(large.ref(), before);
  EXPECT_EQ(world.sum(large.ref()), triangle(10'000));
}

TEST(Collection, StressMovesObjectsAtEveryAllocation) {
  HeapOptions options = checked();
  options.stress = StressOptions::all();
  options.tenure_age = 15;
  World world(options);
  const Root first = world.hold(1);
  const Ref before = first.ref();
  world.make(2);
  EXPECT_NE(first.ref(), before);
  const Root tree = world.make_tree(7);
  EXPECT_EQ(world.sum(tree.ref()), triangle(127));
  const Statistics statistics = world.heap.statistics();
  EXPECT_EQ(statistics.young_collections + statistics.full_collections, 129);
  EXPECT_GT(statistics.full_collections, 0);
}

TEST(Collection, ACloneHasTheFieldsButNotTheHeader) {
  HeapOptions options = checked();
  options.stress = StressOptions::all();
  World world(options);
  const Root original = world.make_tree(3);
  world.mutator.identity_hash(original.ref());
  Mutator::set_flags(original.ref(), 3);
  const Ref copy = world.mutator.clone(original.ref());
  EXPECT_NE(copy, original.ref());
  EXPECT_EQ(world.sum(copy), triangle(7));
  EXPECT_EQ(copy.at<std::uint64_t>(0), world.node.id());
}

TEST(CardTable, ItsBiasedBaseIsZeroUnlessThePlaceIsTaken) {
  for (const bool fixed : {true, false}) {
    HeapOptions options = checked();
    options.refs = RefEncoding::kCompressed;
    options.fixed_mappings = fixed;
    World world(options);
    const VmSpec& spec = *world.heap.config();
    // A sanitizer's shadow memory may be in the way.
#if !defined(WEIR_ADDRESS_SANITIZER) && !defined(WEIR_THREAD_SANITIZER)
    EXPECT_EQ(spec.card_table_base == Address(), fixed);
    EXPECT_EQ(spec.refs.base == Address(), fixed || spec.heap_base.bits() < 32767 * kMiB);
#endif
    const Root old = world.hold_old(1);
    world.put(old, world.left, 2);
    const Address card = spec.card_table_base + (old.ref().address().bits() >> spec.card_shift);
    EXPECT_EQ(*card.as<std::uint8_t>(), spec.dirty_card);
    world.heap.collect_young();
    EXPECT_EQ(*card.as<std::uint8_t>(), spec.clean_card);
    EXPECT_EQ(world.sum(old.ref()), 3);
  }
}

// A card scan walks dead objects too, so their references must not be left dangling.
TEST(CardTable, ADeadNeighbourIsNotFollowedIntoAReusedRegion) {
  enum class Keeper { kFull, kCycle, kPinnedYoung };
  for (const Keeper keeper : {Keeper::kFull, Keeper::kCycle, Keeper::kPinnedYoung}) {
    HeapOptions options = stepped();
    options.verify = false;
    World world(options);
    const Root live = world.hold(1);
    const Pin pin(world.mutator, live.ref());
    Root dead = world.hold(2);
    ASSERT_EQ(dead.ref().address() - live.ref().address(), world.node.size_bytes());
    const Ref far = world.mutator.allocate_array(world.table, 4000);
    world.mutator.store(dead.ref(), world.left, far);
    if (keeper != Keeper::kPinnedYoung) world.heap.collect_young();

    dead.set(Ref());
    if (keeper == Keeper::kFull) world.heap.collect();
    if (keeper == Keeper::kCycle) world.heap.start_marking();
    keeper == Keeper::kCycle ? world.heap.finish_marking() : world.heap.collect_young();

    ASSERT_EQ(world.mutator.allocate_array(world.table, 4000), far);
    world.put(live, world.left, 3);
    world.heap.collect_young();
    EXPECT_EQ(world.count(world.table), 0);
    EXPECT_EQ(world.sum(live.ref()), 4);
  }
}

// ---- Services

TEST(Pins, TheyAreCountedAndHoldAYoungObjectInPlace) {
  HeapOptions options = checked();
  options.stress.always_move = true;
  World world(options);
  const Ref pinned = world.make(1);
  world.mutator.pin(pinned);
  {
    const Pin again(world.mutator, pinned);
    world.heap.collect_young();
  }
  world.mutator.store(pinned, world.left, world.make(2));
  world.heap.collect();
  EXPECT_EQ(world.sum(pinned), 3);

  const Root root(world.heap, pinned);
  world.mutator.unpin(pinned);
  EXPECT_EQ(error_of([&] { world.mutator.unpin(pinned); }), "unpin: the object is not pinned");
  world.heap.collect();
  EXPECT_NE(root.ref(), pinned);
}

TEST(Pins, CompactionSlidesTheRestAroundThem) {
  World world;
  const Root table = world.make_table(40'000);
  world.heap.collect();
  world.thin_out(table.ref(), 10);
  const Pin pin(world.mutator, world.get(table.ref(), 20'000));
  const std::uint64_t sum = world.sum(table.ref());
  world.heap.collect();
  EXPECT_EQ(world.get(table.ref(), 20'000), pin.ref());
  EXPECT_EQ(world.sum(table.ref()), sum);
  const Statistics statistics = world.heap.statistics();
  EXPECT_LE(statistics.used_bytes, statistics.live_bytes + world.heap.options().region_bytes);
}

TEST(Pins, APinInEveryRegionLeavesTheGapsUsable) {
  World world(checked(256 * kKiB));
  std::vector<Ref> pinned;
  {
    const Root list = world.make_list(~std::uint64_t{0});
    for (Ref at = list.ref(); at; at = world.get(at, world.left)) {
      if (world.number(at) % 256 == 0) pinned.push_back(at);
    }
  }
  for (const Ref object : pinned) {
    world.mutator.pin(object);
    world.mutator.store(object, world.left, Ref());
  }
  const Root list = world.make_list(8000);
  EXPECT_EQ(world.sum(list.ref()), triangle(8000));
  EXPECT_EQ(world.heap.verify(), std::nullopt);
}

TEST(NonMoving, AnObjectIsFreshAndStaysPutAndItsRoomIsReused) {
  for (const HeapOptions& options : all_setups(checked(256 * kKiB))) {
    SCOPED_TRACE(setup_name(options));
    World world(options);
    const Root young = world.hold(7);
    const Ref fixed = world.mutator.allocate_non_moving(world.node);
    EXPECT_FALSE(world.heap.is_young(fixed));
    world.mutator.store(fixed, world.left, young.value(), kFresh);
    const Root root(world.heap, fixed);
    for (int i = 0; i < 1000; ++i)
      ASSERT_TRUE(world.mutator.allocate_non_moving(world.bytes, 1000));
    world.heap.collect();
    EXPECT_EQ(root.ref(), fixed);
    EXPECT_EQ(world.sum(fixed), 7);
  }
}

TEST(Headers, TheHashAndTheFlagsSurviveMoves) {
  HeapOptions options = checked();
  options.stress.always_move = true;
  options.tenure_age = 15;
  World world(options);
  const Root table = world.make_table(200);
  std::vector<std::uint32_t> hashes;
  for (std::uint8_t i = 0; i < 200; ++i) {
    hashes.push_back(world.mutator.identity_hash(world.get(table.ref(), i)));
    Mutator::set_flags(world.get(table.ref(), i), i % 4);
  }
  EXPECT_GT(std::set(hashes.begin(), hashes.end()).size(), 195);
  for (int i = 0; i < 17; ++i) world.heap.collect_young();
  world.heap.collect();
  for (std::uint8_t i = 0; i < 200; ++i) {
    EXPECT_EQ(world.mutator.identity_hash(world.get(table.ref(), i)), hashes[i]);
    EXPECT_EQ(Mutator::flags(world.get(table.ref(), i)), i % 4);
  }
}

TEST(ExternalMemory, ItBringsCollectionsForwardAndDiesWithItsOwner) {
  World world;
  const Root kept = world.hold(1);
  world.mutator.set_external_bytes(kept.ref(), 100);
  for (int i = 0; i < 100; ++i) {
    const Root owner = world.hold(2);
    world.mutator.set_external_bytes(owner.ref(), 10 * kMiB);
    world.make(3);
    ASSERT_LT(world.heap.statistics().external_bytes, 200 * kMiB);
  }
  EXPECT_GT(world.heap.statistics().full_collections, 0);
  world.heap.collect();
  EXPECT_EQ(world.heap.statistics().external_bytes, 100);
}

// ---- Observation

class Mirror : public Listener {
 public:
  std::set<Ref> objects;
  std::vector<Phase> open;
  std::set<Phase> seen;
  std::uint64_t pauses = 0;

  void on_phase_begin(Phase phase, Clock::time_point) override { open.push_back(phase); }
  void on_phase_end(Phase phase, Clock::time_point) override {
    EXPECT_EQ(open.back(), phase);
    open.pop_back();
    seen.insert(phase);
  }
  void on_pause(const PauseInfo&) override { ++pauses; }
  bool watches_objects() const override { return true; }
  void on_allocate(Ref object, const Type&, std::uint64_t) override {
    EXPECT_TRUE(objects.insert(object).second);
  }
  void on_move(Ref from, Ref to) override {
    EXPECT_EQ(objects.erase(from), 1);
    EXPECT_TRUE(objects.insert(to).second);
  }
  void on_free(Ref object) override { EXPECT_EQ(objects.erase(object), 1); }
};

TEST(Listener, ItsEventsMirrorTheHeap) {
  World world(stepped(512 * kKiB));
  Mirror mirror;
  const Registration registration = world.heap.add_listener(mirror);
  const Root table = world.make_table(1500);
  for (int round = 0; round < 3; ++round) {
    world.churn(table, 4000);
    world.heap.start_marking();
    round == 1 ? world.heap.collect() : world.heap.finish_marking();
    world.heap.collect_young();
    std::set<Ref> actual;
    world.heap.for_each_object([&](Ref object) { actual.insert(object); });
    ASSERT_TRUE(mirror.objects == actual) << round;
  }
  EXPECT_EQ(mirror.pauses, world.heap.statistics().pauses);
  for (const Phase phase : {Phase::kYoung, Phase::kMixed, Phase::kFull, Phase::kRemark,
                            Phase::kCards, Phase::kMark, Phase::kWeak, Phase::kCompact}) {
    EXPECT_TRUE(mirror.seen.contains(phase)) << name_of(phase);
  }
}

TEST(Log, HasALineForEachPause) {
  std::vector<std::string> lines;
  World world(
      {.max_bytes = 8 * kMiB, .log = [&](std::string_view line) { lines.emplace_back(line); }});
  const Root kept(world.heap, world.mutator.allocate_array(world.bytes, kMiB));
  world.heap.collect_young();
  world.heap.collect();
  ASSERT_EQ(lines.size(), 2);
  EXPECT_NE(lines[0].find("] young (request) 1.0M->1.0M of 8.0M, "), std::string::npos) << lines[0];
  EXPECT_NE(lines[1].find("] full (request) "), std::string::npos) << lines[1];
}

}  // namespace
}  // namespace weir::test
