// The constants of pasted code, and code that belongs to an object.
#include "tests/capi/paster.h"

namespace capi_test {
namespace {

class CodeObjects : public WithSpace {
 protected:
  // Puts the object into roots[0], and gives its code.
  weir_loaded_code* load_object(const weir_code& code) {
    weir_loaded_code* loaded = nullptr;
    if (weir_load_code_object(thread, space, &code, constants, &roots[0]) != WEIR_OK ||
        weir_code_of(thread, roots[0], &loaded) != WEIR_OK) {
      throw std::runtime_error(weir_last_error());
    }
    return loaded;
  }
  weir_slot add(weir_ref object) {
    weir_slot slot{};
    EXPECT_EQ(weir_constants_add(constants, box(object), &slot), WEIR_OK);
    return slot;
  }
  const weir_value* add_weak(weir_ref object) {
    const weir_value* cell = nullptr;
    EXPECT_EQ(weir_constants_add_weak(constants, box(object), &cell), WEIR_OK);
    return cell;
  }
};

TEST_P(CodeObjects, ConstantsAreRootsUntilTheirCodeIsFreed) {
  weir_ref object = make_pair(7);
  const weir_slot slot = add(object);
  weir_constants* watcher = nullptr;
  const weir_value* cell = nullptr;
  ASSERT_OK(weir_constants_new(heap, &watcher));
  ASSERT_OK(weir_constants_add_weak(watcher, box(object), &cell));
  Paster f(config);
  f.call_runtime(collect);
  f.load_constant(kResult, slot);
  f.leave();
  const weir_code code = f.finish();
  weir_loaded_code* loaded = nullptr;
  ASSERT_OK(weir_load_code(space, &code, constants, &loaded));
  weir_constants_free(std::exchange(constants, nullptr));

  object = run_for_ref(loaded);
  EXPECT_EQ(number_of(object), 7U);
  EXPECT_EQ(weir_load_weak_constant(thread, cell), box(object));
  weir_loaded_code_free(loaded);
  collect();
  EXPECT_EQ(weir_load_weak_constant(thread, cell), 0U);
  weir_constants_free(watcher);
}

TEST_P(CodeObjects, OneThatRefersToItselfDies) {
  const weir_slot self = add(nullptr);
  Paster f(config);
  f.load_constant(kResult, self);
  f.leave();
  const weir_loaded_code* loaded = load_object(f.finish());
  weir_store_owned(thread, roots[0], self, box(roots[0]), 0);
  collect_young();
  collect();
  EXPECT_EQ(run_for_ref(loaded), roots[0]);
  EXPECT_GT(used_bytes(), 0U);

  roots[0] = nullptr;
  collect();
  EXPECT_EQ(used_bytes(), 0U);
}

TEST_P(CodeObjects, AnOldOneKeepsAYoungConstant) {
  const weir_slot slot = add(nullptr);
  Paster f(config);
  f.load_constant(kResult, slot);
  f.leave();
  const weir_loaded_code* loaded = load_object(f.finish());
  collect();
  weir_ref young = make_pair(8);
  weir_store_owned(thread, roots[0], slot, box(young), 0);
  collect_young();
  EXPECT_NE(run_for_ref(loaded), young);
  EXPECT_EQ(number_of(run_for_ref(loaded)), 8U);
}

TEST_P(CodeObjects, OneSurvivesWhileItRuns) {
  const weir_slot slot = add(make_pair(7));
  Paster f(config);
  f.call_runtime(collect_young);
  f.call_runtime(collect);
  f.load_constant(kResult, slot);
  f.leave();
  const std::uint64_t thunk_bytes = used_bytes();
  const weir_loaded_code* loaded = load_object(f.finish());
  roots[0] = nullptr;
  EXPECT_EQ(number_of(run_for_ref(loaded)), 7U);
  EXPECT_GT(used_bytes(), thunk_bytes);
  collect();
  EXPECT_EQ(used_bytes(), thunk_bytes);
}

TEST_P(CodeObjects, OneCanBePatchedAndOutliveItsSpace) {
  Paster f(config);
  const std::uint32_t site = f.add(weir_fragment_immediate_site, kResult, 1U);
  f.leave();
  load_object(f.finish());
  weir_code_space_free(std::exchange(space, nullptr));
  collect();
  weir_loaded_code* loaded = nullptr;
  ASSERT_OK(weir_code_of(thread, roots[0], &loaded));
  ASSERT_OK(weir_patch_immediate(loaded, site, 2));
  EXPECT_EQ(run(loaded), 2U);
}

TEST_P(CodeObjects, AWeakConstantBecomesAMissAndIsRefilled) {
  roots[1] = make_pair(1);
  const weir_value* const cell = add_weak(roots[1]);
  Paster f(config);
  f.recipe({.name = "is-cached", .weak_cell = cell}, kResult, kKept);
  f.leave();
  const weir_loaded_code* loaded = load_object(f.finish());
  collect();
  EXPECT_EQ(run(loaded, roots[1]), 1U);

  weir_ref dead = std::exchange(roots[1], nullptr);
  collect();
  EXPECT_EQ(run(loaded, dead), 0U);
  EXPECT_EQ(weir_load_weak_constant(thread, cell), 0U);

  roots[1] = make_pair(2);
  ASSERT_OK(weir_store_weak_constant(thread, cell, box(roots[1])));
  collect_young();
  EXPECT_EQ(run(loaded, roots[1]), 1U);
}

TEST_P(CodeObjects, AFullHeapLosesNothing) {
  const weir_slot slot = add(make_pair(7));
  Paster f(config);
  f.load_constant(kResult, slot);
  f.leave();
  const weir_code code = f.finish();
  const weir_type* bytes = nullptr;
  ASSERT_OK(weir_define_data_array(heap, "Bytes", 1, &bytes));
  weir_forbid_collection(thread);
  weir_ref object = nullptr;
  for (const std::uint64_t length : {4096U, 0U}) {
    while (weir_allocate_array(thread, bytes, length, &object) == WEIR_OK) continue;
  }
  EXPECT_EQ(weir_load_code_object(thread, space, &code, constants, &object), WEIR_EXHAUSTED);
  EXPECT_STREQ(weir_last_error(), "the heap is exhausted");
  EXPECT_EQ(used_bytes(), 0U);
  ASSERT_OK(weir_allow_collection(thread));
  collect();
  EXPECT_EQ(number_of(run_for_ref(load_object(code))), 7U);
}

TEST_P(CodeObjects, RefuseMisuse) {
  Paster f(config);
  f.leave();
  const weir_code code = f.finish();
  weir_loaded_code* loaded = nullptr;
  expect_invalid(weir_code_of(thread, make_pair(1), &loaded), "Pair");
  expect_invalid(weir_code_of(thread, nullptr, &loaded), "null");

  std::uint64_t outside = 0;
  weir_slot slot{};
  const weir_value* cell = nullptr;
  expect_invalid(weir_constants_add(constants, bits_of(&outside), &slot), "not in this heap");
  expect_invalid(weir_constants_add_weak(constants, bits_of(&outside), &cell), "not in this heap");
  expect_invalid(weir_store_weak_constant(thread, add_weak(nullptr), bits_of(&outside)),
                 "not in this heap");
  expect_invalid(weir_store_weak_constant(thread, nullptr, 0), "cell is NULL");

  const weir_heap_options options = {.struct_size = sizeof options, .max_bytes = 8 << 20};
  weir_heap* other = nullptr;
  weir_constants* foreign = nullptr;
  weir_code_space* far = nullptr;
  ASSERT_OK(weir_heap_new(&options, &other));
  ASSERT_OK(weir_constants_new(other, &foreign));
  ASSERT_OK(weir_code_space_new(other, 0, &far));
  expect_invalid(weir_load_code(space, &code, foreign, &loaded), "another heap");
  expect_invalid(weir_load_code_object(thread, space, &code, foreign, &roots[0]), "another heap");
  expect_invalid(weir_load_code_object(thread, far, &code, nullptr, &roots[0]), "another heap");
  weir_code_space_free(far);
  weir_constants_free(foreign);
  weir_heap_free(other);

  loaded = load_object(code);
  expect_invalid(weir_clone(thread, roots[0], &roots[1]), "clone");
  EXPECT_DEATH(weir_loaded_code_free(loaded), "belongs to an object");
}

INSTANTIATE_TEST_SUITE_P(All, CodeObjects, both_collectors());

}  // namespace
}  // namespace capi_test
