// Loads pasted code into a code space, and runs it through the space's thunks.
#include <execinfo.h>
#include <malloc.h>
#include <sys/mman.h>

#include <cstring>
#include <stdexcept>

#include "tests/capi/paster.h"
#include "tests/support/failing_new.h"

namespace capi_test {
namespace {

class Spaces : public WithSpace {
 protected:
  // kept.car = new Pair; callee(); return kept;
  void paste_usual(Paster& f, weir_function callee = collect_young) {
    f.recipe({.name = "alloc", .type = pair}, kSpare);
    f.recipe({.name = "store", .offset = car}, 0, kKept, kSpare);
    f.call_runtime(callee);
    f.leave_with(kKept);
  }

  void expect_refused(const weir_code& code, const std::string& cause) {
    const std::uint64_t before = used_bytes();
    weir_loaded_code* loaded = nullptr;
    expect_invalid(weir_load_code(space, &code, constants, &loaded), cause);
    EXPECT_EQ(loaded, nullptr);
    weir_ref object = nullptr;
    expect_invalid(weir_load_code_object(thread, space, &code, constants, &object), cause);
    EXPECT_EQ(object, nullptr);
    EXPECT_EQ(used_bytes(), before);
  }
};

TEST_P(Spaces, CodeCollectsThroughSharedThunks) {
  Paster own(weir_heap_config(heap));
  paste_usual(own);
  Paster shared(config);
  paste_usual(shared);
  const weir_code codes[] = {own.finish(), shared.finish()};
  EXPECT_LT(2 * codes[1].size_bytes, codes[0].size_bytes);

  for (const weir_code& code : codes) {
    const weir_loaded_code* loaded = load(code);
    EXPECT_EQ(bits_of(weir_loaded_code_start(loaded)) % 16, 0U);
    weir_ref young = make_pair(42);
    weir_ref kept = run_for_ref(loaded, young);
    EXPECT_NE(kept, young);
    for (int round = 0; round < 10; round++) {
      kept = run_for_ref(loaded, kept);
      ASSERT_EQ(number_of(kept), 42U);
      ASSERT_EQ(weir_type_of(thread, car_of(kept)), pair);
    }
  }
}

TEST_P(Spaces, AnAllocationCollectsFromItsColdPart) {
  Paster f(config);
  f.recipe({.name = "alloc", .type = pair}, kSpare);
  f.leave_with(kKept);
  const weir_loaded_code* loaded = load(f.finish());
  weir_ref young = make_pair(42);
  weir_ref kept = young;
  for (int i = 0; i < 1'000'000 && kept == young; i++) kept = run_for_ref(loaded, kept);
  EXPECT_NE(kept, young);
  EXPECT_EQ(number_of(kept), 42U);
}

std::vector<void*> trace;
void trace_and_throw() {
  trace.resize(64);
  trace.resize(static_cast<std::size_t>(backtrace(trace.data(), 64)));
  throw std::logic_error("thrown through");
}

TEST_P(Spaces, ExceptionsAndBacktracesCrossTheCode) {
  Paster inner(config);
  paste_usual(inner, trace_and_throw);
  const void* const inner_start = weir_loaded_code_start(load(inner.finish()));
  Paster outer(config);
  outer.add(weir_fragment_call_site, inner_start);
  outer.leave();
  const void* const outer_start = weir_loaded_code_start(load(outer.finish()));

  std::uint64_t result = 0;
  EXPECT_EQ(call(thread, outer_start, make_pair(1), &result), WEIR_EXCEPTION);
  EXPECT_STREQ(weir_last_error(), "thrown through");
  const auto frames_in = [](const void* start, const Paster& f) {
    return std::ranges::count_if(
        trace, [&](void* pc) { return bits_of(pc) - bits_of(start) < f.bytes.size(); });
  };
  EXPECT_EQ(frames_in(inner_start, inner), 1);
  EXPECT_EQ(frames_in(outer_start, outer), 1);
  collect();
}

TEST_P(Spaces, AnExceptionCrossesAColdPart) {
  TearDown();
  const auto give_up = [](void*, weir_thread*, std::uint64_t) -> bool {
    throw std::logic_error("gave up");
  };
  open({.struct_size = sizeof(weir_heap_options),
        .collector = GetParam(),
        .on_exhaustion = give_up});
  ASSERT_OK(weir_code_space_new(heap, 0, &space));
  ASSERT_OK(weir_constants_new(heap, &constants));
  const weir_type* bytes = nullptr;
  ASSERT_OK(weir_define_data_array(heap, "Bytes", 1, &bytes));

  Paster f(weir_code_space_config(space));
  f.recipe({.name = "poll"}, 0);
  f.put(set(kSpare, 7 << 20));
  f.recipe({.name = "alloc-array", .type = bytes}, kResult, kSpare);
  f.leave();
  const weir_loaded_code* loaded = load(f.finish());
  ASSERT_OK(weir_allocate_array(thread, bytes, 3 << 20, &roots[0]));
  std::uint64_t result = 0;
  EXPECT_EQ(call(thread, weir_loaded_code_start(loaded), nullptr, &result), WEIR_EXCEPTION);
  EXPECT_STREQ(weir_last_error(), "gave up");
  ASSERT_OK(weir_collect(heap));
}

TEST_P(Spaces, AFullSpaceSaysSoAndReusesWhatIsFreed) {
  weir_code_space* small = nullptr;
  ASSERT_OK(weir_code_space_new(heap, 64 << 10, &small));
  Paster f(weir_code_space_config(small));
  paste_usual(f);
  const weir_code code = f.finish();
  const std::uint64_t thunk_bytes = weir_code_space_used_bytes(small);
  EXPECT_GT(thunk_bytes, 0U);

  std::vector<weir_loaded_code*> all;
  weir_loaded_code* loaded = nullptr;
  while (weir_load_code(small, &code, nullptr, &loaded) == WEIR_OK) all.push_back(loaded);
  ASSERT_GT(all.size(), 100U);
  weir_slot slot{};
  ASSERT_OK(weir_constants_add(constants, box(make_pair(7)), &slot));
  EXPECT_EQ(weir_load_code(small, &code, constants, &loaded), WEIR_EXHAUSTED);
  EXPECT_NE(std::strstr(weir_last_error(), "the code space has no room"), nullptr);
  EXPECT_EQ(weir_load_code_object(thread, small, &code, constants, &roots[0]), WEIR_EXHAUSTED);
  collect();
  EXPECT_EQ(number_of(weir_unbox(thread, weir_load(thread, slot))), 7U);

  weir_loaded_code_free(all[50]);
  ASSERT_OK(weir_load_code(small, &code, nullptr, &all[50]));
  for (std::size_t i = 1; i < all.size(); i++) weir_loaded_code_free(all[i]);
  // The code and 8 bytes of padding, rounded up to 64.
  EXPECT_EQ(weir_code_space_used_bytes(small), thunk_bytes + (code.size_bytes + 8 + 63) / 64 * 64);

  weir_code_space_free(small);
  EXPECT_EQ(number_of(run_for_ref(all[0], make_pair(3))), 3U);
  weir_loaded_code_free(all[0]);
}

TEST_P(Spaces, ASmallFunctionTakesUnderAKibibyte) {
  constexpr std::size_t kCount = 4000;
  Paster f(config);
  f.recipe({.name = "alloc", .type = pair}, kSpare);
  f.call_runtime(collect);
  f.leave_with(kKept);
  std::size_t cold_bytes = 0;
  for (const weir_placement& at : f.placements) cold_bytes += at.fragment->size_bytes[WEIR_COLD];
  while (f.bytes.size() + cold_bytes < 200) f.put(kNoOp);
  const weir_code code = f.finish();

  const auto memory_bytes = [&] {
    return mallinfo2().uordblks + mallinfo2().hblkhd + used_bytes();
  };
  const std::size_t before = memory_bytes();
  for (std::size_t i = 0; i < kCount; i++) load(code);
  const std::size_t each_bytes = (memory_bytes() - before) / kCount;
  RecordProperty("code_bytes", std::to_string(code.size_bytes));
  RecordProperty("memory_bytes", std::to_string(each_bytes));
  EXPECT_LT(each_bytes, 1024U);
}

TEST_P(Spaces, RefuseCodeThatTheyCannotComplete) {
  Paster f(config);
  paste_usual(f);
  const weir_code good = f.finish();
  const auto changed = [&](const auto& change) {
    weir_code code = good;
    change(code);
    return code;
  };
  expect_refused(changed([](weir_code& code) { code.placement_count = 0; }), "missing from");
  expect_refused(changed([](weir_code& code) { code.placement_count -= 2; }), "missing from");
  expect_refused(changed([](weir_code& code) { code.fingerprint++; }), "another config");
  expect_refused(changed([](weir_code& code) { code.start = nullptr; }), "code->start is NULL");
  expect_refused(changed([](weir_code& code) { code.size_bytes = 0; }), "no code");
  expect_refused(changed([](weir_code& code) { code.size_bytes -= 4; }), "outside the code");
  expect_refused(changed([](weir_code& code) { code.range_count = 0; }), "within one range");
  const Bytes zeros(good.size_bytes);
  expect_refused(changed([&](weir_code& code) { code.start = zeros.data(); }), "is not there");

  weir_registration* registered = nullptr;
  expect_invalid(weir_register_code(heap, &good, &registered), "use weir_load_code");
  weir_code_space* other = nullptr;
  expect_invalid(weir_code_space_new(heap, std::uint64_t{1} << 40, &other), "max_bytes");
  ASSERT_OK(weir_code_space_new(heap, 1, &other));
  weir_loaded_code* loaded = nullptr;
  expect_invalid(weir_load_code(other, &good, nullptr, &loaded), "another code space");
  weir_code_space_free(other);
  EXPECT_EQ(number_of(run_for_ref(load(good), make_pair(5))), 5U);
}

TEST_P(Spaces, CodeThatSkipsTheLoaderTraps) {
  const auto run_in_place = [&](Paster& f) {
    f.leave();
    const std::size_t size = f.finish().size_bytes;
    auto* page = static_cast<char*>(
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    std::memcpy(page, f.bytes.data(), size);
    mprotect(page, size, PROT_READ | PROT_EXEC);
    __builtin___clear_cache(page, page + size);
    std::uint64_t result = 0;
    call(thread, page, nullptr, &result);
  };
  Paster thunk(config), call_site(config), immediate(config);
  thunk.call_runtime(collect);
  call_site.add(weir_fragment_call_site, function_giving(1));
  immediate.add(weir_fragment_immediate_site, kResult, 1U);
  for (Paster* f : {&thunk, &call_site, &immediate})
    EXPECT_EXIT(run_in_place(*f), testing::KilledBySignal(SIGILL), "");
}

TEST_P(Spaces, ALoadThatRunsOutOfMemoryLosesNothing) {
  using weir::test_support::FailingNew;
  for (const bool is_object : {false, true}) {
    weir_slot slot{};
    ASSERT_OK(weir_constants_add(constants, box(make_pair(7)), &slot));
    Paster f(config);
    f.add(weir_fragment_immediate_site, kSpare, 1U);
    f.call_runtime(collect);
    f.load_constant(kResult, slot);
    f.leave();
    const weir_code code = f.finish();
    const std::uint64_t before = used_bytes();

    weir_loaded_code* loaded = nullptr;
    const auto try_load = [&](std::uint64_t index) {
      const FailingNew failing(index, FailingNew::Mode::kOnce);
      return is_object ? weir_load_code_object(thread, space, &code, constants, &roots[0])
                       : weir_load_code(space, &code, constants, &loaded);
    };
    std::uint64_t index = 0;
    for (weir_status status; (status = try_load(index)) != WEIR_OK; index++) {
      ASSERT_EQ(status, WEIR_SYSTEM) << weir_last_error();
      ASSERT_EQ(used_bytes(), before);
    }
    EXPECT_GT(index, 5U);
    if (is_object) {
      ASSERT_OK(weir_code_of(thread, roots[0], &loaded));
    }
    EXPECT_EQ(number_of(run_for_ref(loaded)), 7U);
    if (!is_object) weir_loaded_code_free(loaded);
  }
}

INSTANTIATE_TEST_SUITE_P(All, Spaces, both_collectors());

}  // namespace
}  // namespace capi_test
