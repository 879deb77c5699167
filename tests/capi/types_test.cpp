// Types with callbacks, static slots and fixed addresses, and what can be asked of types and
// objects.
#include <gmock/gmock.h>

#include "tests/capi/fixture.h"

namespace {

class CTypes : public CApi {
 protected:
  void SetUp() override {
    open({.struct_size = sizeof(weir_heap_options), .flags = WEIR_HEAP_STRESS});
  }
  const weir_type* define(weir_type_spec spec) {
    spec.struct_size = sizeof spec;
    const weir_type* type = nullptr;
    EXPECT_EQ(weir_define_type(heap, &spec, &type), WEIR_OK) << weir_last_error();
    return type;
  }
};

// A count at offset 8, and then that many references.
std::uint64_t& count_of(weir_ref tuple) {
  return *static_cast<std::uint64_t*>(weir_field(tuple, 8).address);
}
weir_slot item_of(weir_ref tuple, std::uint64_t index) {
  return weir_field(tuple, static_cast<std::int32_t>(16 + 8 * index));
}

TEST_F(CTypes, CallbacksSizeAndTraceAnObject) {
  const weir_field_spec count = {"count", WEIR_FIELD_DATA, 8};
  std::uint64_t fixed_bytes = 16;
  const weir_type* tuple =
      define({.name = "Tuple",
              .fields = &count,
              .field_count = 1,
              .trace =
                  [](void*, weir_ref object, weir_visitor* visitor) {
                    for (std::uint64_t i = 0; i < count_of(object); i++)
                      weir_visit(visitor, item_of(object, i));
                  },
              .size_of =
                  [](void* context, weir_ref object) {
                    return *static_cast<std::uint64_t*>(context) + 8 * count_of(object);
                  },
              .context = &fixed_bytes});
  ASSERT_OK(weir_allocate_sized(thread, tuple, 16 + 8 * 5, &roots[0]));
  count_of(roots[0]) = 5;
  for (std::uint64_t i = 0; i < 5; i++) {
    const weir_value item = weir_box(thread, make_pair(i), 0);
    weir_store_owned(thread, roots[0], item_of(roots[0], i), item, 0);
  }
  ASSERT_OK(weir_collect(heap));
  EXPECT_EQ(weir_object_size(thread, roots[0]), 56U);
  for (std::uint64_t i = 0; i < 5; i++)
    EXPECT_EQ(number_of(weir_unbox(thread, weir_load(thread, item_of(roots[0], i)))), i);

  expect_invalid(weir_allocate_sized(thread, pair, 64, &roots[1]), "no size_of callback");
  EXPECT_EQ(weir_allocate_sized(thread, tuple, 1 << 30, &roots[1]), WEIR_EXHAUSTED);
}

TEST_F(CTypes, NonMovingObjectsStayWhereTheyAre) {
  const weir_type* array = nullptr;
  ASSERT_OK(weir_define_ref_array(heap, "Pairs", pair, &array));
  ASSERT_OK(
      weir_allocate(thread, define({.name = "Fixed", .flags = WEIR_TYPE_NON_MOVING}), &roots[0]));
  ASSERT_OK(weir_allocate_non_moving(thread, array, 3, &roots[1]));
  roots[2] = make_pair(0);
  const auto before = roots;
  ASSERT_OK(weir_collect(heap));
  EXPECT_THAT(roots, testing::ElementsAre(before[0], before[1], testing::Ne(before[2]), nullptr));
  EXPECT_EQ(weir_array_length(thread, roots[1]), 3U);

  const weir_type* shape = nullptr;
  ASSERT_OK(weir_define_interface(heap, "Shape", nullptr, 0, &shape));
  expect_invalid(weir_allocate_non_moving(thread, shape, 0, &roots[3]), "is an interface");
  expect_invalid(weir_allocate_sized(thread, shape, 16, &roots[3]), "is an interface");
  expect_invalid(weir_allocate_non_moving(thread, pair, 1, &roots[3]), "takes no length");
}

TEST_F(CTypes, StaticSlotsAreRoots) {
  const weir_type* type = define({.name = "Module", .static_slots = 2});
  weir_slot slot;
  ASSERT_OK(weir_static_slot(type, 1, &slot));
  weir_store(thread, slot, weir_box(thread, make_pair(7), 0), WEIR_ROOT);
  ASSERT_OK(weir_collect(heap));
  EXPECT_EQ(number_of(weir_unbox(thread, weir_load(thread, slot))), 7U);
  EXPECT_EQ(weir_static_slot(type, 2, &slot), WEIR_INVALID);
  EXPECT_EQ(slot.address, nullptr);
}

TEST_F(CTypes, ATypeDescribesItself) {
  const weir_type* shape = nullptr;
  ASSERT_OK(weir_define_interface(heap, "Shape", nullptr, 0, &shape));
  const weir_field_spec fields[] = {{"weak", WEIR_FIELD_WEAK_REF, 8},
                                    {"raw", WEIR_FIELD_RAW_REF, 8}};
  const weir_type* type = define({0, "Triple", fields, 2, pair, &shape, 1, 3});
  weir_type_info info = WEIR_TYPE_INFO_INIT;
  ASSERT_OK(weir_describe_type(type, &info));
  EXPECT_THAT(info, testing::FieldsAre(sizeof info, WEIR_INSTANCE, testing::Gt(0U), 40U, 40,
                                       testing::Gt(0), 3U, 4U, pair, nullptr, 0U, 0U, 0U, false));
  // The type check that a JIT would write.
  const auto* descriptor = static_cast<const char*>(weir_type_descriptor(type));
  EXPECT_EQ(*reinterpret_cast<const char* const*>(descriptor + info.super_check_offset),
            descriptor);

  const weir_field_spec all[] = {
      {"car", WEIR_FIELD_REF, 8}, {"number", WEIR_FIELD_DATA, 8}, fields[0], fields[1]};
  weir_field_spec field;
  std::int32_t offset = 0;
  for (std::size_t i = 0; i < 4; i++) {
    ASSERT_OK(weir_describe_field(type, i, &field, &offset));
    EXPECT_THAT(field, testing::FieldsAre(testing::StrEq(all[i].name), all[i].kind, 8U));
    EXPECT_EQ(offset, 8 + 8 * static_cast<int>(i));
  }
  expect_invalid(weir_describe_field(type, 4, &field, &offset), "has 4 fields");

  const weir_type* array = nullptr;
  ASSERT_OK(weir_define_ref_array(heap, "Anything", nullptr, &array));
  ASSERT_OK(weir_describe_type(array, &info));
  EXPECT_EQ(info.kind, WEIR_REF_ARRAY);
  EXPECT_EQ(info.element, weir_object_type(heap));

  ASSERT_OK(weir_allocate(thread, type, &roots[0]));
  EXPECT_TRUE(weir_is_instance(thread, roots[0], shape));
  EXPECT_FALSE(weir_is_instance(thread, make_pair(0), shape));
}

TEST_F(CTypes, FlagsMoveWithTheirObject) {
  roots[0] = make_pair(0);
  EXPECT_EQ(weir_object_flags(roots[0]), 0U);
  ASSERT_OK(weir_set_object_flags(roots[0], 2));
  weir_publish();
  ASSERT_OK(weir_collect(heap));
  expect_invalid(weir_set_object_flags(roots[0], 4), "two bits");
  expect_invalid(weir_set_object_flags(roots[0], 257), "two bits");
  EXPECT_EQ(weir_object_flags(roots[0]), 2U);
}

TEST_F(CTypes, ASpecOfTheFirstReleaseHasNoneOfTheLaterMembers) {
  weir_type_spec spec = {.struct_size = sizeof spec, .name = "Old", .flags = 2};
  const weir_type* type = nullptr;
  expect_invalid(weir_define_type(heap, &spec, &type), "unknown bit");
  spec.struct_size = offsetof(weir_type_spec, static_slots);
  ASSERT_OK(weir_define_type(heap, &spec, &type));
}

}  // namespace
