// Concurrent marking, mostly in deterministic steps, and the evacuation of old regions.
#include <gtest/gtest.h>

#include <thread>

#include "tests/heap/scripted_cycle.h"
#include "tests/heap/world.h"

namespace weir::test {
namespace {

// Moves the only reference to a node from an object that is not scanned yet to one that never is.
void hide_a_node(World& world, Facts facts) {
  const Root holder = world.hold(1);
  world.put(holder, world.left, 2);
  world.heap.start_marking();
  const Root fresh = world.hold(10);
  world.mutator.store(fresh.ref(), world.right, world.get(holder.ref(), world.left));
  world.mutator.store_null(Mutator::field(holder.ref(), world.left), facts);
  world.heap.collect_young();
  world.heap.finish_marking();
  EXPECT_EQ(world.sum(fresh.ref()), 12);
}

TEST(Snapshot, AnOverwrittenReferenceIsKept) {
  for (const HeapOptions& options : low_pause_setups()) {
    World world(options);
    hide_a_node(world, {});
    EXPECT_EQ(world.heap.statistics().concurrent_cycles, 1);
  }
}

TEST(SnapshotDeathTest, WithoutThePreBarrierItIsLostAndTheVerifierSaysSo) {
  World world(stepped());
  EXPECT_DEATH(hide_a_node(world, kUninitialized), "Node.right.*lacks the SATB pre-barrier");
}

TEST(Snapshot, WhatAnAtomicUpdateGivesFromAWeakSlotSurvives) {
  for (const bool exchanges : {false, true}) {
    World world(stepped());
    Root referent = world.hold(1);
    const Root weak(world.heap, world.mutator.make_weak(referent.value()));
    const Root witness(world.heap, world.mutator.make_weak(referent.value()));
    world.heap.collect();
    referent.set(Ref());

    world.heap.start_marking();
    const Slot slot = Mutator::field(weak.ref(), world.heap.weak_ref_type().field("referent"));
    referent.set(exchanges ? world.mutator.exchange(slot, Value(), kWeakSlot)
                           : world.mutator.compare_and_swap(slot, Value(), Value(), kWeakSlot));
    world.heap.finish_marking();
    ASSERT_TRUE(referent.ref());
    EXPECT_EQ(world.mutator.weak_get(witness.ref()), referent.value());
  }
}

TEST(Snapshot, AWeakGetLogsOnceAndAClearDoesNot) {
  World world(stepped());
  Root referent = world.hold(1);
  Root other = world.hold(2);
  const Root got(world.heap, world.mutator.make_weak(referent.value()));
  const Root cleared(world.heap, world.mutator.make_weak(other.value()));
  world.heap.collect();
  referent.set(Ref());
  other.set(Ref());
  const auto logged = [&] {
    world.heap.step_marking(0);
    return world.heap.statistics().satb_entries;
  };

  world.mutator.weak_get(got.ref());
  world.heap.start_marking();
  EXPECT_EQ(logged(), 0);
  referent.set(world.mutator.weak_get(got.ref()));
  EXPECT_EQ(logged(), 1);
  world.mutator.weak_clear(cleared.ref());
  EXPECT_EQ(logged(), 1);
  world.heap.finish_marking();
  EXPECT_EQ(world.mutator.weak_get(got.ref()), referent.value());
  EXPECT_EQ(world.count(world.node), 1);
}

TEST(Snapshot, ACloneAndAWeakTableRevealTheirReferents) {
  World world(stepped());
  Root referent = world.hold(1);
  Root listed = world.hold(2);
  const Root weak(world.heap, world.mutator.make_weak(referent.value()));
  world.heap.collect();
  const Ref from_table = listed.ref();
  referent.set(Ref());
  listed.set(Ref());
  world.heap.start_marking();
  const Root copy(world.heap, world.mutator.clone(weak.ref()));
  world.mutator.keep_alive(from_table);
  listed.set(from_table);
  world.heap.finish_marking();
  EXPECT_EQ(world.number(world.mutator.unbox(world.mutator.weak_get(copy.ref()))), 1);
  EXPECT_EQ(world.number(listed.ref()), 2);
}

TEST(Snapshot, MarkingAdvancesInStepsAcrossYoungPauses) {
  World world(stepped());
  const Root list = world.make_list(100);
  world.heap.start_marking();
  int steps = 1;
  for (; !world.heap.step_marking(10); ++steps) {
    world.put(list, world.right, 1000);
    world.heap.collect_young();
  }
  EXPECT_GE(steps, 10);
  EXPECT_TRUE(world.heap.is_marking());
  world.heap.finish_marking();
  EXPECT_FALSE(world.heap.is_marking());
  EXPECT_EQ(world.sum(list.ref()), triangle(100) + 1000);
}

TEST(Snapshot, AThreadThatComesAndGoesDuringMarkingLogsToo) {
  World world(stepped());
  const Root holder = world.make_table(2000);
  world.heap.start_marking();
  const Root moved(world.heap, world.mutator.allocate_array(world.table, 2000));
  std::thread([&] {
    const Mutator visitor(world.heap);
    visitor.copy_slots(visitor.element(moved.ref(), 0), visitor.element(holder.ref(), 0), 2000);
    visitor.fill_slots(visitor.element(holder.ref(), 0), 2000, Value());
  }).join();
  world.heap.finish_marking();
  EXPECT_EQ(world.sum(moved.ref()), triangle(2000));
}

TEST(Cycle, AFullCollectionAbandonsIt) {
  World world(stepped());
  Root list = world.make_list(5000);
  world.heap.start_marking();
  world.heap.step_marking(100);
  list.set(Ref());
  world.heap.collect();
  EXPECT_FALSE(world.heap.is_marking());
  EXPECT_EQ(world.heap.statistics().used_bytes, 0);
  EXPECT_EQ(world.heap.statistics().concurrent_cycles, 0);
}

TEST(Cycle, DeadRegionsAreFreedAtOnceAndSparseOnesEvacuated) {
  for (const HeapOptions& options : low_pause_setups()) {
    SCOPED_TRACE(setup_name(options));
    World world(options);
    const auto used = [&] { return world.heap.statistics().used_bytes; };
    Root dead(world.heap, world.mutator.allocate_array(world.bytes, kMiB));
    const Root table = world.make_table(12'000);
    world.heap.collect_young();
    dead.set(Ref());
    world.thin_out(table.ref(), 10);
    const Pin pin(world.mutator, world.get(table.ref(), 6000));
    world.heap.start_marking();

    // References made during marking and after it must be found as well.
    const Root during = world.hold(0);
    world.mutator.store(during.ref(), world.left, world.get(table.ref(), 10));
    world.heap.collect_young();
    world.heap.finish_marking();
    EXPECT_LT(used(), 512 * kKiB);
    world.mutator.store(during.ref(), world.right, world.get(table.ref(), 11'990));

    const std::uint64_t sum = world.sum(table.ref());
    const std::uint64_t before = used();
    for (int i = 0; i < 30 && used() > before - 200 * kKiB; ++i) world.heap.collect_young();
    EXPECT_LE(used(), before - 200 * kKiB);
    EXPECT_EQ(world.sum(table.ref()), sum);
    EXPECT_EQ(world.sum(during.ref()), 11 + 11'991);
    EXPECT_EQ(world.get(table.ref(), 6000), pin.ref());
    EXPECT_EQ(world.heap.statistics().full_collections, 0);
  }
}

TEST(Cycle, BeginsByItselfAndReclaimsOldGarbage) {
  World world({.max_bytes = 8 * kMiB, .collector = Collector::kLowPause, .workers = 2});
  ScriptedCycle cycle(world.mutator);
  const Root table = world.make_table(20'000);
  const std::uint64_t sum = world.churn(table, 600'000, [&] { cycle.run(8); });
  EXPECT_EQ(world.sum(table.ref()), sum);
  EXPECT_EQ(world.heap.verify(), std::nullopt);
  EXPECT_GT(world.heap.statistics().concurrent_cycles, 0);
  EXPECT_GT(world.heap.statistics().mixed_collections, 0);
}

TEST(Cycle, MarkingCountsEachSizeOfObjectAtEachOffset) {
  World world(stepped(16 * kMiB));
  constexpr std::uint64_t kMostWords = 70;
  const Root table(world.heap, world.mutator.allocate_array(world.table, 64 * kMostWords));
  std::uint64_t live_bytes = world.heap.size_of(table.ref());
  std::vector<FieldSpec> fields;
  for (std::uint64_t words = 1; words <= kMostWords; ++words) {
    const Type& type = world.heap.define_type("Of" + std::to_string(words), fields);
    fields.push_back(data("field" + std::to_string(words)));
    for (std::uint32_t i = 0; i < 64; ++i) {
      const Ref object = world.mutator.allocate_non_moving(type);
      world.mutator.store(world.mutator.element(table.ref(), (words - 1) * 64 + i), object);
      live_bytes += type.size_bytes();
      // Dead, and such that the next object is an odd number of words away.
      world.mutator.allocate_non_moving(world.bytes, words % 2 == 0 ? 8 : 0);
    }
  }
  world.heap.start_marking();
  world.heap.finish_marking();
  EXPECT_EQ(world.heap.statistics().live_bytes, live_bytes);
  EXPECT_EQ(world.count(world.bytes), 0);
  EXPECT_EQ(world.heap.verify(), std::nullopt);
}

// Counts the pacing pauses in which the workers marked.
class AssistCounter final : public Listener {
 public:
  int count = 0;

  void on_phase_begin(Phase phase, Clock::time_point /*now*/) override {
    count += phase == Phase::kMark && last_ == Phase::kPacing ? 1 : 0;
    last_ = phase;
  }

 private:
  Phase last_ = Phase::kYoung;
};

TEST(Cycle, TheWorkersAssistWhenAllocationOutrunsMarking) {
  World world({.max_bytes = 4 * kMiB,
               .collector = Collector::kLowPause,
               .workers = 2,
               .pause_target = std::chrono::microseconds(400),
               .verify = true,
               .stress = {.promote_every = 1},
               .young_bytes = 256 * kKiB});
  // The marking thread never gets to run.
  const ScriptedCycle starved(world.mutator);
  const Root table = world.make_table(10'000);
  const Root others = world.make_table(20'000);
  for (std::uint64_t i = 0; i < 10'000; ++i) {
    // These refer to other regions, so their cards have to be ranked.
    world.mutator.store(world.get(others.ref(), 2 * i), world.left, world.get(table.ref(), i));
  }

  AssistCounter assists;
  const Registration listening = world.heap.add_listener(assists);
  world.heap.start_marking();
  const std::uint64_t sum = world.churn(table, 150'000);
  EXPECT_GT(assists.count, 0);
  EXPECT_EQ(world.sum(table.ref()), sum);
  EXPECT_GT(world.heap.statistics().mixed_collections, 0);
}

// The heap stays nearly empty and the mutator does nothing but cause pauses.
TEST(Cycle, KeepsUpWithOutsideMemory) {
  World world({.max_bytes = 64 * kMiB, .collector = Collector::kLowPause, .workers = 2});
  ScriptedCycle cycle(world.mutator);
  const Root ballast = world.make_table(50'000);
  const Root ring = world.make_table(64);
  std::uint64_t peak_bytes = 0;
  for (std::uint64_t i = 0; i < 16'000; ++i) {
    world.put(ring, i % 64, i);
    world.mutator.set_external_bytes(world.get(ring.ref(), i % 64), 4 * kMiB);
    // The marking thread is far too slow to keep up by itself.
    if (i % 16 == 0) cycle.run(1);
    peak_bytes = std::max(peak_bytes, world.heap.statistics().external_bytes);
  }
  EXPECT_LT(peak_bytes, 16'000 * kMiB);
  EXPECT_GT(world.heap.statistics().pacing_holds, 0);
  EXPECT_EQ(world.heap.statistics().full_collections, 0);
}

TEST(Cycle, ATraceCallbackRunsOnlyInPauses) {
  World world({.max_bytes = 4 * kMiB, .collector = Collector::kLowPause, .verify = true});
  ScriptedCycle cycle(world.mutator);
  Value native;
  const Slot slot{Address::of(&native), SlotKind::kValue};
  const auto trace = [&](Ref, SlotVisitor& visitor) {
    EXPECT_EQ(world.mutator.block().poll, 1);
    visitor.visit(slot);
  };
  const Root owner(world.heap,
                   world.mutator.allocate(world.heap.define_type({.name = "Box", .trace = trace})));
  const Value list = world.make_list(100).value();
  world.mutator.store_owned(owner.ref(), slot, list);
  world.heap.start_marking();
  cycle.run();
  EXPECT_EQ(world.heap.statistics().concurrent_cycles, 1);
  EXPECT_EQ(world.sum(world.mutator.load_ref(slot)), triangle(100));
  EXPECT_EQ(world.count(world.node), 100);
}

TEST(Cycle, TheMarkingThreadRunsOneCycleAfterAnother) {
  World world({.max_bytes = 4 * kMiB, .collector = Collector::kLowPause, .verify = true});
  const Root list = world.make_list(1000);
  for (std::uint64_t round = 1; round <= 3; ++round) {
    world.run_background_marking();
    EXPECT_EQ(world.heap.statistics().concurrent_cycles, round);
  }
  EXPECT_EQ(world.sum(list.ref()), triangle(1000));
}

TEST(Cycle, ThroughputHasNone) {
  World world;
  EXPECT_EQ(error_of([&] { world.heap.start_marking(); }),
            "start_marking: needs the low-pause collector");
}

}  // namespace
}  // namespace weir::test
