// Weak references, ephemerons, finalizers and weak tables.
#include <gmock/gmock.h>

#include <vector>

#include "tests/capi/fixture.h"

namespace {

using testing::ElementsAre;

class CWeak : public CApi, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    open({.struct_size = sizeof(weir_heap_options),
          .collector = GetParam(),
          .refs = "tagged",
          .flags = WEIR_HEAP_STRESS});
  }
  weir_value box(weir_ref object) const { return weir_box(thread, object, 0); }
  // The number of the pair that `get` gives, or 0 if it gives none.
  std::uint64_t number_from(const auto& get, weir_ref object) const {
    weir_value value = 0;
    EXPECT_EQ(get(thread, object, &value), WEIR_OK) << weir_last_error();
    return value != 0 ? number_of(weir_unbox(thread, value)) : 0;
  }
};

INSTANTIATE_TEST_SUITE_P(Collectors, CWeak, testing::Values("throughput", "low-pause"));

TEST_P(CWeak, AWeakReferenceJoinsItsQueueWithItsPayload) {
  auto& [referent, queue, weak, polled] = roots;
  referent = make_pair(1);
  ASSERT_OK(weir_make_queue(thread, &queue));
  const weir_value payload = box(make_pair(2));
  ASSERT_OK(weir_make_weak(thread, box(referent), queue, payload, &weak));
  EXPECT_EQ(weir_type_of(thread, weak), weir_weak_ref_type(heap));
  ASSERT_OK(weir_collect(heap));
  EXPECT_EQ(number_from(weir_weak_get, weak), 1U);
  ASSERT_OK(weir_poll_queue(thread, queue, &polled));
  EXPECT_EQ(polled, nullptr);

  referent = nullptr;
  ASSERT_OK(weir_collect(heap));
  ASSERT_OK(weir_poll_queue(thread, queue, &polled));
  EXPECT_EQ(polled, weak);
  EXPECT_EQ(number_from(weir_weak_get, weak), 0U);
  EXPECT_EQ(number_from(weir_weak_payload, weak), 2U);
}

TEST_P(CWeak, AResultMayTakeThePlaceOfAnArgument) {
  ASSERT_OK(weir_make_queue(thread, &roots[0]));
  roots[1] = make_pair(1);
  ASSERT_OK(weir_make_weak(thread, box(roots[1]), roots[0], 0, &roots[0]));
  EXPECT_EQ(number_from(weir_weak_get, roots[0]), 1U);
  ASSERT_OK(weir_weak_clear(thread, roots[0]));
  EXPECT_EQ(number_from(weir_weak_get, roots[0]), 0U);
}

TEST_P(CWeak, AnEphemeronsValueDoesNotKeepItsKey) {
  auto& [key, ephemeron, value, unused] = roots;
  key = make_pair(1);
  ASSERT_OK(weir_make_ephemeron(thread, box(key), 0, &ephemeron));
  EXPECT_EQ(weir_type_of(thread, ephemeron), weir_ephemeron_type(heap));
  value = make_pair(2);
  weir_store(thread, weir_field(value, car), box(key), 0);
  ASSERT_OK(weir_set_ephemeron_value(thread, ephemeron, box(std::exchange(value, nullptr))));
  ASSERT_OK(weir_collect(heap));
  EXPECT_EQ(number_from(weir_ephemeron_key, ephemeron), 1U);
  EXPECT_EQ(number_from(weir_ephemeron_value, ephemeron), 2U);

  key = nullptr;
  ASSERT_OK(weir_collect(heap));
  EXPECT_EQ(number_from(weir_ephemeron_key, ephemeron), 0U);
  EXPECT_EQ(number_from(weir_ephemeron_value, ephemeron), 0U);
}

TEST_P(CWeak, AFinalizerRunsOnceAndMayResurrect) {
  const auto resurrect = [](void* root, weir_thread*, weir_ref object) {
    *static_cast<weir_ref*>(root) = object;
  };
  ASSERT_OK(weir_add_finalizer(thread, make_pair(7), resurrect, static_cast<void*>(&roots[0])));
  for (const std::uint64_t expected : {1U, 0U}) {
    roots[0] = nullptr;
    ASSERT_OK(weir_collect(heap));
    std::uint64_t count = 9;
    ASSERT_OK(weir_run_finalizers(thread, &count));
    EXPECT_EQ(count, expected);
    EXPECT_EQ(roots[0] != nullptr ? number_of(roots[0]) : 0, 7 * expected);
  }
}

TEST_P(CWeak, AFinalizersExceptionIsAStatus) {
  const auto fail = [](void*, weir_thread*, weir_ref) { throw std::runtime_error("too late"); };
  ASSERT_OK(weir_add_finalizer(thread, make_pair(7), fail, nullptr));
  ASSERT_OK(weir_collect(heap));
  EXPECT_EQ(weir_run_finalizers(thread, nullptr), WEIR_EXCEPTION);
  EXPECT_STREQ(weir_last_error(), "too late");
}

TEST_P(CWeak, AWeakTableFollowsItsObjects) {
  struct Table {
    std::array<weir_ref, 2> objects{};
    bool was_young_only = false;
    bool has_young = false;
  } table;
  const auto sweep_table = [](void* context, const weir_sweep* sweep) {
    Table& swept = *static_cast<Table*>(context);
    swept.was_young_only = weir_sweep_is_young_only(sweep);
    for (weir_ref& object : swept.objects) {
      if (object != nullptr) object = weir_sweep_survivor(sweep, object);
      if (object != nullptr) swept.has_young = weir_sweep_is_young(sweep, object);
    }
  };
  weir_registration* registered = nullptr;
  ASSERT_OK(weir_add_weak_table(heap, sweep_table, &table, &registered));
  roots[1] = make_pair(2);
  table.objects = {roots[0] = make_pair(1), std::exchange(roots[1], nullptr)};
  ASSERT_OK(weir_collect_young(heap));
  EXPECT_EQ(table.objects[0], roots[0]);
  EXPECT_EQ(table.has_young, weir_is_young(thread, roots[0]));
  ASSERT_OK(weir_collect(heap));
  EXPECT_THAT(table.objects, ElementsAre(roots[0], nullptr));
  EXPECT_FALSE(table.was_young_only || table.has_young);
  weir_registration_free(registered);
}

TEST_P(CWeak, BadArgumentsAreRefused) {
  roots[0] = make_pair(1);
  weir_value value = 1;
  weir_registration* registered = nullptr;
  const weir_value stray = box(reinterpret_cast<weir_ref>(&value));
  expect_invalid(weir_weak_get(thread, roots[0], &value), "the object's type is Pair");
  EXPECT_EQ(value, 0U);
  expect_invalid(weir_ephemeron_key(thread, nullptr, &value), "null");
  expect_invalid(weir_poll_queue(thread, roots[0], &roots[1]), "the object's type is Pair");
  expect_invalid(weir_make_weak(thread, 0, roots[0], 0, &roots[1]), "the object's type is Pair");
  expect_invalid(weir_make_weak(thread, stray, nullptr, 0, &roots[1]), "not in this heap");
  expect_invalid(weir_make_ephemeron(thread, 0, stray, &roots[1]), "not in this heap");
  expect_invalid(weir_add_finalizer(thread, roots[0], nullptr, nullptr), "finalizer is NULL");
  expect_invalid(weir_add_weak_table(heap, nullptr, nullptr, &registered), "sweep is NULL");
}

}  // namespace
