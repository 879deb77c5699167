// Ambiguous roots, finding objects, forbidding collection and the overhead limit.
#include <cstddef>

#include "tests/capi/fixture.h"

namespace {

const char* inside(weir_ref object, std::uint64_t offset) {
  return reinterpret_cast<const char*>(object) + offset;
}

weir_statistics statistics_of(const weir_heap* heap) {
  weir_statistics statistics = WEIR_STATISTICS_INIT;
  EXPECT_EQ(weir_heap_statistics(heap, &statistics), WEIR_OK);
  return statistics;
}

TEST_F(CApi, AnAmbiguousRangeHoldsAnObjectInPlaceUntilItIsFreed) {
  open({.struct_size = sizeof(weir_heap_options), .flags = WEIR_HEAP_STRESS});
  weir_ref object = make_pair(7);
  const void* word = inside(object, 9);
  weir_registration* range = nullptr;
  ASSERT_OK(weir_add_ambiguous_roots(heap, "word", static_cast<void*>(&word), sizeof word, &range));
  ASSERT_OK(weir_collect_young(heap));
  EXPECT_EQ(statistics_of(heap).ambiguous_objects, 1U);
  EXPECT_EQ(statistics_of(heap).ambiguous_bytes, weir_object_size(thread, object));
  ASSERT_OK(weir_collect(heap));

  weir_ref found = nullptr;
  ASSERT_OK(weir_find_object(heap, word, &found));
  ASSERT_EQ(found, object);
  EXPECT_EQ(number_of(found), 7U);

  weir_registration_free(range);
  ASSERT_OK(weir_collect(heap));
  ASSERT_OK(weir_find_object(heap, word, &found));
  EXPECT_EQ(found, nullptr);
  EXPECT_EQ(statistics_of(heap).ambiguous_objects, 0U);
}

TEST_F(CApi, AFoundObjectCanBeKept) {
  open({.struct_size = sizeof(weir_heap_options), .collector = "low-pause"});
  ASSERT_OK(weir_find_object(heap, inside(make_pair(7), 12), roots.data()));
  weir_keep_alive(thread, roots[0]);
  weir_keep_alive(thread, nullptr);
  ASSERT_OK(weir_collect(heap));
  EXPECT_EQ(number_of(roots[0]), 7U);
}

TEST_F(CApi, BadRangesAndQueriesAreRefused) {
  open();
  weir_registration* range = registration;
  expect_invalid(weir_add_ambiguous_roots(heap, "bad", nullptr, 8, &range), "null");
  EXPECT_EQ(range, nullptr);
  expect_invalid(weir_add_ambiguous_roots(heap, "bad", &car, UINT64_MAX, &range), "wraps");
  expect_invalid(weir_add_ambiguous_roots(heap, "bad", make_pair(1), 8, &range), "inside the heap");
  expect_invalid(weir_add_ambiguous_roots(heap, nullptr, &car, 4, &range), "name is NULL");
  expect_invalid(weir_add_ambiguous_roots(nullptr, "bad", &car, 4, &range), "heap is NULL");
  expect_invalid(weir_add_ambiguous_roots(heap, "bad", &car, 4, nullptr), "registration is NULL");

  weir_ref found = make_pair(1);
  expect_invalid(weir_find_object(nullptr, found, &found), "heap is NULL");
  EXPECT_EQ(found, nullptr);
  expect_invalid(weir_find_object(heap, &car, nullptr), "object is NULL");
  ASSERT_OK(weir_find_object(heap, nullptr, &found));
}

TEST_F(CApi, TheStructsOfTheFirstReleaseAreNotReadOrWrittenPastTheirEnd) {
  open();
  weir_statistics statistics = {.struct_size = offsetof(weir_statistics, ambiguous_objects),
                                .ambiguous_objects = 5};
  ASSERT_OK(weir_heap_statistics(heap, &statistics));
  EXPECT_NE(statistics.capacity_bytes, 0U);
  EXPECT_EQ(statistics.ambiguous_objects, 5U);
}

TEST_F(CApi, WhileCollectionIsForbiddenNothingPauses) {
  open({.struct_size = sizeof(weir_heap_options), .flags = WEIR_HEAP_STRESS});
  expect_invalid(weir_allow_collection(thread), "not forbidden");
  weir_forbid_collection(thread);
  weir_forbid_collection(thread);
  ASSERT_OK(weir_allow_collection(thread));

  weir_ref first = make_pair(7);
  for (const auto pause : {weir_collect, weir_collect_young, weir_shrink, weir_verify}) {
    expect_invalid(pause(heap), "cannot pause the heap");
  }
  weir_ref other = nullptr;
  expect_invalid(weir_find_object(heap, first, &other), "cannot pause the heap");
  const std::string file = testing::TempDir() + "weir-never-written.rawheap";
  expect_invalid(weir_dump(thread, file.c_str(), "rawheap2"), "cannot pause the heap");
  weir_poll(thread);
  weir_status status = WEIR_OK;
  while (status == WEIR_OK) status = weir_allocate(thread, pair, &other);
  EXPECT_EQ(status, WEIR_EXHAUSTED);
  EXPECT_EQ(number_of(first), 7U);
  EXPECT_EQ(statistics_of(heap).young_collections + statistics_of(heap).full_collections, 0U);

  ASSERT_OK(weir_allow_collection(thread));
  ASSERT_OK(weir_allocate(thread, pair, &other));
}

TEST_F(CApi, ParkingWhileCollectionIsForbiddenAbortsAndDoesNotThrow) {
  open();
  weir_forbid_collection(thread);
  EXPECT_DEATH(weir_park(thread), "weir: fatal: weir_park: .* cannot park");
}

TEST_F(CApi, DetachingEndsTheBanOnCollection) {
  open();
  weir_forbid_collection(thread);
  weir_detach(thread);
  ASSERT_OK(weir_attach(heap, nullptr, &thread));
  ASSERT_OK(weir_collect(heap));
  expect_invalid(weir_allow_collection(thread), "not forbidden");
}

class Thrashing : public CApi {
 protected:
  // Keeps most of the heap, and then makes large arrays, each of which only a full collection
  // frees.
  weir_status churn(std::uint64_t overhead_limit) {
    open(
        {.struct_size = sizeof(weir_heap_options), .workers = 1, .overhead_limit = overhead_limit});
    const weir_type* bytes = nullptr;
    weir_status status = weir_define_data_array(heap, "Bytes", 1, &bytes);
    if (status == WEIR_OK) status = weir_allocate_array(thread, bytes, 7 << 20, roots.data());
    for (int i = 0; i < 40 && status == WEIR_OK; i++) {
      status = weir_allocate_array(thread, bytes, 200 << 10, &roots[1]);
      if (status == WEIR_OK) status = weir_collect_young(heap);
    }
    return status;
  }
};

TEST_F(Thrashing, GoesOnWithoutALimit) { EXPECT_EQ(churn(0), WEIR_OK); }
TEST_F(Thrashing, EndsAtTheOverheadLimit) { EXPECT_EQ(churn(2), WEIR_EXHAUSTED); }
TEST_F(Thrashing, GoesOnUnderALimitOfMoreThan32Bits) {
  EXPECT_EQ(churn((std::uint64_t{1} << 32) + 2), WEIR_OK);
}

}  // namespace
