// What make_code_object refuses, and that a failure takes nothing from its caller.
#include <deque>

#include "tests/code_objects/support.h"
#include "tests/support/failing_new.h"

namespace weir::test {
namespace {

using test_support::FailingNew;

auto refuses(const char* why) { return ThrowsMessage<Error>(HasSubstr(why)); }

class CodeObjectFailure : public CodeHeapTest {
 public:
  // A call that fails leaves its arguments as they were.
  Ref try_to_make() { return make_code_object(mutator, std::move(code), std::move(constants)); }
  void expect_nothing_taken() {
    EXPECT_EQ(code.start(), start);
    EXPECT_FALSE(is_loaded(start));
    heap.collect();
    EXPECT_EQ(number_in(mutator.load(constant)), 7U);
  }

  ConstantPool constants{heap};
  const Slot constant = constants.add(make_cell(7));
  Code code = reader_of(constant);
  const Address start = code.start();
};
INSTANTIATE_TEST_SUITE_P(, CodeObjectFailure, testing::ValuesIn(kHeapKinds), kind_name);

TEST_P(CodeObjectFailure, OfAnyMallocTakesNothing) {
  Root object(heap);
  std::uint64_t index = 0;
  for (; !object.ref(); ++index) {
    try {
      const FailingNew failing(index, FailingNew::Mode::kForGood);
      object.set(try_to_make());
    } catch (const std::bad_alloc&) {
      expect_nothing_taken();
    }
  }
  EXPECT_GT(index, 3U);
  heap.collect();
  EXPECT_EQ(number_in(run_reader(start)), 7U);
}

TEST_P(CodeObjectFailure, OfMallocInACollectionStillUnloads) {
  constants.add_weak(make_cell(8));
  ASSERT_TRUE(try_to_make());
  {
    const FailingNew failing(0, FailingNew::Mode::kForGood);
    heap.collect();
  }
  EXPECT_FALSE(is_loaded(start));
}

TEST_P(CodeObjectFailure, OfMallocDoesNotConcernAWeakStore) {
  std::vector<WeakConstant> caches(100);
  for (WeakConstant& cache : caches) cache = constants.add_weak();
  const Root key(heap, make_cell(8));
  {
    const FailingNew failing(0, FailingNew::Mode::kForGood);
    for (const WeakConstant cache : caches) mutator.store_weak(cache, key.ref());
  }
  heap.collect();
  for (const WeakConstant cache : caches) EXPECT_EQ(mutator.load_weak_constant(cache), key.value());
}

TEST_P(CodeObjectFailure, OfMallocInAPoolAddsNothing) {
  const Root key(heap, make_cell(8));
  ConstantPool fresh(heap);
  std::uint32_t failures = 0;
  for (std::uint64_t round = 0; round < 30; ++round) {
    try {
      const FailingNew failing(round % 3, FailingNew::Mode::kOnce);
      fresh.add(key.ref());
      fresh.add_weak(key.ref());
    } catch (const std::bad_alloc&) {
      ++failures;
    }
  }
  EXPECT_GE(failures, 10U);
  heap.collect();
  EXPECT_EQ(heap.verify(), std::nullopt);
}

// The last room is in the gaps round pinned objects, where a new object is old.
TEST_P(CodeObjectFailure, InAFullHeapGivesNullAndThenFitsInAnOldGap) {
  HeapOptions options = options_for(GetParam());
  options.max_bytes = 512 << 10;
  options.stress.always_move = false;
  CodeHeap world(options);
  ConstantPool pool(world.heap);
  const Slot slot = pool.add(Value());
  Code reader = world.reader_of(slot);
  const auto make = [&] {
    return make_code_object(world.mutator, std::move(reader), std::move(pool));
  };

  // Every thousandth object is pinned. They are as small as a code object, so no gap is left.
  const Type& link = world.heap.define_type("Link", {ref("next")});
  std::vector<Root> kept;
  std::deque<Pin> pins;
  while (const Ref object = world.mutator.allocate(link)) {
    if (kept.size() % 1000 == 0) pins.emplace_back(world.mutator, object);
    kept.emplace_back(world.heap, object);
  }
  EXPECT_FALSE(make());
  ASSERT_TRUE(reader.start());
  EXPECT_FALSE(world.is_loaded(reader.start()));

  kept.clear();
  while (world.heap.is_young(kept.emplace_back(world.heap, world.mutator.allocate(link)).ref()))
    continue;
  const Ref seven = world.make_cell(7);
  world.mutator.store(slot, seven, kRoot);
  const Root object(world.heap, make());
  ASSERT_TRUE(object.ref());
  EXPECT_FALSE(world.heap.is_young(object.ref()));
  world.heap.collect_young();
  EXPECT_EQ(world.number_in(world.run_reader(code_of(world.mutator, object.ref()).start())), 7U);
}

TEST_P(CodeObjectFailure, OfTheWrongHeapTakesNothing) {
  Heap other({.max_bytes = 1 << 20});
  EXPECT_THAT([&] { make_code_object(mutator, std::move(code), ConstantPool(other)); },
              refuses("another heap"));
  expect_nothing_taken();
  {
    Mutator stranger(other);
    EXPECT_THAT([&] { make_code_object(stranger, std::move(code)); }, refuses("another config"));
  }
  expect_nothing_taken();
}

TEST_P(CodeObjectFailure, NeedsCodeThatIsNeitherEmptyNorAttached) {
  EXPECT_THAT([&] { make_code_object(mutator, Code()); }, refuses("the code is empty"));
  code.attach(heap);
  EXPECT_THROW(try_to_make(), Error);
  heap.collect();
  EXPECT_EQ(number_in(run_reader(code.start())), 7U);
}

TEST_P(CodeObjectFailure, OnlyItsResultsHaveCode) {
  const Type& type = heap.type_of(try_to_make());
  EXPECT_THAT([&] { code_of(mutator, {}); }, refuses("null"));
  EXPECT_THAT([&] { code_of(mutator, make_cell(0)); }, refuses("whose type is Cell"));
  const Root blank(heap, mutator.allocate(type));
  heap.collect();
  EXPECT_THAT([&] { code_of(mutator, blank.ref()); }, refuses("no result of make_code_object"));
  EXPECT_THAT([&] { heap.define_type({.name = "Sub", .super = &type}); },
              refuses("cannot be its supertype"));
}

TEST_P(CodeObjectFailure, CannotBeCloned) {
  const Root object(heap, try_to_make());
  EXPECT_THAT([&] { mutator.clone(object.ref()); }, refuses("owns code"));
  Code cloner = function([](Emitter& gc, detail::Builder&) { gc.clone(kResult, kArgument[1]); });
  cloner.attach(heap);
  EXPECT_THAT([&] { mutator.call(cloner.start(), mutator.thread(), object.ref()); },
              refuses("owns code"));
}

TEST_P(CodeObjectFailure, TheVerifierFindsAnOverwrittenOwner) {
  const Ref object = try_to_make();
  const std::uint64_t field = std::exchange(object.at<std::uint64_t>(kHeaderBytes), 0);
  EXPECT_THAT(heap.verify().value_or(""), HasSubstr("whose field was overwritten"));
  object.at<std::uint64_t>(kHeaderBytes) = field;
}

}  // namespace
}  // namespace weir::test
