// Ambiguous roots in a dump.
#include <thread>

#include "tests/dump/list_heap.h"

namespace weir::dump::test {
namespace {

using AmbiguousDump = testing::TestWithParam<DumpFormat>;
INSTANTIATE_TEST_SUITE_P(, AmbiguousDump, testing::ValuesIn(kAllFormats), format_name);

TEST_P(AmbiguousDump, ANamedRangeIsAGroupThatHasEachObjectOnce) {
  ListHeap world;
  const Ref tail = world.mutator.allocate(world.pair);
  const Ref head = world.mutator.allocate(world.pair);
  world.mutator.store(head, world.cdr, tail);
  world.mutator.allocate(world.pair);
  const std::array words = {head.address() + 8, Address(42), head.address() + 17};
  const Registration all = world.heap.add_ambiguous_roots("all", Address::of(&words), sizeof words);
  const Registration first = world.heap.add_ambiguous_roots("first", Address::of(&words), 8);
  EXPECT_THAT(heap_lines(world.dump({.format = GetParam()})),
              testing::UnorderedElementsAre("3 Pair 'Pair' 24+0", "5 Pair 'Pair' 24+0", "5 cdr 3",
                                            "all: 5", "first: 5"));
}

TEST_P(AmbiguousDump, EachThreadsNativeStackIsAGroup) {
  ListHeap world({.max_bytes = 16 << 20, .workers = 1, .conservative_stacks = true});
  const volatile std::uint64_t local = world.mutator.allocate(world.pair).address().bits();
  Lines lines;
  const Parked parked(world.mutator);
  std::thread([&] {
    Mutator other(world.heap, "other");
    const volatile std::uint64_t own = other.allocate(world.pair).address().bits();
    dump_heap(other, world.file, {.format = GetParam()});
    EXPECT_GT(own, local);
    lines = heap_lines(load_dump(world.file));
  }).join();
  EXPECT_THAT(lines,
              testing::IsSupersetOf({"native stack of main: 3", "native stack of other: 5"}));
}

TEST_P(AmbiguousDump, AWordIntoAFreedObjectIsNoRoot) {
  ListHeap world;
  const Address word = world.mutator.allocate(world.pair).address();
  world.heap.collect();
  const Registration range = world.heap.add_ambiguous_roots("stale", Address::of(&word), 8);
  EXPECT_THAT(heap_lines(world.dump({.format = GetParam()})), testing::IsEmpty());
}

}  // namespace
}  // namespace weir::dump::test
