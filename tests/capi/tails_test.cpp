// Objects with a tail, and the recipes for tails, roots and constant indexes.
#include <gmock/gmock.h>

#include "tests/capi/fixture.h"

namespace {

class CTails : public CApi, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    open({.struct_size = sizeof(weir_heap_options), .refs = GetParam()});
    const weir_field_spec fields[] = {{"meta", WEIR_FIELD_REF}};
    const weir_field_spec entry[] = {
        {"hash", WEIR_FIELD_DATA, 8}, {"raw", WEIR_FIELD_RAW_REF}, {"value", WEIR_FIELD_REF}};
    const weir_type_spec spec = {.struct_size = sizeof spec,
                                 .name = "Table",
                                 .fields = fields,
                                 .field_count = 1,
                                 .tail = entry,
                                 .tail_count = 3};
    ASSERT_OK(weir_define_type(heap, &spec, &table));
    ASSERT_OK(weir_find_tail_field(table, "value", &values));
    ASSERT_OK(weir_find_tail_field(table, "hash", &hashes));
  }

  // Makes a stub, and calls it.
  template <class Result = std::uint64_t, class... Inputs>
  Result run(weir_recipe recipe, Inputs... inputs) {
    recipe.struct_size = sizeof recipe;
    weir_stub* made = nullptr;
    if (weir_stub_new(heap, &recipe, &made) != WEIR_OK) throw std::runtime_error(weir_last_error());
    const std::unique_ptr<weir_stub, void (*)(weir_stub*)> stub(made, weir_stub_free);
    return reinterpret_cast<Result (*)(weir_thread*, Inputs...)>(weir_stub_function(made))(
        thread, inputs...);
  }
  static weir_recipe on(const char* name, weir_tail_field field) {
    return {.name = name, .offset = field.offset, .stride_bytes = field.stride_bytes};
  }
  weir_value boxed_pair(std::uint64_t value) { return weir_box(thread, make_pair(value), 0); }
  std::uint64_t number_in(weir_value value) const { return number_of(weir_unbox(thread, value)); }

  const weir_type* table = nullptr;
  weir_tail_field values{}, hashes{};
};

INSTANTIATE_TEST_SUITE_P(Encodings, CTails, testing::Values("raw", "tagged32"));

TEST_P(CTails, AreAllocatedClonedAndShortened) {
  ASSERT_OK(weir_allocate_array(thread, table, 4, &roots[0]));
  for (std::uint64_t i = 0; i < 4; i++) {
    const weir_value value = boxed_pair(i);
    weir_store(thread, weir_tail_slot(roots[0], values, i), value, 0);
  }
  ASSERT_OK(weir_clone(thread, roots[0], &roots[1]));
  ASSERT_OK(weir_shorten(thread, roots[0], 2));
  ASSERT_OK(weir_collect(heap));
  EXPECT_EQ(weir_array_length(thread, roots[0]), 2U);
  EXPECT_EQ(number_in(weir_load(thread, weir_tail_slot(roots[0], values, 1))), 1U);
  EXPECT_EQ(number_in(weir_load(thread, weir_tail_slot(roots[1], values, 3))), 3U);

  expect_invalid(weir_shorten(thread, roots[0], 3), "above the present length");
  expect_invalid(weir_allocate(thread, table, &roots[2]), "use weir_allocate_array");
  expect_invalid(weir_allocate_array(thread, pair, 1, &roots[2]), "has no tail");
  EXPECT_EQ(weir_allocate_array(thread, table, UINT64_MAX, &roots[2]), WEIR_EXHAUSTED);
}

TEST_P(CTails, DescribeThemselves) {
  weir_type_info info = WEIR_TYPE_INFO_INIT;
  ASSERT_OK(weir_describe_type(table, &info));
  EXPECT_EQ(info.tail_field_count, 3U);
  EXPECT_EQ(info.tail_offset, 24U);
  EXPECT_EQ(info.tail_element_bytes, 24U);
  EXPECT_THAT(values, testing::FieldsAre(40, 24U, WEIR_SLOT_ENCODED));

  weir_field_spec field;
  std::int32_t offset = 0;
  ASSERT_OK(weir_describe_field(table, info.field_count + 1, &field, &offset));
  EXPECT_STREQ(field.name, "raw");
  weir_tail_field raw;
  ASSERT_OK(weir_find_tail_field(table, "raw", &raw));
  EXPECT_THAT(raw, testing::FieldsAre(offset, 24U, WEIR_SLOT_RAW));
  expect_invalid(weir_find_tail_field(table, "meta", &raw), "meta");
}

TEST_P(CTails, HaveRecipes) {
  roots[0] = run<weir_ref>({.name = "alloc-array", .type = table}, std::uint64_t{5});
  ASSERT_OK(weir_collect(heap));
  const std::uint64_t index = 3;
  const weir_value value = boxed_pair(7);
  run<void>(on("store-tail", values), roots[0], index, value);
  ASSERT_OK(weir_collect_young(heap));
  EXPECT_EQ(number_in(weir_load(thread, weir_tail_slot(roots[0], values, index))), 7U);
  EXPECT_EQ(number_in(run(on("load-tail", values), roots[0], index)), 7U);
  EXPECT_EQ(run({.name = "length"}, roots[0]), 5U);
  EXPECT_EQ(run<void*>(on("element-address", hashes), roots[0], index),
            weir_tail_slot(roots[0], hashes, index).address);
}

TEST_P(CTails, RootsAndConstantIndexesHaveRecipes) {
  weir_root* root = nullptr;
  ASSERT_OK(weir_root_new(heap, 0, &root));
  void* const cell = weir_root_cell(root);
  run<void>({.name = "store-root", .slot_kind = WEIR_SLOT_VALUE, .root = cell}, boxed_pair(8));
  const weir_type* array = nullptr;
  ASSERT_OK(weir_array_of(heap, pair, &array));
  ASSERT_OK(weir_allocate_array(thread, array, 4, &roots[0]));
  ASSERT_OK(weir_collect(heap));

  const weir_value value = run({.name = "load-root", .slot_kind = WEIR_SLOT_VALUE, .root = cell});
  run<void>({.name = "store-fixed-element", .offset = 16, .index = 2}, roots[0], value);
  EXPECT_EQ(number_in(weir_load(thread, weir_element(thread, roots[0], 2))), 8U);
  EXPECT_EQ(run({.name = "load-fixed-element", .offset = 16, .index = 2}, roots[0]), value);
  weir_root_free(root);
}

TEST_P(CTails, MissingConstantsAndBadEncodingsAreRefused) {
  weir_stub* stub = nullptr;
  for (const auto& [name, cause] :
       {std::pair("load-root", "root is NULL"), {"store-tail", "stride_bytes is 0"}}) {
    const weir_recipe recipe = {sizeof recipe, name};
    expect_invalid(weir_stub_new(heap, &recipe, &stub), cause);
  }
  weir_heap* other = nullptr;
  weir_heap_options options = {.struct_size = sizeof options, .refs = GetParam(), .tag_range = 1};
  expect_invalid(weir_heap_new(&options, &other), "tag_range needs");
  options = {.struct_size = sizeof options, .refs = GetParam(), .cleared_weak = 9};
  expect_invalid(weir_heap_new(&options, &other), "cleared_weak");
}

}  // namespace
