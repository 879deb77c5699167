// Patches the calls, tail calls and immediates of pasted code.
#include <atomic>
#include <thread>

#include "tests/capi/paster.h"

namespace capi_test {
namespace {

using Sites = WithSpace;

constexpr std::uint64_t kWide = 0x1122'3344'5566'7788;

// Out of a branch's reach of a space, as a rule, so a site goes there through its stub.
std::uint64_t native_nine() { return 9; }
const void* const kNative = reinterpret_cast<const void*>(&native_nine);

TEST_P(Sites, WorkAtEveryAlignmentOfTheColdPart) {
  const void* const one = function_giving(1);
  const void* const two = function_giving(2);
  for (std::size_t padding = 0; padding < 8; padding += kNoOp.size()) {
    const auto finish = [&](Paster& f) {
      for (std::size_t i = 0; i < padding; i += kNoOp.size()) f.put(kNoOp);
      return load(f.finish());
    };
    Paster caller(config), jumper(config), number(config);
    const std::uint32_t call_site = caller.add(weir_fragment_call_site, one);
    caller.leave();
    const std::uint32_t jump_site = jumper.add(weir_fragment_jump_site, kFunctionFrame, one);
    for (const auto& [code, site] :
         {std::pair(finish(caller), call_site), std::pair(finish(jumper), jump_site)}) {
      EXPECT_EQ(run(code), 1U);
      ASSERT_OK(weir_patch_target(code, site, kNative));
      EXPECT_EQ(run(code), 9U);
      ASSERT_OK(weir_patch_target(code, site, two));
      EXPECT_EQ(run(code), 2U);
    }

    const std::uint32_t site = number.add(weir_fragment_immediate_site, 10U, kWide);
    number.leave_with(10);
    weir_loaded_code* code = finish(number);
    EXPECT_EQ(run(code), kWide);
    for (const std::uint64_t value : {std::uint64_t{5}, ~kWide, ~std::uint64_t{0}}) {
      ASSERT_OK(weir_patch_immediate(code, site, value));
      EXPECT_EQ(run(code), value);
    }
  }
}

TEST_P(Sites, EachPlacementAndEachLoadIsItsOwn) {
  weir_fragment* fragment = nullptr;
  ASSERT_OK(weir_fragment_immediate_site(weir_heap_config(heap), kResult, kWide, &fragment));
  const auto same = [&](const weir_config*, weir_fragment** result) {
    *result = fragment;
    return WEIR_OK;
  };
  Paster f(config);
  const std::uint32_t dead = f.add(same);
  const std::uint32_t live = f.add(same);
  f.leave();
  const weir_code code = f.finish();
  std::ranges::reverse(f.placements);
  weir_loaded_code* first = load(code);
  weir_loaded_code* second = load(code);
  f.placements[1].fragment = nullptr;  // it is freed once

  ASSERT_OK(weir_patch_immediate(first, dead, 1));
  ASSERT_OK(weir_patch_immediate(second, live, 2));
  EXPECT_EQ(run(first), kWide);
  EXPECT_EQ(run(second), 2U);
}

TEST_P(Sites, ACallIsASafepoint) {
  Paster f(config);
  const std::uint32_t site = f.add(weir_fragment_call_site, kNative);
  f.leave_with(kKept);
  weir_loaded_code* code = load(f.finish());
  ASSERT_OK(weir_patch_target(code, site, function_giving(0, collect_young)));
  weir_ref young = make_pair(42);
  weir_ref kept = run_for_ref(code, young);
  EXPECT_NE(kept, young);
  EXPECT_EQ(number_of(kept), 42U);
}

TEST_P(Sites, ChangeWhileOtherThreadsRunThem) {
  Paster callee(config);
  callee.recipe({.name = "poll"}, 0);
  const std::uint32_t number_site = callee.add(weir_fragment_immediate_site, kResult, 1U);
  callee.leave();
  weir_loaded_code* const callee_code = load(callee.finish());
  const void* const callee_start = weir_loaded_code_start(callee_code);
  Paster caller(config);
  const std::uint32_t call_site = caller.add(weir_fragment_call_site, callee_start);
  caller.recipe({.name = "poll"}, kSpare);
  caller.leave();
  weir_loaded_code* const code = load(caller.finish());

  std::atomic<bool> is_done = false;
  std::atomic<std::uint64_t> last = 0;
  std::thread runner([&] {
    weir_thread* own = nullptr;
    ASSERT_OK(weir_attach(heap, "runner", &own));
    for (std::uint64_t result = 0; !is_done; last = result) {
      EXPECT_EQ(call(own, weir_loaded_code_start(code), nullptr, &result), WEIR_OK);
      EXPECT_TRUE(result == 1 || result == kWide || result == 9) << result;
    }
    weir_detach(own);
  });
  const auto wait_for = [&](std::uint64_t result) {
    for (; last != result; std::this_thread::yield()) weir_poll(thread);
  };
  for (int round = 0; round < 30; round++) {
    wait_for(1);
    EXPECT_EQ(weir_patch_immediate(callee_code, number_site, kWide), WEIR_OK);
    wait_for(kWide);
    collect_young();
    EXPECT_EQ(weir_patch_target(code, call_site, kNative), WEIR_OK);
    wait_for(9);
    EXPECT_EQ(weir_patch_immediate(callee_code, number_site, 1), WEIR_OK);
    EXPECT_EQ(weir_patch_target(code, call_site, callee_start), WEIR_OK);
  }
  is_done = true;
  weir_park(thread);
  runner.join();
  weir_unpark(thread);
}

TEST_P(Sites, RefuseMisuse) {
  weir_fragment* fragment = nullptr;
  expect_invalid(weir_fragment_call_site(config, nullptr, &fragment), "target is NULL");
  expect_invalid(weir_fragment_jump_site(config, {24}, kNative, &fragment), "multiple of 16");
  expect_invalid(weir_fragment_immediate_site(config, 31, 0, &fragment), "reserved");

  Paster f(config);
  const std::uint32_t site = f.add(weir_fragment_call_site, kNative);
  f.leave();
  weir_code code = f.finish();
  weir_loaded_code* loaded = load(code);
  expect_invalid(weir_patch_target(loaded, site, nullptr), "target is NULL");
  expect_invalid(weir_patch_target(loaded, site + 1, kNative), "no call or jump site");
  expect_invalid(weir_patch_immediate(loaded, site, 1), "no immediate site");
  expect_invalid(weir_patch_immediate(nullptr, site, 1), "loaded is NULL");
  EXPECT_EQ(run(loaded), 9U);

  weir_registration* registered = nullptr;
  expect_invalid(weir_register_code(heap, &code, &registered), "is a patch site");
  code.placement_count = 1;
  expect_invalid(weir_load_code(space, &code, nullptr, &loaded), "missing from");
}

#if defined(__aarch64__)
TEST_P(Sites, AnImmediateMustReachItsColdPart) {
  Paster f(config);
  f.add(weir_fragment_immediate_site, kResult, 1U);
  f.leave();
  f.put(Bytes(1 << 20));
  const weir_code code = f.finish();
  weir_loaded_code* loaded = nullptr;
  expect_invalid(weir_load_code(space, &code, nullptr, &loaded), "reach");
}
#endif

INSTANTIATE_TEST_SUITE_P(All, Sites, both_collectors());

}  // namespace
}  // namespace capi_test
