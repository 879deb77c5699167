// Stores through handles, handles that leave their scope, and those that outlive it.
#include <gmock/gmock.h>

#include "tests/heap/world.h"

namespace weir::test {
namespace {

using testing::HasSubstr;

// Under `verify`, handles have stamps.
HeapOptions moving(bool verify) {
  return {.max_bytes = 4 * kMiB,
          .refs = RefEncoding::kTagged,
          .verify = verify,
          .stress = StressOptions::all()};
}

class Handles : public testing::TestWithParam<bool>, protected World {
 protected:
  Handles() : World(moving(GetParam())) {}

  Handle make_nested(std::uint64_t depth) {
    HandleScope inner(mutator);
    const Handle made = inner.hold(make(depth));
    if (depth > 1) mutator.store(made, left, make_nested(depth - 1));
    return inner.escape(made);
  }

  HandleScope scope{mutator};
};
INSTANTIATE_TEST_SUITE_P(, Handles, testing::Bool());

TEST_P(Handles, AreReadAfterTheOtherArgumentsHaveAllocated) {
  const Handle holder = scope.hold(make(1));
  const Handle array = scope.hold(mutator.allocate_array(table, 3));
  mutator.store(holder, left, make(2));
  mutator.store(holder, right, mutator.box(make(3)));
  mutator.store_element(array, 0, make(4));
  mutator.store_element(array, 1, mutator.box(make(5)));
  mutator.store_element(array, 2, holder);
  EXPECT_EQ(sum(array.ref()), triangle(5));

  Ref fresh;
  mutator.store(fresh = make(6), left, holder);
  EXPECT_EQ(sum(fresh), 6 + triangle(3));
}

TEST_P(Handles, KeepTheirTagWhenStoredButNotThroughARef) {
  const Type& pair = heap.define_type("Pair", {ref("tagged"), raw_ref("raw")});
  const Handle holder = scope.hold(mutator.allocate(pair));
  const Handle item = scope.hold(mutator.box(make(1), 4));
  mutator.store(holder, pair.field("tagged"), item);
  mutator.store(holder, pair.field("raw"), item);
  EXPECT_EQ(mutator.load(holder.ref(), pair.field("tagged")).bits() & 7, 5U);
  EXPECT_EQ(mutator.load_ref(holder.ref(), pair.field("raw")), item.ref());
  item.set(item.ref());
  EXPECT_EQ(item.value().bits() & 7, 1U);
}

TEST_P(Handles, StoreOnlyToElementsThatExist) {
  const Handle array = scope.hold(mutator.allocate_array(table, 3));
  EXPECT_THAT(error_of([&] { mutator.store_element(array, 3, array); }),
              HasSubstr("not below the length, 3"));
  for (const Handle other : {scope.hold(make(1)), scope.hold(Ref())})
    EXPECT_THAT(error_of([&] { mutator.store_element(other, 0, array); }),
                HasSubstr("no reference array"));
}

// There are enough to cross the ends of several chunks.
TEST_P(Handles, EscapeToTheScopeAround) {
  std::vector<Handle> lists;
  lists.reserve(600);
  for (std::uint64_t i = 0; i < 600; ++i)
    lists.push_back(i % 7 == 0 ? scope.hold(make(6)) : make_nested(3));
  heap.collect();
  for (const Handle list : lists) ASSERT_EQ(sum(list.ref()), 6U);
  EXPECT_EQ(count(node), 86 + 3 * 514U);
}

TEST_P(Handles, EscapeOnlyFromTheNewestOfSeveralScopes) {
  const Handle outermost = scope.hold(make(1));
  EXPECT_THAT(error_of([&] { scope.escape(outermost); }), HasSubstr("no HandleScope is around"));
  HandleScope middle(mutator);
  const HandleScope inner(mutator);
  EXPECT_THAT(error_of([&] { middle.escape(outermost); }), HasSubstr("inner HandleScope is open"));
  EXPECT_EQ(number(outermost.ref()), 1U);
}

TEST(Escape, DoesNotOverwriteAHandleOfTheScopeAround) {
  World w(moving(false));
  HandleScope outer(w.mutator);
  HandleScope inner(w.mutator);
  const Handle gained = outer.hold(w.make(1));
  EXPECT_THAT(error_of([&] { inner.escape(gained); }), HasSubstr("has gained a handle"));
}

TEST(StaleHandleDeathTest, AbortsOnceItsCellIsReusedOrItsObjectMayHaveMoved) {
  const auto misuse = [](bool reuses) {
    World w(checked());
    HandleScope scope(w.mutator);
    const Handle stale = [&] { return HandleScope(w.mutator).hold(w.make(1)); }();
    reuses ? void(scope.hold(w.make(2))) : w.heap.collect_young();
    stale.ref();
  };
  EXPECT_DEATH(misuse(true), "Handle was used after its HandleScope had ended");
  EXPECT_DEATH(misuse(false), "Handle was used after its HandleScope had ended");
}

}  // namespace
}  // namespace weir::test
