// What code costs the heap, by counting.
#include <malloc.h>

#include <algorithm>
#include <random>
#include <set>

#include "src/runtime/inspector.h"
#include "tests/code_objects/support.h"
#include "tests/support/failing_new.h"
#include "tests/support/fake_code.h"

namespace weir::test {
namespace {

// A function and its cold paths, with two spills and two stack maps.
CodeInfo small_function(const Heap& heap) {
  const auto spill = [](Reg reg, std::int32_t offset) {
    return FrameLayout::Spill{static_cast<std::uint8_t>(reg.id()), false, offset};
  };
  const FrameLayout frame{kSp, 48, -8, {spill(kThread, -16), spill(kSaved[0], -24)}};
  const std::vector<Location> live = {kSaved[0], Location::stack(0)};
  return {
      .fingerprint = heap.config().fingerprint(),
      .size_bytes = 200,
      .ranges = {{"function_12345", 0, 8, 150, frame, true},
                 {"function_12345.cold", 150, 150, 200, frame, true}},
      .stack_maps = {{.return_offset = 100, .refs = live}, {.return_offset = 180, .refs = live}}};
}

TEST(CodeCost, TheStackMapsOfASmallFunctionTakeAQuarterOfAKibibyte) {
  constexpr std::uint64_t kCount = 10'000;
  Heap heap({.max_bytes = 1 << 20});
  const CodeInfo info = small_function(heap);
  std::vector<Registration> registrations(kCount);
  const std::uint64_t before = mallinfo2().uordblks;
  for (std::uint64_t i = 0; i < kCount; ++i)
    registrations[i] = heap.register_code(Address(4096 + 256 * i), info);
  const std::uint64_t each_bytes = (mallinfo2().uordblks - before) / kCount;
  if (each_bytes == 0) GTEST_SKIP() << "this malloc keeps no count";
  RecordProperty("bytes", static_cast<int>(each_bytes));
  EXPECT_LE(each_bytes, 260U);
}

TEST(CodeCost, SharedNamesAndFramesAreUnpackedForEachRange) {
  Heap heap({.max_bytes = 1 << 20});
  CodeInfo info = small_function(heap);
  info.size_bytes = 300;
  info.ranges.push_back({.name = "", .begin = 200, .end = 210});
  info.ranges.push_back({"g", 210, 210, 300, FrameLayout{kSp, 16, -8, {}}, false});
  const Address start(4096);
  const Registration registration = heap.register_code(start, info);
  detail::CodeRegistry::Reader reader(heap.runtime().code);
  for (const CodeRange& range : info.ranges) {
    const detail::PackedRange& packed = *reader.find_range(start + range.begin);
    EXPECT_EQ(packed.name(), range.name);
    EXPECT_EQ(packed.is_mapped(), range.is_mapped);
    ASSERT_EQ(static_cast<bool>(packed.frame), range.frame.has_value());
    if (!range.frame) continue;
    EXPECT_EQ(packed.frame.get()->cfa_offset, range.frame->cfa_offset);
  }
}

TEST(CodeCost, ANameIsSharedWithAnyThatStartsWithIt) {
  Heap heap({.max_bytes = 1 << 20});
  CodeInfo info{.fingerprint = heap.config().fingerprint()};
  for (const char* name : {"f", "g", "f.cold", "g.cold", "h.cold", "h"}) {
    const std::uint32_t begin = std::exchange(info.size_bytes, info.size_bytes + 10);
    info.ranges.push_back({name, begin, begin, begin + 10});
  }
  const Address start(4096);
  const Registration registration = heap.register_code(start, info);
  detail::CodeRegistry::Reader reader(heap.runtime().code);
  std::set<const void*> places;
  for (const CodeRange& range : info.ranges) {
    const std::string_view name = reader.find_range(start + range.begin)->name();
    EXPECT_EQ(name, range.name);
    places.insert(name.data());
  }
  EXPECT_EQ(places.size(), 3U);
}

// So a pause has one fetch for it, which it can start early.
TEST(CodeCost, ASmallPoolIsOneAllocationOfACacheLine) {
  static_assert(sizeof(detail::ConstantTable) <= 64);
  Heap heap({.max_bytes = 1 << 20});
  ConstantPool pool(heap);
  pool.add(Value());
  const test_support::FailingNew failing(0, test_support::FailingNew::Mode::kForGood);
  pool.add(Value());
  pool.add(Value());
}

TEST(CodeCost, PoolsOfAnySizeLeaveTheRootsInAnyOrder) {
  CodeHeap world(options_for(kHeapKinds[0]));
  struct Pool {
    ConstantPool constants;
    std::vector<std::pair<Slot, std::uint64_t>> cells;
  };
  std::vector<Pool> pools;
  for (std::uint64_t i = 0, number = 0; i < 200; ++i) {
    Pool& pool = pools.emplace_back(Pool{ConstantPool(world.heap), {}});
    for (; pool.cells.size() <= i % 30; ++number)
      pool.cells.emplace_back(pool.constants.add(world.make_cell(number)), number);
    pool.constants.add_weak(world.mutator.load(pool.cells[0].first));
  }
  std::ranges::shuffle(pools, std::mt19937(1));
  for (; !pools.empty(); pools.erase(pools.end() - 50, pools.end())) {
    world.heap.collect();
    std::uint64_t unclaimed_count = 0;
    world.heap.for_each_object([&](Ref) { ++unclaimed_count; });
    for (const Pool& pool : pools) {
      for (const auto& [slot, number] : pool.cells)
        ASSERT_EQ(world.number_in(world.mutator.load(slot)), number);
      unclaimed_count -= pool.cells.size();
    }
    EXPECT_EQ(unclaimed_count, 0U);
    EXPECT_EQ(world.heap.runtime().roots.constants.size(), pools.size());
  }
}

TEST(CodeCost, ExternalBytesNeedNoTableAndMayBeReplaced) {
  CodeHeap world(options_for(kHeapKinds[0]));
  const auto total = [&] { return world.heap.statistics().external_bytes; };
  const Root plain(world.heap, world.make_cell(0));
  world.mutator.set_external_bytes(plain.ref(), 5);
  Root object(world.heap, world.make_cycle().object);
  EXPECT_GT(total(), 805U);
  for (const std::uint64_t size_bytes : {5000U, 0U, 70U}) {
    world.mutator.set_external_bytes(object.ref(), size_bytes);
    EXPECT_EQ(total(), 5 + size_bytes);
    world.heap.collect();
    EXPECT_EQ(total(), 5 + size_bytes);
    EXPECT_EQ(detail::Inspector(world.heap).external_bytes(object.ref()), size_bytes);
    EXPECT_EQ(world.heap.runtime().weak_tables.external_sizes.size(), 1U);
  }
  object.set(Value());
  world.heap.collect();
  EXPECT_EQ(total(), 5U);
}

TEST(CodeCost, AHeapWithoutCodeObjectsDefinesNoTypeForThem) {
  CodeHeap plain(options_for(kHeapKinds[0]));
  const std::uint32_t first = plain.heap.define_type("First", {}).id();
  EXPECT_EQ(plain.heap.type_of(plain.make_cycle().object).id(), first + 1);
  EXPECT_EQ(plain.heap.type_of(plain.make_cycle().object).id(), first + 1);
}

class DroppedCode : public testing::TestWithParam<std::tuple<Collector, std::uint32_t>> {};
INSTANTIATE_TEST_SUITE_P(, DroppedCode,
                         testing::Combine(testing::Values(Collector::kThroughput,
                                                          Collector::kLowPause),
                                          testing::Values(1U, 40'000U)));

// The heap itself would not fill once. With a long window, the functions die old.
TEST_P(DroppedCode, BringsCollectionsForward) {
  const auto [collector, window] = GetParam();
  CellHeap world({.collector = collector});
  test_support::FakeCode fake;
  const auto token = std::make_shared<int>();
  const Root recent(world.heap, world.mutator.allocate_array(
                                    world.heap.array_of(world.heap.object_type()), window));
  long most_loaded = 0;
  for (std::uint64_t i = 0; i < (window == 1 ? 200'000 : 600'000); ++i) {
    ConstantPool constants(world.heap);
    const Slot closure = constants.add(world.make_cell(i));
    const Ref object = fake.make_object(world.mutator, constants, token);
    world.mutator.store(world.mutator.load_ref(closure), world.next, object);
    world.mutator.store(world.mutator.element(recent.ref(), i % window), object);
    most_loaded = std::max(most_loaded, token.use_count() - 1);
  }
  RecordProperty("most_loaded", static_cast<int>(most_loaded));
  EXPECT_LE(most_loaded, window == 1 ? 33'000 : 450'000);
}

}  // namespace
}  // namespace weir::test
