#include <cstddef>
#include <filesystem>
#include <stdexcept>

#include "tests/capi/fixture.h"

namespace {

class CApiEncodings : public CApi, public testing::WithParamInterface<const char*> {};

TEST_P(CApiEncodings, EveryWriteKeepsAYoungObjectAlive) {
  open({.struct_size = sizeof(weir_heap_options), .barrier = "g1", .refs = GetParam()});
  const weir_type* array_type = nullptr;
  ASSERT_OK(weir_array_of(heap, pair, &array_type));
  ASSERT_OK(weir_allocate_array(thread, array_type, 600, &roots[0]));
  ASSERT_OK(weir_collect(heap));
  const auto at = [&](std::uint64_t index) { return weir_element(thread, roots[0], index); };
  const auto boxed = [&](std::uint64_t value) { return weir_box(thread, make_pair(value), 0); };

  weir_value value = boxed(1);
  EXPECT_TRUE(weir_can_store(thread, roots[0], value));
  EXPECT_FALSE(weir_can_store(thread, roots[0], weir_box(thread, roots[0], 0)));
  weir_store(thread, at(0), value, WEIR_NON_NULL);
  value = boxed(2);
  weir_store_release(thread, at(130), value, 0);
  value = boxed(3);
  EXPECT_EQ(weir_compare_and_swap(thread, at(260), 0, value, 0), 0U);
  EXPECT_EQ(weir_exchange(thread, at(260), value, 0), value);
  value = boxed(4);
  weir_fill_slots(thread, at(390), 2, value, 0);
  ASSERT_OK(weir_copy_slots(thread, at(520), at(391), 1, 0));
  // Without tags, a raw slot and a value slot are encoded alike.
  weir_value words[2] = {0, value};
  const weir_status status = weir_copy_slots(thread, {&words[0], WEIR_SLOT_RAW},
                                             {&words[1], WEIR_SLOT_VALUE}, 1, WEIR_ROOT);
  const bool has_tags = weir_box(thread, roots[0], 0) != reinterpret_cast<weir_value>(roots[0]);
  EXPECT_EQ(status == WEIR_OK, !has_tags);
  EXPECT_EQ(words[0], has_tags ? 0 : value);
  ASSERT_OK(weir_collect_young(heap));

  for (const auto& [index, expected] :
       {std::pair{0U, 1U}, {130, 2}, {260, 3}, {391, 4}, {520, 4}}) {
    EXPECT_EQ(number_of(weir_unbox(thread, weir_load_acquire(thread, at(index)))), expected);
  }
  EXPECT_EQ(weir_array_length(thread, roots[0]), 600U);
  ASSERT_OK(weir_verify(heap));
}

INSTANTIATE_TEST_SUITE_P(All, CApiEncodings,
                         testing::Values("raw", "compressed", "tagged", "nanbox"));

TEST_F(CApi, ObjectsKeepTheirHashAndPinsHold) {
  open({.struct_size = sizeof(weir_heap_options), .flags = WEIR_HEAP_STRESS});
  roots[0] = make_pair(7);
  const std::uint32_t hash = weir_identity_hash(thread, roots[0]);
  ASSERT_OK(weir_clone(thread, roots[0], &roots[1]));
  EXPECT_EQ(weir_identity_hash(thread, roots[0]), hash);
  EXPECT_EQ(number_of(roots[1]), 7U);
  EXPECT_EQ(weir_type_of(thread, roots[1]), pair);
  EXPECT_EQ(weir_object_size(thread, roots[1]), 24U);

  weir_ref pinned = roots[1];
  ASSERT_OK(weir_pin(thread, pinned));
  ASSERT_OK(weir_collect(heap));
  EXPECT_EQ(roots[1], pinned);
  ASSERT_OK(weir_unpin(thread, pinned));
}

TEST_F(CApi, TypesHaveSupertypesAndInterfaces) {
  open();
  const weir_type* printable = nullptr;
  const weir_type* triple = nullptr;
  ASSERT_OK(weir_define_interface(heap, "Printable", nullptr, 0, &printable));
  const weir_type_spec spec = {sizeof spec, "Triple", nullptr, 0, pair, &printable, 1};
  ASSERT_OK(weir_define_type(heap, &spec, &triple));
  EXPECT_STREQ(weir_type_name(triple), "Triple");
  EXPECT_TRUE(weir_is_subtype(triple, pair));
  EXPECT_TRUE(weir_is_subtype(triple, printable));
  EXPECT_FALSE(weir_is_subtype(pair, printable));
  expect_invalid(weir_allocate(thread, printable, &roots[0]), "Printable");
  expect_invalid(weir_allocate_array(thread, pair, 1, &roots[0]), "no array");
}

TEST_F(CApi, ExhaustionAsksTheEmbedderAndIsRecoverable) {
  int calls = 0;
  open({.struct_size = sizeof(weir_heap_options),
        .on_exhaustion = [](void* context, weir_thread*,
                            std::uint64_t) { return ++*static_cast<int*>(context) < 0; },
        .context = &calls});
  const weir_type* bytes = nullptr;
  ASSERT_OK(weir_define_data_array(heap, "Bytes", 1, &bytes));
  ASSERT_OK(weir_allocate_array(thread, bytes, 5 << 20, &roots[0]));
  EXPECT_EQ(weir_allocate_array(thread, bytes, 5 << 20, &roots[1]), WEIR_EXHAUSTED);
  EXPECT_EQ(calls, 1);
  roots[0] = nullptr;
  ASSERT_OK(weir_allocate_array(thread, bytes, 5 << 20, &roots[1]));
}

TEST_F(CApi, ConfigGivesItsConstantsAndReadsBack) {
  open();
  const weir_config* config = weir_heap_config(heap);
  std::uint64_t value = 0;
  ASSERT_OK(weir_config_get(config, "card_shift", &value));
  EXPECT_EQ(value, 9U);
  ASSERT_OK(weir_config_get(config, "heap_base", &value));
  EXPECT_LT(reinterpret_cast<std::uintptr_t>(make_pair(0)) - value, 8U << 20);
  ASSERT_OK(weir_config_get(config, "entries.satb_queue_full.uses_floating_point", &value));
  EXPECT_EQ(value, 0U);
  ASSERT_OK(weir_config_get(config, "entries.clone.uses_floating_point", &value));
  EXPECT_EQ(value, 1U);
  expect_invalid(weir_config_get(config, "uses_floating_point", &value), "no key");
  expect_invalid(weir_config_get(config, "card_shfit", &value), "card_shfit");
  expect_invalid(weir_config_get(config, "barrier", &value), "not a number");

  const std::string json = weir_config_json(config);
  weir_config* copy = nullptr;
  ASSERT_OK(weir_config_parse(json.data(), json.size(), &copy));
  EXPECT_EQ(weir_config_fingerprint(copy), weir_config_fingerprint(config));
  weir_config_free(copy);
  EXPECT_EQ(weir_config_parse(json.data(), json.size() / 2, &copy), WEIR_INVALID);
  EXPECT_EQ(copy, nullptr);
}

TEST_F(CApi, NamesComeInAnyLetterCase) {
  open({.struct_size = sizeof(weir_heap_options),
        .collector = "Low-Pause",
        .barrier = "G1-LEAN",
        .refs = "NanBox"});
  const std::string json = weir_config_json(weir_heap_config(heap));
  EXPECT_NE(json.find(R"("barrier": "g1-lean")"), std::string::npos) << json;
  EXPECT_NE(json.find(R"("encoding": "nanbox")"), std::string::npos) << json;
}

TEST_F(CApi, DumpsOrSaysWhyNot) {
  open();
  roots[0] = make_pair(1);
  const std::string file = testing::TempDir() + "weir_capi_" + std::to_string(getpid());
  ASSERT_OK(weir_dump(thread, file.c_str(), "heapsnapshot"));
  EXPECT_GT(std::filesystem::file_size(file), 0U);
  EXPECT_EQ(weir_dump(thread, (file + "/below_a_file").c_str(), "rawheap2"), WEIR_SYSTEM);
  expect_invalid(weir_dump(thread, file.c_str(), "hprof"), "hprof");
  std::filesystem::remove(file);
}

TEST_F(CApi, NoExceptionEscapes) {
  open();
  void (*const thrower)() = [] { throw std::runtime_error("from below"); };
  EXPECT_EQ(weir_call(thread, reinterpret_cast<const void*>(thrower), nullptr, 0, nullptr),
            WEIR_EXCEPTION);
  EXPECT_STREQ(weir_last_error(), "from below");
  ASSERT_OK(weir_collect(heap));
}

TEST_F(CApi, BadArgumentsAreNamed) {
  weir_heap_options options = WEIR_HEAP_OPTIONS_INIT;
  options.barrier = "zgc";
  expect_invalid(weir_heap_new(&options, &heap), "zgc");
  options.struct_size = 0;
  expect_invalid(weir_heap_new(&options, &heap), "struct_size");
  expect_invalid(weir_heap_new(nullptr, nullptr), "heap is NULL");

  open();
  weir_thread* again = nullptr;
  EXPECT_EQ(weir_attach(heap, nullptr, &again), WEIR_INVALID);
  expect_invalid(weir_field_offset(pair, "cdr", &car), "cdr");
  weir_stub* stub = nullptr;
  weir_recipe recipe = {sizeof recipe, "alloc"};
  expect_invalid(weir_stub_new(heap, &recipe, &stub), "recipe->type");
  recipe.name = "stor";
  expect_invalid(weir_stub_new(heap, &recipe, &stub), "stor");
}

TEST_F(CApi, StructsOfOtherReleasesWork) {
  struct {
    weir_heap_options known;
    std::uint64_t later;
  } options = {{sizeof options}, 1};
  expect_invalid(weir_heap_new(&options.known, &heap), "lacks");

  // An earlier release's struct ends before `barrier`, so what follows it is not read.
  options.known.struct_size = offsetof(weir_heap_options, barrier);
  options.known.barrier = "not read";
  ASSERT_OK(weir_heap_new(&options.known, &heap));
  weir_statistics statistics = {offsetof(weir_statistics, used_bytes), 0, 77};
  ASSERT_OK(weir_heap_statistics(heap, &statistics));
  EXPECT_GT(statistics.capacity_bytes, 0U);
  EXPECT_EQ(statistics.used_bytes, 77U);
}

TEST_F(CApi, AnInterruptRunsAtTheNextPollAndSetsAThreadsWord) {
  open();
  std::int32_t offset = 0;
  ASSERT_OK(weir_thread_word_offset(7, &offset));
  auto* const word = reinterpret_cast<std::uint64_t*>(reinterpret_cast<char*>(thread) + offset);
  const auto callback = [](void* context, weir_thread* self) {
    *static_cast<std::uint64_t*>(context) = reinterpret_cast<std::uint64_t>(self);
  };
  ASSERT_OK(weir_interrupt(thread, callback, word));
  EXPECT_EQ(*word, 0U);
  weir_poll(thread);
  EXPECT_EQ(*word, reinterpret_cast<std::uint64_t>(thread));
  expect_invalid(weir_thread_word_offset(8, &offset), "none with the index 8");
  expect_invalid(weir_interrupt(thread, nullptr, nullptr), "callback is NULL");
}

}  // namespace
