// What the C API refuses of stacks and frames. fibers.c and exits.c use them rightly.
#include <functional>
#include <string>
#include <thread>

#include "tests/capi/paster.h"

namespace capi_test {
namespace {

using Visit = std::function<bool(const weir_stack_frame*)>;

weir_call_result give_nine(void*, weir_thread*, const weir_stack_frame*, weir_call_result, bool) {
  return {9, 0};
}

class CStacks : public WithSpace {
 protected:
  weir_stack* make_stack(std::size_t size_bytes) {
    memory_.resize(size_bytes);
    const weir_stack_options options = {sizeof options, "worker",
                                        size_bytes != 0 ? memory_.data() : nullptr, size_bytes};
    weir_stack* stack = nullptr;
    EXPECT_EQ(weir_stack_new(thread, &options, &stack), WEIR_OK) << weir_last_error();
    return stack;
  }
  weir_status walk(Visit visit) {
    return weir_walk(
        thread, nullptr,
        [](void* context, const weir_stack_frame* frame) {
          return (*static_cast<Visit*>(context))(frame);
        },
        &visit);
  }
  // A function that lists `live`, runs `body` and gives the register that it keeps.
  const weir_loaded_code* load_caller_of(std::function<void()> body,
                                         weir_live live = {WEIR_LIVE_REF, {kKept}}) {
    body_ = std::move(body);
    Paster f(config);
    f.call_runtime([] { body_(); });
    f.leave_with(kKept);
    const weir_code code = f.finish();
    f.maps.at(0).live = &live;
    return load(code);
  }

