// Roots in numbers for which a pause sieves them, shares them among workers, or copies them.
#include <gtest/gtest.h>

#include <deque>
#include <random>

#include "src/runtime/runtime.h"
#include "tests/heap/world.h"

namespace weir::test {
namespace {

// Without `verify`, under which handles do not lie in arrays.
std::vector<HeapOptions> many_roots_setups() {
  std::vector<HeapOptions> setups = low_pause_setups();
  std::erase_if(setups, [](const HeapOptions& setup) { return setup.barrier != Barrier::kG1Lean; });
  for (HeapOptions& setup : setups) {
    setup.min_bytes = setup.max_bytes = 32 * kMiB;
    setup.region_bytes = 64 * kKiB;
    setup.workers = 3;
    setup.verify = false;
  }
  return setups;
}

class ManyRoots : public testing::TestWithParam<HeapOptions>, protected World {
 protected:
  // No multiple of a vector's length, of a chunk's, or of a batch's.
  static constexpr std::uint64_t kEach = 5003;
  // Enough for every worker to be woken.
  static constexpr std::uint64_t kLong = 1'200'007;

  ManyRoots() : World(GetParam()) {}

  // Gives `count` new slots that hold null.
  std::vector<Slot> add_range(SlotKind kind, std::uint64_t count) {
    const Address first = Address::of(memory_.emplace_back(count).data());
    registrations_.push_back(heap.add_roots("range", {first, kind}, count));
    std::vector<Slot> slots;
    const std::uint64_t slot_bytes = mutator.codec().of(kind).slot_bytes();
    slots.reserve(count);
    for (std::uint64_t i = 0; i < count; ++i) slots.push_back({first + i * slot_bytes, kind});
    return slots;
  }
  // Gives some slots of every kind of root that lies in arrays.
  std::vector<Slot> add_every_kind() {
    std::vector<Slot> slots;
    for (const SlotKind kind : {SlotKind::kValue, SlotKind::kRaw, SlotKind::kEncoded})
      std::ranges::copy(add_range(kind, kEach), std::back_inserter(slots));
    const std::vector<Slot> long_range = add_range(SlotKind::kValue, kLong);
    for (std::uint64_t i = 0; i < kLong; i += 1009) slots.push_back(long_range[kLong - 1 - i]);
    for (std::uint64_t i = 0; i < kEach; ++i) {
      slots.push_back(globals_.emplace_back(heap).slot());
      slots.push_back(scope_.hold(Value()).slot());
      if (std::has_single_bit(i) || (i < 3000 && i % 5 == 0) || i == 0) pools_.emplace_back(heap);
      slots.push_back(pools_.back().add(Value()));
    }
    for (std::uint32_t i = 0; i < 1100; ++i) {
      const Type& type = heap.define_type({.name = std::to_string(i), .static_slots = i % 3});
      for (std::uint32_t k = 0; k < i % 3; ++k) slots.push_back(type.static_slot(k));
    }
    return slots;
  }

  Ref read(Slot slot) const { return heap.runtime().model.target(slot); }
  void write(Slot slot, Ref object) const {
    const RefCodec codec = mutator.codec().of(slot.kind);
    codec.write(slot.address, codec.box(object));
  }
  void renew(const std::vector<Slot>& slots, std::uint64_t first, std::uint64_t step) {
    for (std::uint64_t i = first; i < slots.size(); i += step) write(slots[i], make(i));
  }
  void expect_numbered(const std::vector<Slot>& slots) {
    ASSERT_EQ(heap.verify(), std::nullopt);
    for (std::uint64_t i = 0; i < slots.size(); ++i) ASSERT_EQ(number(read(slots[i])), i);
  }

