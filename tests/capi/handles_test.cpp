// Handle scopes and shadow frames.
#include <csetjmp>
#include <vector>

#include "tests/capi/fixture.h"

namespace {

class CHandles : public CApi {
 protected:
  void SetUp() override {
    open({.struct_size = sizeof(weir_heap_options), .refs = "tagged", .flags = WEIR_HEAP_STRESS});
    weir_scope_open(thread, &outer);
  }
  void TearDown() override {
    weir_scope_close(&outer);
    CApi::TearDown();
  }
  weir_handle hold(weir_scope& scope, std::uint64_t value) {
    weir_handle handle;
    EXPECT_EQ(weir_hold(&scope, weir_box(thread, make_pair(value), 2), &handle), WEIR_OK);
    return handle;
  }
  std::uint64_t live_pairs() const {
    weir_statistics statistics = WEIR_STATISTICS_INIT;
    EXPECT_EQ(weir_collect(heap), WEIR_OK);
    EXPECT_EQ(weir_heap_statistics(heap, &statistics), WEIR_OK);
    return statistics.live_bytes / 24;
  }

  weir_scope outer{};
  weir_scope inner{};
};

TEST_F(CHandles, FollowTheirObjectsAndKeepTheirTags) {
  weir_scope_open(thread, &inner);
  std::vector<weir_handle> handles;
  handles.reserve(300);
  for (std::uint64_t i = 0; i < 300; i++) handles.push_back(hold(inner, i));
  weir_handle_set(handles[0], 42);
  EXPECT_EQ(live_pairs(), 299U);
  EXPECT_EQ(weir_handle_value(handles[0]), 42U);
  EXPECT_EQ(weir_handle_ref(handles[0]), nullptr);
  for (std::uint64_t i = 1; i < 300; i++) {
    EXPECT_EQ(number_of(weir_handle_ref(handles[i])), i);
    EXPECT_EQ(weir_handle_value(handles[i]) % 8, 3U);
  }
  weir_scope_close(&inner);
  EXPECT_EQ(live_pairs(), 0U);
}

TEST_F(CHandles, OneEscapesAndTheOthersGoStale) {
  weir_scope_open(thread, &inner);
  const weir_handle left = hold(inner, 1);
  weir_handle escaped = hold(inner, 2);
  ASSERT_OK(weir_escape(&inner, &escaped));
  weir_scope_close(&inner);
  hold(outer, 3);
  EXPECT_EQ(live_pairs(), 2U);
  EXPECT_EQ(number_of(weir_handle_ref(escaped)), 2U);
  EXPECT_DEATH(weir_handle_ref(left), "after its HandleScope had ended");
  expect_invalid(weir_escape(&outer, &escaped), "no HandleScope is around");
}

TEST_F(CHandles, MisuseIsNamed) {
  weir_handle handle;
  weir_scope copy = outer;
  expect_invalid(weir_hold(&copy, 0, &handle), "is not open, or has been moved");
  EXPECT_DEATH(weir_handle_value(handle), "the handle is empty");
  expect_invalid(weir_hold(&outer, 4097, &handle), "not in this heap");
  weir_scope_open(thread, &inner);
  weir_scope_close(&inner);
  EXPECT_DEATH(weir_scope_close(&inner), "weir_scope_close: the scope is not open");
}

TEST_F(CHandles, AShadowFrameMakesRootsOfAnArray) {
  std::array<weir_value, 2> values = {1, 1}, more{};
  weir_shadow_frame frame, newer;
  weir_shadow_push(thread, &frame, values.data(), values.size());
  EXPECT_EQ(values[1], 0U);
  values[1] = weir_box(thread, make_pair(5), 0);
  EXPECT_EQ(live_pairs(), 1U);
  EXPECT_EQ(number_of(weir_unbox(thread, values[1])), 5U);

  weir_shadow_push(thread, &newer, more.data(), more.size());
  EXPECT_DEATH(weir_shadow_pop(&frame), "ShadowFrame");
  weir_shadow_pop(&newer);
  weir_shadow_pop(&frame);
  EXPECT_EQ(live_pairs(), 0U);
  EXPECT_DEATH(weir_shadow_pop(&frame), "the shadow frame is not open");
}

TEST_F(CHandles, AnUnwindEndsThoseThatAJumpLeftOpen) {
  hold(outer, 1);
  weir_unwind_mark mark;
  weir_set_unwind_mark(thread, &mark);
  std::jmp_buf handler;
  weir_value value = 0;
  weir_shadow_frame frame;
  if (setjmp(handler) == 0) {
    weir_scope_open(thread, &inner);
    weir_shadow_push(thread, &frame, &value, 1);
    value = weir_handle_value(hold(inner, 2));
    std::longjmp(handler, 1);
  }
  ASSERT_OK(weir_unwind(&mark));
  EXPECT_EQ(live_pairs(), 1U);
}

}  // namespace
