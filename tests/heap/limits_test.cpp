// Full heaps, exact fits, overflowing scratch space, and sizes beyond 32 bits.
#include <gtest/gtest.h>

#include "tests/heap/world.h"

namespace weir::test {
namespace {

constexpr std::uint64_t kAsManyAsFit = ~std::uint64_t{0};

Ref allocate_bytes(World& world, std::uint64_t size_bytes) {
  return world.mutator.allocate_array(world.bytes, size_bytes - kArrayDataOffset);
}

TEST(Limits, AHeapThatIsExactlyFullCanBeCollected) {
  for (const HeapOptions& options : all_setups(checked(96 * kKiB))) {
    SCOPED_TRACE(setup_name(options));
    World world(options);
    Root list = world.make_list(kAsManyAsFit);
    const std::uint64_t length = world.number(list.ref());
    EXPECT_EQ(length, 6 * (16 * kKiB / world.node.size_bytes()));
    world.heap.collect_young();
    world.heap.collect();
    EXPECT_EQ(world.sum(list.ref()), triangle(length));
    EXPECT_FALSE(world.make(1));
    list.set(Ref());
    EXPECT_TRUE(world.make(1));
  }
}

TEST(Limits, TheHeapGrowsByAnArrayThatFitsExactly) {
  HeapOptions options = checked(4 * kMiB);
  options.min_bytes = kMiB;
  World world(options);
  Root all(world.heap, allocate_bytes(world, 4 * kMiB));
  ASSERT_TRUE(all.ref());
  EXPECT_FALSE(world.make(1));
  all.set(Ref());
  all.set(allocate_bytes(world, 4 * kMiB - world.heap.options().region_bytes));
  ASSERT_TRUE(all.ref());
  EXPECT_TRUE(world.make(1));
}

TEST(Limits, ABufferThatIsExactlyFullGetsNoFiller) {
  for (const std::uint64_t spare_bytes : {0U, 8U, 16U}) {
    World world;
    world.make(0);
    const detail::ThreadBlock& block = world.mutator.block();
    const Root fit(world.heap,
                   allocate_bytes(world, block.tlab_end - block.tlab_top - spare_bytes));
    ASSERT_EQ(block.tlab_end - block.tlab_top, spare_bytes);
    const Address end = block.tlab_end;
    const Root next = world.hold(7);
    ASSERT_EQ(next.ref().address(), end);
    EXPECT_EQ(world.count(world.node), 2);
    world.heap.collect_young();
    EXPECT_EQ(world.number(next.ref()), 7);
  }
}

// ---- Exhaustion

TEST(Exhaustion, DeadOldObjectsDoNotCauseIt) {
  for (const HeapOptions& options : {checked(kMiB), stepped(kMiB)}) {
    World world(options);
    for (int round = 0; round < 3; ++round) {
      const Root list = world.make_list(30'000);
      EXPECT_EQ(world.number(list.ref()), 30'000);
      world.heap.collect_young();
    }
    EXPECT_TRUE(allocate_bytes(world, kMiB));
  }
}

TEST(Exhaustion, AShrunkenHeapGrowsForOneRequest) {
  World world({.max_bytes = 64 * kMiB, .min_bytes = kMiB, .huge_pages = false});
  world.make_garbage(4 * kMiB);
  world.heap.shrink();
  EXPECT_EQ(world.heap.statistics().capacity_bytes, kMiB);
  EXPECT_EQ(world.heap.statistics().committed_bytes, 0);
  EXPECT_TRUE(allocate_bytes(world, 30 * kMiB));
}

TEST(Exhaustion, EverySizeNearAnEdgeFitsOrFailsCleanly) {
  World world(checked(256 * kKiB));
  for (const std::uint64_t edge : {2U, 8U, 16U, 32U, 128U, 240U, 256U}) {
    for (std::uint64_t size = edge * kKiB - 17; size <= edge * kKiB + 17; ++size) {
      world.make(1);
      const Ref array = allocate_bytes(world, size);
      ASSERT_EQ(static_cast<bool>(array), size <= 256 * kKiB) << size;
      ASSERT_TRUE(!array || array.at<std::uint8_t>(size - 1) == 0) << size;
    }
  }
  for (const int bits : {29, 32, 47, 48, 61, 63}) {
    EXPECT_FALSE(world.mutator.allocate_array(world.table, std::uint64_t{1} << bits)) << bits;
  }
  EXPECT_FALSE(world.mutator.allocate_array(world.table, ~std::uint64_t{0}));
}

TEST(Exhaustion, TheCallbackMayMakeRoom) {
  Root* reserve = nullptr;
  std::vector<std::string> failed;
  HeapOptions options = checked(256 * kKiB);
  options.on_exhaustion = [&](const Exhaustion& exhaustion) {
    failed.push_back(exhaustion.type.name());
    EXPECT_FALSE(exhaustion.mutator.allocate(exhaustion.type)) << "and it does not recurse";
    if (reserve == nullptr) return false;
    std::exchange(reserve, nullptr)->set(Ref());
    return true;
  };
  World world(options);
  Root spare(world.heap, allocate_bytes(world, 128 * kKiB));
  reserve = &spare;
  const Root list = world.make_list(kAsManyAsFit);
  EXPECT_EQ(failed, (std::vector<std::string>{"Node", "Node"}));
  EXPECT_EQ(world.sum(list.ref()), triangle(256 * kKiB / world.node.size_bytes()));
}

TEST(Sizing, TheCapacityFollowsTheLiveSize) {
  World world({.max_bytes = 64 * kMiB, .min_bytes = kMiB, .huge_pages = false});
  const auto capacity = [&] { return world.heap.statistics().capacity_bytes; };
  const Root small(world.heap, allocate_bytes(world, 2 * kMiB));
  Root big(world.heap, allocate_bytes(world, 14 * kMiB));
  world.heap.collect();
  // Growth to twice what was asked for. Plain data is quick to mark, so it earns no more.
  EXPECT_EQ(capacity(), 30 * kMiB);
  big.ref().at<std::uint8_t>(kMiB) = 1;
  big.set(Ref());
  world.heap.collect();
  EXPECT_EQ(capacity(), 6 * kMiB);
  EXPECT_LE(world.heap.statistics().committed_bytes, 6 * kMiB);

  world.heap.grow(50 * kMiB);
  EXPECT_EQ(capacity(), 50 * kMiB);
  EXPECT_EQ(allocate_bytes(world, 14 * kMiB).at<std::uint8_t>(kMiB), 0);
  EXPECT_THROW(world.heap.grow(65 * kMiB), Error);
}

// ---- Scratch space

TEST(Scratch, AlternatingLiveAndDeadObjectsAreCompacted) {
  for (const std::uint32_t workers : {1U, 2U}) {
    HeapOptions options = checked();
    options.workers = workers;
    options.refs = RefEncoding::kCompressed;
    World world(options);
    const Root table = world.make_table(60'000);
    world.heap.collect();
    world.thin_out(table.ref(), 2);
    world.heap.collect();
    EXPECT_EQ(world.sum(table.ref()), 30'000 * 30'000);
    const Statistics statistics = world.heap.statistics();
    EXPECT_LT(statistics.used_bytes, statistics.live_bytes + kKiB);
  }
}

TEST(Scratch, TenMillionWideAndTenMillionLong) {
  constexpr std::uint64_t kCount = 10'000'000;
  World world({.max_bytes = 400 * kMiB, .min_bytes = 400 * kMiB, .refs = RefEncoding::kCompressed});
  for (const bool is_wide : {true, false}) {
    const Root root = is_wide ? world.make_table(kCount) : world.make_list(kCount);
    world.heap.collect();
    EXPECT_EQ(world.sum(root.ref()), triangle(kCount));
  }
}

TEST(Scratch, EveryTraceSurvivesTheOverflowOfItsStack) {
  for (const std::uint32_t workers : {1U, 2U}) {
    for (const std::uint32_t entries : {2U, 5U, 32U}) {
      HeapOptions options = stepped();
      options.workers = workers;
      options.stress.work_stack_entries = entries;
      World world(options);
      const Root table = world.make_table(1200);
      const Root tree = world.make_tree(10);
      const Pin pin(world.mutator, tree.ref());
      for (int kind = 0; kind < 3; ++kind) {
        const std::uint64_t overflows = world.heap.statistics().work_stack_overflows;
        kind == 0   ? world.heap.collect_young()
        : kind == 1 ? world.heap.collect()
                    : world.heap.start_marking();
        world.heap.finish_marking();
        EXPECT_GT(world.heap.statistics().work_stack_overflows, overflows) << kind;
        EXPECT_EQ(world.sum(table.ref()), triangle(1200));
        EXPECT_EQ(world.sum(tree.ref()), triangle(1023));
      }
    }
  }
}

TEST(Scratch, CopySpaceMayRunOutAtAnyPoint) {
  for (const std::uint32_t workers : {1U, 2U}) {
    for (std::uint64_t limit = 0; limit <= 52; ++limit) {
      SCOPED_TRACE(limit);
      HeapOptions options = checked(256 * kKiB);
      options.workers = workers;
      options.barrier = limit % 3 == 0 ? Barrier::kG1 : Barrier::kCard;
      options.tenure_age = limit % 2;
      options.stress.copy_limit_objects = limit;
      World world(options);
      const Root old = world.make_table(20);
      world.heap.collect();
      const Root tree = world.make_tree(5);
      for (std::uint64_t i = 0; i < 20; ++i) {
        world.make_garbage(kKiB);
        world.put(old, i, 1);
        world.mutator.store(world.get(old.ref(), i), world.left, tree.value());
      }
      world.heap.collect_young();
      EXPECT_TRUE(limit >= 51 || world.heap.statistics().regions_kept_in_place > 0);
      world.heap.collect_young();
      ASSERT_EQ(world.sum(old.ref()), 20 * (1 + triangle(31)));
      ASSERT_EQ(world.count(world.node), 51 + 20);
    }
  }
}

// ---- Size

TEST(Size, NothingIsCutTo32Bits) {
  for (const RefEncoding refs : {RefEncoding::kRaw, RefEncoding::kCompressed}) {
    World world({.max_bytes = 5120 * kMiB, .refs = refs, .tenure_age = 0, .huge_pages = false});
    const Type& wide = world.heap.define_type("Wide", {data("padding", 40'000), ref("far")});
    const Field far = wide.field("far");
    const std::uint64_t size_bytes = 4100 * kMiB;

    // Large objects are placed from the top, so the first lies above 4 GiB.
    const Root high(world.heap, world.mutator.allocate_array(world.table, kMiB / 4));
    const Root huge(world.heap, allocate_bytes(world, size_bytes));
    ASSERT_TRUE(huge.ref());
    huge.ref().at<std::uint8_t>(size_bytes - 1) = 42;
    const Root holder(world.heap, world.mutator.allocate(wide));
    world.heap.collect_young();
    world.put(holder, far, 5);
    world.put(high, kMiB / 4 - 1, 6);
    world.heap.collect_young();
    world.heap.collect();

    EXPECT_EQ(world.heap.verify(), std::nullopt);
    EXPECT_GT(high.ref().address() - world.heap.config()->heap_base, 4096 * kMiB);
    EXPECT_EQ(world.heap.size_of(huge.ref()), size_bytes);
    EXPECT_GT(world.heap.statistics().live_bytes, size_bytes);
    EXPECT_EQ(huge.ref().at<std::uint8_t>(size_bytes - 1), 42);
    EXPECT_EQ(world.number(world.get(holder.ref(), far)), 5);
    EXPECT_EQ(world.number(world.get(high.ref(), kMiB / 4 - 1)), 6);
  }
}

// Cards searched, cards scanned and objects copied, by a young collection after one store.
std::array<std::uint64_t, 3> young_work(std::uint64_t heap_bytes, Barrier barrier,
                                        std::uint64_t length) {
  World world({.max_bytes = heap_bytes,
               .min_bytes = heap_bytes,
               .barrier = barrier,
               .refs = RefEncoding::kCompressed,
               .workers = 1,
               .region_bytes = kMiB,
               .huge_pages = false});
  const Root table(world.heap, world.mutator.allocate_array(world.table, length));
  world.heap.collect();
  const Root tree = world.make_tree(6);
  world.put(table, length - 1, 1);
  world.heap.collect_young();
  const Statistics statistics = world.heap.statistics();
  return {statistics.cards_searched, statistics.cards_scanned, statistics.copied_objects};
}

TEST(Size, YoungWorkFollowsNeitherCapacityNorArrayLength) {
  const std::array<std::uint64_t, 3> least{1, 1, 64};
  for (const Barrier barrier : {Barrier::kCard, Barrier::kG1}) {
    EXPECT_EQ(young_work(64 * kMiB, barrier, 10), least);
    EXPECT_EQ(young_work(16384 * kMiB, barrier, 10), least);
  }
  // Without a queue, the cards of the old objects are searched.
  EXPECT_EQ(young_work(64 * kMiB, Barrier::kG1, 10'000'000), least);
  EXPECT_EQ(young_work(64 * kMiB, Barrier::kCard, 10'000'000),
            (std::array<std::uint64_t, 3>{40'000'016 / 512 + 1, 1, 64}));
}

}  // namespace
}  // namespace weir::test
