// Arrays and tails that are shortened in place, beside a marking too.
#include <gmock/gmock.h>

#include "tests/heap/world.h"

namespace weir::test {
namespace {

using testing::HasSubstr;

TEST(Shorten, RefusesWhatItCannotDo) {
  World w;
  const Root table = w.make_table(3);
  EXPECT_THAT(error_of([&] { w.mutator.shorten(table.ref(), 4); }),
              HasSubstr("above the present length, 3"));
  EXPECT_THAT(error_of([&] { w.mutator.shorten(w.make(1), 0); }), HasSubstr("has no tail"));
  EXPECT_THAT(error_of([&] { w.mutator.shorten({}, 0); }), HasSubstr("null"));
  w.mutator.shorten(table.ref(), 3);
  EXPECT_EQ(w.sum(table.ref()), triangle(3));
}

TEST(Shorten, MayComeInTheMiddleOfACloneOfItsObject) {
  std::function<bool()> make_room;
  HeapOptions options = checked();
  options.on_exhaustion = [&](const Exhaustion&) { return make_room(); };
  World w(options);
  const Root original = w.make_table(101);
  make_room = [] { return false; };
  Root ballast = w.make_list(~0ULL);
  make_room = [&] {
    w.mutator.shorten(original.ref(), 3);
    ballast.set(Ref());
    return true;
  };
  const Root copy(w.heap, w.mutator.clone(original.ref()));
  EXPECT_EQ(w.heap.verify(), std::nullopt);
  EXPECT_EQ(w.sum(copy.ref()), triangle(3));
}

class Shortening : public testing::TestWithParam<HeapOptions>, protected World {
 protected:
  Shortening() : World(GetParam()) {}
};
INSTANTIATE_TEST_SUITE_P(Each, Shortening, testing::ValuesIn(all_setups(stepped())),
                         [](const auto& setup) { return setup_name(setup.param); });

TEST_P(Shortening, DropsWhatLayBeyondTheNewEnd) {
  for (const bool is_old : {false, true}) {
    const Root array = make_table(20'000);
    if (is_old) heap.collect();
    for (const std::uint64_t length : {19'999U, 19'998U, 9'001U, 100U, 1U, 0U}) {
      mutator.shorten(array.ref(), length);
      ASSERT_EQ(heap.verify(), std::nullopt);
      heap.collect();
      EXPECT_EQ(sum(array.ref()), triangle(length));
      EXPECT_EQ(count(node), length);
    }
  }
}

TEST_P(Shortening, GivesALargeObjectsMemoryBack) {
  std::vector<Root> kept;
  for (int i = 0; i < 100; ++i) {
    const Ref buffer = mutator.allocate_array(bytes, 2 * kMiB);
    ASSERT_TRUE(buffer) << i;
    buffer.at<int>(kArrayDataOffset) = i;
    mutator.shorten(buffer, sizeof(int));
    kept.emplace_back(heap, buffer);
  }
  heap.collect();
  for (int i = 0; const Root& buffer : kept) EXPECT_EQ(buffer.ref().at<int>(kArrayDataOffset), i++);
}

TEST_P(Shortening, LeavesANonMovingOrPinnedObjectInPlace) {
  const Root fixed(heap, mutator.allocate_non_moving(bytes, kMiB));
  const Pin pinned(mutator, mutator.allocate_array(bytes, kMiB));
  const Ref before = fixed.ref();
  for (const Ref object : {before, pinned.ref()}) mutator.shorten(object, 8);
  heap.collect_young();
  heap.shrink();
  EXPECT_EQ(fixed.ref(), before);
  EXPECT_EQ(heap.find_object(pinned.ref().address()), pinned.ref());
}

class ShorteningWhileMarking : public Shortening {};
INSTANTIATE_TEST_SUITE_P(Each, ShorteningWhileMarking, testing::ValuesIn(low_pause_setups()),
                         [](const auto& setup) { return setup_name(setup.param); });

// The marker may have queued the array's slots, scanned some of them, or not have come to it.
TEST_P(ShorteningWhileMarking, LosesNothingAndReadsNoFiller) {
  const Type& records = heap.define_type({.name = "Records", .tail = {data("hash"), ref("item")}});
  for (const Type* type : {&table, &records}) {
    const TailField item =
        type == &records ? records.tail("item")
                         : TailField{{.offset = kArrayDataOffset}, mutator.codec().slot_bytes()};
    for (const std::uint64_t length : {400U, 900U, 6000U}) {
      for (const std::uint64_t steps : {0U, 1U, 2U, 20U, 300U}) {
        const Root object(heap, mutator.allocate_array(*type, length));
        for (std::uint64_t i = 0; i < length; ++i) mutator.store(object, item[i], make(i));
        heap.start_marking();
        heap.step_marking(steps);
        const Root last(heap, get(object.ref(), item[length - 1]));
        mutator.shorten(object.ref(), 301);
        heap.finish_marking();
        heap.collect_young();
        ASSERT_EQ(number(last.ref()), length - 1);
        ASSERT_EQ(number(get(object.ref(), item[300])), 300U);
      }
    }
  }
}

TEST(Shorten, GoesOnBesideTheMarkingThread) {
  HeapOptions options = stepped(16 * kMiB);
  options.manual_marking = false;
  World w(options);
  std::vector<Root> arrays;
  for (const std::uint64_t length : {900U, 900U, 30'000U, 30'000U})
    arrays.push_back(w.make_table(length));
  for (int cycle = 0; cycle < 10; ++cycle) {
    w.heap.start_marking();
    for (int round = 0; round < 80; ++round) {
      for (const Root& array : arrays)
        w.mutator.shorten(array.ref(), w.mutator.array_length(array.ref()) - 1);
      w.mutator.poll();
    }
    w.heap.finish_marking();
  }
  EXPECT_EQ(w.sum(arrays.front().ref()), triangle(100));
  EXPECT_EQ(w.sum(arrays.back().ref()), triangle(29'200));
}

}  // namespace
}  // namespace weir::test