 private:
  static inline std::function<void()> body_;
  std::vector<std::byte> memory_;
};
INSTANTIATE_TEST_SUITE_P(All, CStacks, both_collectors());

TEST_P(CStacks, RefuseBadOptionsAndSwitches) {
  weir_stack* stack = nullptr;
  weir_stack_options options = WEIR_STACK_OPTIONS_INIT;
  options.size_bytes = 4096;
  expect_invalid(weir_stack_new(thread, &options, &stack), "must be given together");
  expect_invalid(weir_stack_new(nullptr, nullptr, &stack), "thread is NULL");

  ASSERT_OK(weir_stack_new(thread, nullptr, &stack));
  const weir_entry entry = [](void*, weir_thread*, std::uint64_t) { return weir_exit{}; };
  weir_stack* const own = weir_own_stack(thread);
  expect_invalid(weir_stack_restart(thread, stack, entry, nullptr), "an entry needs");
  expect_invalid(weir_stack_restart(thread, own, nullptr, nullptr), "a thread's own");
  expect_invalid(weir_transfer(thread, stack, 0, nullptr), "has no entry");
  expect_invalid(weir_switch_to(thread, own), "is running");
  expect_invalid(weir_switch_to(thread, nullptr), "next is NULL");
  weir_forbid_collection(thread);
  expect_invalid(weir_switch_to(thread, stack), "switch stacks");
  ASSERT_OK(weir_allow_collection(thread));
  EXPECT_EQ(weir_current_stack(thread), own);
  weir_stack_free(stack);
  weir_stack_free(nullptr);
}

TEST_P(CStacks, GiveOnlyTheirOwnToAnObject) {
  weir_stack* const stack = make_stack(0);
  weir_stack* found = nullptr;
  weir_ref second = nullptr;
  expect_invalid(weir_make_stack_object(thread, stack, nullptr), "object is NULL");
  ASSERT_OK(weir_make_stack_object(thread, stack, roots.data()));
  expect_invalid(weir_make_stack_object(thread, stack, &second), "has an object already");
  expect_invalid(weir_make_stack_object(thread, weir_own_stack(thread), &second), "thread's own");
  expect_invalid(weir_stack_of(thread, make_pair(1), &found), "whose type is Pair");
  ASSERT_OK(weir_stack_of(thread, roots[0], &found));
  EXPECT_EQ(found, stack);
}

TEST_P(CStacks, AbortWhereThereIsNoStatus) {
  EXPECT_DEATH(weir_stack_free(weir_own_stack(thread)), "not the embedder's to destroy");
  weir_stack* const stack = make_stack(128 << 10);
  const weir_entry lost = [](void*, weir_thread*, std::uint64_t) { return weir_exit{}; };
  ASSERT_OK(weir_stack_restart(thread, stack, lost, nullptr));
  EXPECT_DEATH(weir_transfer(thread, stack, 0, nullptr), "its `next` is NULL");
  weir_stack_free(stack);
}

TEST_P(CStacks, StayOnTheirThreadIfAMapDoesNotListIt) {
  weir_stack* const own = weir_own_stack(thread);
  weir_stack* const stack = make_stack(128 << 10);
  const weir_loaded_code* code = load_caller_of([&] { weir_transfer(thread, own, 0, nullptr); });
  const weir_entry entry = [](void* context, weir_thread* first, std::uint64_t) {
    call(first, weir_loaded_code_start(*static_cast<const weir_loaded_code**>(context)), nullptr,
         nullptr);
    return weir_exit{weir_own_stack(first), 7};
  };
  ASSERT_OK(weir_stack_restart(thread, stack, entry, static_cast<void*>(&code)));
  ASSERT_OK(weir_transfer(thread, stack, 0, nullptr));

  weir_park(thread);
  std::thread([&] {
    weir_thread* other = nullptr;
    ASSERT_OK(weir_attach(heap, nullptr, &other));
    expect_invalid(weir_transfer(other, stack, 0, nullptr), "where it keeps the Thread");
    weir_detach(other);
  }).join();
  weir_unpark(thread);
  std::uint64_t word = 0;
  ASSERT_OK(weir_transfer(thread, stack, 0, &word));
  EXPECT_EQ(word, 7U);
  weir_stack_free(stack);
}

TEST_P(CStacks, RefuseAMarkThatIsNotSetOrNotOfTheRunningStack) {
  weir_unwind_mark mark = {};
  expect_invalid(weir_unwind(&mark), "was not set");
  weir_set_unwind_mark(thread, &mark);
  weir_stack* const stack = make_stack(128 << 10);
  const weir_entry entry = [](void* context, weir_thread* first, std::uint64_t) {
    expect_invalid(weir_unwind(static_cast<weir_unwind_mark*>(context)), "is suspended");
    return weir_exit{weir_own_stack(first), 0};
  };
  ASSERT_OK(weir_stack_restart(thread, stack, entry, &mark));
  ASSERT_OK(weir_transfer(thread, stack, 0, nullptr));
  EXPECT_EQ(weir_unwind(&mark), WEIR_OK);
  weir_stack_free(stack);
}

TEST_P(CStacks, RefuseWhatAFrameDoesNotHave) {
  const Visit misuse = [&](const weir_stack_frame* frame) {
    std::uint64_t word = 0;
    expect_invalid(weir_frame_get(frame, WEIR_LIVE_REF, 1, &word), "none with the index 1");
    expect_invalid(weir_frame_get(frame, WEIR_LIVE_DERIVED, 0, &word), "the kind 2 is not");
    expect_invalid(weir_frame_get(frame, WEIR_LIVE_REF, 0, nullptr), "word is NULL");
    expect_invalid(weir_frame_set(frame, WEIR_LIVE_DATA, 0, 0), "lists 0 words of data");
    expect_invalid(weir_frame_set(frame, WEIR_LIVE_THREAD, 0, 0), "the kind 4 is not");
    expect_invalid(weir_frame_read(frame, {WEIR_ON_STACK, 8}, &word), "no word at sp + 8");
    expect_invalid(weir_frame_read(frame, {WEIR_INCOMING, 0}, &word), "must be listed");
    expect_invalid(weir_frame_write(frame, {-3, 0}, 0), "no register -3");
    expect_invalid(weir_frame_write(frame, {40, 0}, 0), "has no word at");
    expect_invalid(weir_land(frame, 0), "has no landing pad");
    expect_invalid(weir_redirect(frame, nullptr, nullptr), "handler is NULL");
    EXPECT_EQ(weir_redirect(frame, give_nine, nullptr), WEIR_OK);
    expect_invalid(weir_redirect(frame, give_nine, nullptr), "redirected already");
    return true;
  };
  EXPECT_EQ(run(load_caller_of([&] { EXPECT_EQ(walk(misuse), WEIR_OK); })), 9U);
  expect_invalid(weir_land(nullptr, 0), "frame is NULL");
  expect_invalid(weir_walk(thread, nullptr, nullptr, nullptr), "visit is NULL");
  expect_invalid(weir_deoptimize(heap, &misuse, give_nine, nullptr, nullptr), "no code that is");
}

TEST_P(CStacks, StopAWalkWhenAskedAndChangeAValue) {
  int depth = 0;
  int visits = 0;
  const Visit replace = [&](const weir_stack_frame* frame) {
    std::uint64_t value = 0;
    EXPECT_EQ(weir_frame_get(frame, WEIR_LIVE_VALUE, 0, &value), WEIR_OK);
    const std::uint64_t more = number_of(weir_unbox(thread, value)) + 1;
    EXPECT_EQ(weir_frame_set(frame, WEIR_LIVE_VALUE, 0, box(make_pair(more))), WEIR_OK);
    return ++visits == 0;
  };
  const weir_loaded_code* code = nullptr;
  const auto recurse = [&] {
    if (depth++ == 0) {
      EXPECT_EQ(number_of(run_for_ref(code, make_pair(41))), 42U);
    } else {
      EXPECT_EQ(walk(replace), WEIR_OK);
      collect();
    }
  };
  code = load_caller_of(recurse, {WEIR_LIVE_VALUE, {kKept}});
  EXPECT_EQ(number_of(run_for_ref(code, make_pair(1))), 1U);
  EXPECT_EQ(visits, 1);
}

TEST_P(CStacks, RefuseABadLandingPad) {
  Paster f(config);
  f.call_runtime(collect);
  std::uint32_t pad = 0;
  f.leave();
  weir_code code = f.finish();
  code.landing_offsets = &pad;
  std::array<weir_live, 2> live;
  live.fill({WEIR_LIVE_LANDING_FLAG, {kKept}});
  f.maps.at(0).live = live.data();
  weir_loaded_code* loaded = nullptr;
  const auto expect_refused = [&](const char* cause) {
    expect_invalid(weir_load_code(space, &code, nullptr, &loaded), cause);
  };

  expect_refused("one and no landing offset");
  pad = static_cast<std::uint32_t>(code.size_bytes);
  expect_refused("not in a function with the same frame");
  pad = f.maps[0].return_offset;
  f.maps[0].live_count = 2;
  expect_refused("two landing flags");
  live[0] = {WEIR_LIVE_DATA, {kResult}};
  expect_refused("lists register 0");
  live[0] = {WEIR_LIVE_LANDING_FLAG + 1, {kKept}};
  expect_refused("unknown kind");

  // The struct of an earlier release ends before the offsets.
  code.struct_size = offsetof(weir_code, site_words);
  live[0] = {WEIR_LIVE_DATA, {kKept}};
  expect_refused("one and no landing offset");
}

TEST_P(CStacks, RefuseASwitchFromTheThreadRegister) {
  const weir_registers registers = {sizeof registers, kThread, kResult, {kThread, kKept}};
  weir_fragment* fragment = nullptr;
  expect_invalid(weir_fragment_switch_stack(config, &registers, &fragment), "the thread register");
  EXPECT_EQ(fragment, nullptr);
}

TEST_P(CStacks, RefuseASwitchInAnotherRuntime) {
  std::string json = weir_config_json(config);
  const std::size_t entry = json.find("0x", json.find(R"("allocate_instance")"));
  json.replace(entry, json.find('"', entry) - entry, "0x1000");
  weir_config* foreign = nullptr;
  ASSERT_OK(weir_config_parse(json.data(), json.size(), &foreign));

  const weir_registers registers = {sizeof registers, kThread, kResult, {kSpare, kKept}};
  weir_fragment* fragment = nullptr;
  expect_invalid(weir_fragment_switch_stack(foreign, &registers, &fragment), "of a Weir heap");
  weir_config_free(foreign);
}

}  // namespace
}  // namespace capi_test