 private:
  std::deque<std::vector<Value>> memory_;
  std::vector<Registration> registrations_;
  std::vector<Root> globals_;
  std::vector<ConstantPool> pools_;
  HandleScope scope_{mutator};
};

INSTANTIATE_TEST_SUITE_P(, ManyRoots, testing::ValuesIn(many_roots_setups()),
                         [](const auto& setup) { return setup_name(setup.param); });

TEST_P(ManyRoots, AreUpdatedByYoungAndMixedCollections) {
  const std::vector<Slot> slots = add_every_kind();
  renew(slots, 0, 1);
  heap.collect_young();
  expect_numbered(slots);
  for (const std::uint64_t step : {67U, 2U, 3U}) {
    renew(slots, step / 2, step);
    heap.collect_young();
    expect_numbered(slots);
  }
  heap.start_marking();
  heap.finish_marking();
  for (std::uint64_t round = 0; round < 3; ++round) {
    renew(slots, round, 101);
    heap.collect_young();
    expect_numbered(slots);
  }
  EXPECT_GT(heap.statistics().mixed_collections, 0U);
  EXPECT_GE(heap.runtime().roots.last_work.array_slots, kLong + 6 * kEach);
}

// That is more than the other workers can list for the first.
TEST_P(ManyRoots, AreUpdatedWhenAllAreYoungAndRangesOverlap) {
  const std::vector<Slot> slots = add_range(SlotKind::kValue, kLong);
  const Registration overlap = heap.add_roots("overlap", slots[kLong / 3], kLong / 2);
  const std::span values(slots[0].address.as<Value>(), kLong);
  for (std::uint64_t round = 0; round < 3; ++round) {
    const Root object = hold(round);
    const Value before = object.value();
    std::ranges::fill(values, before);
    heap.collect_young();
    ASSERT_NE(object.value(), before);
    ASSERT_EQ(std::ranges::find(values, before), values.end());
  }
}

// After the pause, each object is taken from its root with no barrier, and put where marking has
// no reason to look.
TEST_P(ManyRoots, KeepWhatTheyHeldWhenMarkingBegan) {
  const std::vector<Slot> slots = add_every_kind();
  std::vector<Value> reported(kEach);
  const Registration source = heap.add_roots("reported", [&](SlotVisitor& visitor) {
    for (Value& value : reported) visitor.visit({Address::of(&value), SlotKind::kValue});
  });
  for (Value& value : reported) value = mutator.box(make(1));
  const Pin pinned(mutator, make(2));
  renew(slots, 0, 1);
  heap.start_marking();

  const std::vector<Slot> later = add_range(SlotKind::kValue, slots.size());
  for (std::uint64_t i = 0; i < slots.size(); ++i) {
    write(later[i], read(slots[i]));
    write(slots[i], Ref());
  }
  heap.finish_marking();
  expect_numbered(later);
  EXPECT_EQ(count(node), slots.size() + kEach + 1);
}

TEST_P(ManyRoots, ThatAreAmbiguousHoldAnObjectByItsEnd) {
  std::vector<std::uint64_t> words(4 * kEach);
  const Registration range =
      heap.add_ambiguous_roots("words", Address::of(words.data()), 8 * words.size());
  const Root old = hold_old(0);
  const std::uint64_t length = 2 * heap.options().region_bytes - kArrayDataOffset;
  const Ref large = mutator.allocate_array(bytes, length);
  words[kEach] = large.address().bits() + heap.size_of(large);
  heap.collect_young();
  EXPECT_EQ(count(bytes), 1U);
  EXPECT_EQ(heap.runtime().roots.last_work.ambiguous_words, words.size());
}

TEST(RootSnapshot, LeavesThePushingOfRootsToMarking) {
  HeapOptions options = stepped(32 * kMiB);
  options.stress.work_stack_entries = 1024;
  World world(options);
  std::vector<Root> roots;
  roots.reserve(50'000);
  for (std::uint64_t i = 0; i < 50'000; ++i) roots.push_back(world.hold(i));
  world.heap.start_marking();
  world.heap.finish_marking();
  EXPECT_EQ(world.heap.statistics().work_stack_overflows, 0U);
  EXPECT_EQ(world.count(world.node), roots.size());
}

TEST(RootSnapshot, IsDroppedByAFullCollection) {
  World world(stepped(32 * kMiB));
  std::vector<Root> roots;
  roots.reserve(10'000);
  for (std::uint64_t i = 0; i < 10'000; ++i) roots.push_back(world.hold(i));
  world.heap.start_marking();
  roots.erase(roots.begin(), roots.end() - 1);
  world.heap.collect();
  EXPECT_EQ(world.count(world.node), 1U);
}

TEST(RootWork, IsNoneInABulkPromotionButForTheCallbacks) {
  HeapOptions options{.max_bytes = 32 * kMiB, .young_bytes = kMiB};
  options.stress.promote_every = 1;
  World world(options);
  // A pause that read this slot would abort.
  Value stray(0x1000);
  const Slot slot{Address::of(&stray), SlotKind::kValue};
  std::uint64_t calls = 0;
  const Registration range = world.heap.add_roots("stray", slot, 1);
  const Registration source = world.heap.add_roots("counted", [&](SlotVisitor&) { ++calls; });
  world.make_garbage(4 * kMiB);
  EXPECT_GE(calls, 3U);
  EXPECT_EQ(calls, world.heap.statistics().young_collections);
}

TEST(RootWork, MakesYoungCollectionsRareForAsLongAsItLasts) {
  World world({.max_bytes = 256 * kMiB, .workers = 1});
  const auto allocate = [&](std::uint64_t size_bytes) {
    for (std::uint64_t i = 0; i < size_bytes / (16 * kKiB); ++i)
      world.mutator.allocate_array(world.bytes, 16 * kKiB);
  };
  Value cell;
  Registration source = world.heap.add_roots("costly", [&](SlotVisitor& visitor) {
    for (int i = 0; i < 1 << 20; ++i) visitor.visit({Address::of(&cell), SlotKind::kValue});
  });
  allocate(256 * kMiB);
  EXPECT_LE(world.heap.statistics().young_collections, 5U);
  EXPECT_EQ(world.heap.statistics().full_collections, 0U);

  source.reset();
  allocate(256 * kMiB);
  EXPECT_EQ(world.heap.statistics().capacity_bytes, world.heap.options().min_bytes);
}

TEST(PinsByRegion, StayInPlaceWhicheverOthersHaveGone) {
  World world;
  std::vector<Ref> objects;
  for (std::uint64_t i = 0; i < 5000; ++i) world.mutator.pin(objects.emplace_back(world.make(i)));
  std::shuffle(objects.begin(), objects.end(), std::mt19937(1));
  while (!objects.empty()) {
    for (int i = 0; i < 1000; ++i, objects.pop_back()) world.mutator.unpin(objects.back());
    world.heap.collect_young();
    for (const Ref object : objects) ASSERT_EQ(world.heap.find_object(object.address()), object);
    world.heap.collect();
    ASSERT_EQ(world.count(world.node), objects.size());
  }
}

}  // namespace
}  // namespace weir::test
