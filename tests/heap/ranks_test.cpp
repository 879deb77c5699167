// Cards that are ranked beside the mutators, or left pending by a pause that has no time for them.
#include <gtest/gtest.h>

#include "tests/heap/scripted_cycle.h"
#include "tests/heap/world.h"

namespace weir::test {
namespace {

constexpr std::uint64_t kNodes = 20'000;

// A cycle has chosen old regions with a node in ten left. No card is ranked yet. The verifier
// checks the ranks round each pause.
class CandidateWorld : public World {
 public:
  CandidateWorld(HeapOptions options, std::chrono::microseconds target)
      : World(with_thread(std::move(options), target)) {
    heap.collect();
    thin_out(nodes.ref(), 10);
    total = sum(nodes.ref());
  }

  void choose_candidates() {
    heap.start_marking();
    while (!remembered().is_active() || cycle.is_active()) cycle.run(1);
  }
  detail::RememberedCards& remembered() { return cycle.remembered(); }
  // One pause that allocation asks for, which promotes in bulk.
  void promote() {
    const std::uint64_t before = heap.statistics().young_collections;
    while (heap.statistics().young_collections == before) mutator.allocate_array(bytes, 400);
  }
  // Less than the candidates' copies take.
  void leave_little_room() {
    detail::Space& space = heap.runtime().space;
    const std::uint64_t room_bytes = 2 * space.region_bytes();
    ASSERT_GT(kNodes / 10 * heap.size_of(get(nodes.ref(), 0)), room_bytes);
    const std::scoped_lock guard(heap.runtime().lock);
    while (space.free_bytes() > room_bytes) {
      detail::Region* fresh = nullptr;
      space.take(fresh, detail::Generation::kOld, 0, 0, detail::Limit::kCapacity);
    }
  }
  void evacuate_all() {
    for (int i = 0; i < 1000 && remembered().is_active(); ++i) {
      cycle.run();
      promote();
    }
    EXPECT_FALSE(remembered().is_active());
    EXPECT_EQ(heap.statistics().full_collections, 1);
    EXPECT_EQ(sum(nodes.ref()), total);
  }

  ScriptedCycle cycle{mutator};
  const Root nodes = make_table(kNodes);
  std::uint64_t total = 0;

