// The recipes of weak constants, as stubs and as fragments. A plain word stands in for the cell.
#include <sys/mman.h>

#include <cstddef>
#include <cstring>

#include "tests/capi/fixture.h"

namespace {

weir_recipe recipe_on(const char* name, const weir_value* cell) {
  weir_recipe recipe = WEIR_RECIPE_INIT;
  recipe.name = name;
  recipe.weak_cell = cell;
  return recipe;
}

TEST_F(CApi, StubsReadAWeakConstant) {
  open({.struct_size = sizeof(weir_heap_options), .barrier = "g1"});
  const weir_value value = weir_box(thread, make_pair(1), 0);
  weir_value cell = value;
  const weir_recipe load_recipe = recipe_on("load-weak-constant", &cell);
  const weir_recipe test_recipe = recipe_on("is-cached", &cell);
  weir_stub* load_stub = nullptr;
  weir_stub* test_stub = nullptr;
  ASSERT_OK(weir_stub_new(heap, &load_recipe, &load_stub));
  ASSERT_OK(weir_stub_new(heap, &test_recipe, &test_stub));
  const auto load = reinterpret_cast<weir_value (*)(weir_thread*)>(weir_stub_function(load_stub));
  const auto is_cached =
      reinterpret_cast<std::uint64_t (*)(weir_thread*, weir_value)>(weir_stub_function(test_stub));

  EXPECT_EQ(load(thread), value);
  EXPECT_EQ(is_cached(thread, value), 1U);
  cell = 0;
  EXPECT_EQ(load(thread), 0U);
  EXPECT_EQ(is_cached(thread, value), 0U);
  EXPECT_EQ(is_cached(thread, 0), 0U);
  weir_stub_free(load_stub);
  weir_stub_free(test_stub);
}

TEST_F(CApi, AFragmentTestsAWeakConstant) {
  // With these registers, the fragment and a return make a C function of (unused, value, thread).
#if defined(__x86_64__)
  const weir_registers registers = {sizeof registers, 2, 0, {6}, 1U << 10};
  const std::uint8_t ret[] = {0xc3};
#else
  const weir_registers registers = {sizeof registers, 2, 0, {1}, 1U << 10};
  const std::uint8_t ret[] = {0xc0, 0x03, 0x5f, 0xd6};
#endif
  open();
  const weir_value value = weir_box(thread, make_pair(1), 0);
  weir_value cell = value;
  const weir_recipe recipe = recipe_on("is-cached", &cell);
  weir_fragment* fragment = nullptr;
  ASSERT_OK(weir_fragment_recipe(weir_heap_config(heap), &recipe, &registers, &fragment));

  constexpr std::size_t kSize = 4096;
  void* page = mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  auto* const bytes = static_cast<std::uint8_t*>(page);
  ASSERT_OK(weir_fragment_place(fragment, bytes, nullptr));
  std::memcpy(bytes + fragment->size_bytes[WEIR_HOT], ret, sizeof ret);
  weir_fragment_free(fragment);
  ASSERT_EQ(mprotect(page, kSize, PROT_READ | PROT_EXEC), 0);
  __builtin___clear_cache(static_cast<char*>(page), static_cast<char*>(page) + kSize);

  const auto is_cached = reinterpret_cast<std::uint64_t (*)(int, weir_value, weir_thread*)>(page);
  EXPECT_EQ(is_cached(0, value, thread), 1U);
  EXPECT_EQ(is_cached(0, value + 8, thread), 0U);
  cell = 0;
  EXPECT_EQ(is_cached(0, 0, thread), 0U);
  munmap(page, kSize);
}

TEST_F(CApi, ARecipeThatEndsBeforeItsWeakCellHasNone) {
  open();
  const weir_value cell = 0;
  weir_recipe recipe = recipe_on("is-cached", &cell);
  recipe.struct_size = offsetof(weir_recipe, weak_cell);
  weir_stub* stub = nullptr;
  expect_invalid(weir_stub_new(heap, &recipe, &stub), "cell is null");
}

}  // namespace
