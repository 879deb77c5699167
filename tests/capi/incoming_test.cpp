// A function lists a reference that its caller passed on the stack.
#include "tests/capi/paster.h"

namespace capi_test {
namespace {

#if defined(__x86_64__)
const Bytes kStoreKeptAtSp = {0x48, 0x89, 0x1c, 0x24};
const Bytes kCallSpare = {0xff, 0xd1};
const Bytes kLoadResultAboveFrame = {0x48, 0x8b, 0x44, 0x24, 0x20};
#else
const Bytes kStoreKeptAtSp = {0xf3, 0x03, 0x00, 0xf9};
const Bytes kCallSpare = {0x40, 0x00, 0x3f, 0xd6};
const Bytes kLoadResultAboveFrame = {0xe0, 0x13, 0x40, 0xf9};
#endif

using IncomingArguments = WithSpace;
INSTANTIATE_TEST_SUITE_P(All, IncomingArguments, both_collectors());

TEST_P(IncomingArguments, AreUpdatedWhereTheCallerPutThem) {
  Paster callee(config);
  callee.call_runtime(collect_young);
  callee.put(kLoadResultAboveFrame);
  callee.leave();
  const weir_code callee_code = callee.finish();
  const weir_live incoming = {WEIR_LIVE_REF, {WEIR_INCOMING, 0}};
  callee.maps.at(0).live = &incoming;

  Paster caller(config);
  caller.put(kStoreKeptAtSp);
  caller.put(set(kSpare, bits_of(weir_loaded_code_start(load(callee_code)))));
  caller.put(kCallSpare);
  caller.maps.push_back({static_cast<std::uint32_t>(caller.bytes.size()), 0, nullptr});
  caller.leave();
  const weir_loaded_code* const code = load(caller.finish());

  weir_ref young = make_pair(42);
  weir_ref moved = run_for_ref(code, young);
  EXPECT_NE(moved, young);
  EXPECT_EQ(number_of(moved), 42U);
}

TEST_P(IncomingArguments, NeedAFrameAndAnAlignedOffset) {
  Paster f(config);
  f.call_runtime(collect_young);
  f.leave();
  const weir_code code = f.finish();
  weir_live incoming = {WEIR_LIVE_REF, {WEIR_INCOMING, 0}};
  f.maps.at(0).live = &incoming;
  weir_loaded_code* loaded = nullptr;
  for (const std::int32_t offset : {-8, 4, INT32_MAX - 7}) {
    incoming.location.stack_offset = offset;
    expect_invalid(weir_load_code(space, &code, constants, &loaded), "not a multiple of 8 below");
  }
  incoming.location.stack_offset = 0;
  f.range.frame = {};
  expect_invalid(weir_load_code(space, &code, constants, &loaded), "no range that has a frame");
}

}  // namespace
}  // namespace capi_test