 private:
  static HeapOptions with_thread(HeapOptions options, std::chrono::microseconds target) {
    options.max_bytes = options.min_bytes = 32 * kMiB;
    options.region_bytes = 16 * kKiB;
    options.young_bytes = 16 * kKiB;
    options.manual_marking = false;
    options.stress.promote_every = 1;
    options.pause_target = target;
    return options;
  }
};

constexpr std::chrono::seconds kAmple(100);
constexpr std::chrono::microseconds kHopeless(1);

TEST(Ranks, OnlyCardsThatReferToTheCandidatesAreScanned) {
  for (const HeapOptions& options : low_pause_setups()) {
    SCOPED_TRACE(setup_name(options));
    CandidateWorld world(options, kAmple);
    // Its cards refer to other regions too, but those are full.
    const Root list = [&] {
      const NoCollectScope spares_verifying(world.mutator);
      return world.make_list(100'000);
    }();
    world.choose_candidates();
    const Ref before = world.get(world.nodes.ref(), kNodes / 2);
    const std::uint64_t scanned = world.heap.statistics().cards_scanned;
    world.evacuate_all();
    EXPECT_NE(world.get(world.nodes.ref(), kNodes / 2), before);
    EXPECT_LT(world.heap.statistics().cards_scanned - scanned, 2 * kNodes * 8 / 512);
  }
}

TEST(Ranks, APauseWithNoTimeLeavesItsDirtyCardsAndNewRegionsPending) {
  for (const HeapOptions& options : low_pause_setups()) {
    SCOPED_TRACE(setup_name(options));
    CandidateWorld world(options, kHopeless);
    const Root old_holder = world.hold_old(0);
    world.choose_candidates();
    world.cycle.run();
    const Root new_holder = world.hold(0);
    const Ref target = world.get(world.nodes.ref(), kNodes / 2);
    for (const Root* holder : {&old_holder, &new_holder})
      world.mutator.store(holder->ref(), world.left, target);

    const Statistics before = world.heap.statistics();
    world.promote();
    EXPECT_EQ(world.heap.statistics().cards_scanned, before.cards_scanned);
    EXPECT_EQ(world.heap.statistics().mixed_collections, before.mixed_collections);
    EXPECT_NE(world.remembered().suspect_count(), 0);
    world.cycle.run();
    EXPECT_EQ(world.remembered().suspect_count(), 0);
    for (const Root* holder : {&old_holder, &new_holder}) {
      const Address slot = Mutator::field(holder->ref(), world.left).address;
      EXPECT_GE(world.remembered().card_ranks(slot).front(),
                world.remembered().rank_of_region(target.address()));
      EXPECT_LE(world.remembered().card_ranks(slot).front(), world.remembered().top());
    }
    EXPECT_EQ(world.heap.verify(), std::nullopt);
  }
}

TEST(Ranks, AProgramThatOutrunsRankingHelpsLongBeforeTheHeapIsFull) {
  CandidateWorld world(stepped(), kHopeless);
  world.choose_candidates();
  world.cycle.run();
  struct Assists final : Listener {
    int count = 0;
    void on_pause(const PauseInfo& pause) override { count += pause.kind == Phase::kPacing; }
  } assists;
  const Registration listening = world.heap.add_listener(assists);
  for (int i = 0; i < 100 && assists.count == 0; ++i) world.promote();
  EXPECT_GT(assists.count, 0);
  EXPECT_EQ(world.sum(world.nodes.ref()), world.total);
}

// Here a batch is limited by the room for its copies, and makes room for the next.
TEST(Ranks, APauseWithTimeToSpareGoesOnWithFurtherBatches) {
  for (const HeapOptions& options : low_pause_setups()) {
    SCOPED_TRACE(setup_name(options));
    CandidateWorld world(options, kAmple);
    world.choose_candidates();
    world.cycle.run();
    world.leave_little_room();
    world.heap.collect_young();
    EXPECT_FALSE(world.remembered().is_active());
    EXPECT_EQ(world.heap.statistics().mixed_collections, 1);
    EXPECT_EQ(world.sum(world.nodes.ref()), world.total);
  }
}

TEST(Ranks, ButNotIfThatWouldRunAWeakTablesHookTwice) {
  CandidateWorld world(stepped(), kAmple);
  world.choose_candidates();
  world.cycle.run();
  world.leave_little_room();
  int runs = 0;
  const Registration table = world.heap.add_weak_table([&](const WeakSweep&) { ++runs; });
  world.heap.collect_young();
  EXPECT_EQ(runs, 1);
  EXPECT_EQ(world.heap.statistics().mixed_collections, 1);
  EXPECT_TRUE(world.remembered().is_active());
}

TEST(Ranks, WithNoMarkingThreadPausesRankTheCardsThemselves) {
  CandidateWorld world(stepped(), kAmple);
  world.choose_candidates();
  world.promote();
  EXPECT_GT(world.heap.statistics().mixed_collections, 0);
  EXPECT_EQ(world.sum(world.nodes.ref()), world.total);
}

TEST(Ranks, ACardWithATraceCallbackIsLeftToAPause) {
  CandidateWorld world(stepped(), kAmple);
  Value native;
  const Slot slot{Address::of(&native), SlotKind::kValue};
  const auto trace = [&](Ref, SlotVisitor& visitor) {
    EXPECT_EQ(world.mutator.block().poll, 1);
    visitor.visit(slot);
  };
  const Root owner(world.heap,
                   world.mutator.allocate(world.heap.define_type({.name = "Box", .trace = trace})));
  const Ref target = world.get(world.nodes.ref(), kNodes / 2);
  world.mutator.store_owned(owner.ref(), slot, Value(target.address().bits()));
  world.choose_candidates();
  world.cycle.run();
  EXPECT_EQ(world.remembered().card_ranks(owner.ref().address()).front(), detail::Rank::kOpaque);
  world.evacuate_all();
  EXPECT_NE(world.mutator.load_ref(slot), target);
  EXPECT_EQ(world.mutator.load_ref(slot), world.get(world.nodes.ref(), kNodes / 2));
}

// Its rank hides those of the other regions that the same cards refer to.
TEST(Ranks, ACandidateThatIsPinnedLaterIsPassedOver) {
  for (std::uint64_t index = 0; index < kNodes; index += kNodes / 10) {
    CandidateWorld world(stepped(), kAmple);
    world.choose_candidates();
    world.cycle.run();
    const Pin pin(world.mutator, world.get(world.nodes.ref(), index));
    world.evacuate_all();
    EXPECT_EQ(world.get(world.nodes.ref(), index), pin.ref());
  }
}

}  // namespace
}  // namespace weir::test
