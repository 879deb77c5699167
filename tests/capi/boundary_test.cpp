// What must not cross the library's edge: another heap's types, exceptions and cancellation.
#include <gmock/gmock.h>
#include <pthread.h>

#include <functional>
#include <stdexcept>
#include <thread>

#include "tests/capi/fixture.h"

namespace {

// Each type here has a twin with the same id in the fixture's heap.
class TwoHeaps : public CApi {
 protected:
  struct Types {
    const weir_type *instance, *interface, *array;
  };

  static Types define_in(weir_heap* owner) {
    Types types{};
    const weir_type_spec spec = {sizeof spec, "Point"};
    EXPECT_EQ(weir_define_type(owner, &spec, &types.instance), WEIR_OK);
    EXPECT_EQ(weir_define_interface(owner, "Shape", nullptr, 0, &types.interface), WEIR_OK);
    EXPECT_EQ(weir_array_of(owner, types.instance, &types.array), WEIR_OK);
    return types;
  }

  void SetUp() override {
    open();
    const weir_heap_options options = {sizeof options, 8 << 20};
    ASSERT_OK(weir_heap_new(&options, &other));
    const weir_type_spec spec = {sizeof spec, "Pair"};
    ASSERT_OK(weir_define_type(other, &spec, &foreign.instance));
    own = define_in(heap);
    foreign = define_in(other);
  }
  void TearDown() override {
    EXPECT_EQ(weir_verify(heap), WEIR_OK) << weir_last_error();
    weir_heap_free(other);
    CApi::TearDown();
  }

  weir_heap* other = nullptr;
  Types own{}, foreign{};
};

TEST_F(TwoHeaps, NeitherPathOfAnAllocationTakesTheOthersType) {
  weir_thread* other_thread = nullptr;
  weir_ref foreign_object = nullptr;
  ASSERT_OK(weir_attach(other, nullptr, &other_thread));
  ASSERT_OK(weir_allocate(other_thread, foreign.instance, &foreign_object));

  // The thread has no buffer in the first round, and one with room in the second.
  for (int round = 0; round < 2; ++round) {
    expect_invalid(weir_allocate(thread, foreign.instance, &roots[0]), "another heap");
    expect_invalid(weir_allocate_array(thread, foreign.array, 2, &roots[0]), "another heap");
    expect_invalid(weir_clone(thread, foreign_object, &roots[0]), "another heap");
    EXPECT_EQ(roots[0], nullptr);
    ASSERT_OK(weir_allocate(thread, own.instance, &roots[1]));
  }
  EXPECT_EQ(weir_identity_hash(thread, foreign_object), 0U);
  expect_invalid(weir_pin(thread, foreign_object), "not in this heap");
  weir_detach(other_thread);
}

TEST_F(TwoHeaps, NoDefinitionTakesTheOthersType) {
  const weir_type* type = nullptr;
  const weir_type_spec derived = {sizeof derived, "Derived", nullptr, 0, foreign.instance};
  const weir_type_spec shaped = {sizeof shaped, "Shaped",           nullptr, 0,
                                 nullptr,       &foreign.interface, 1};
  expect_invalid(weir_define_type(heap, &derived, &type), "another heap");
  expect_invalid(weir_define_type(heap, &shaped, &type), "another heap");
  expect_invalid(weir_define_interface(heap, "I", &foreign.interface, 1, &type), "another heap");
  expect_invalid(weir_array_of(heap, foreign.instance, &type), "another heap");
  EXPECT_FALSE(weir_is_subtype(foreign.instance, own.instance));
}

TEST_F(TwoHeaps, NoRecipeTakesTheOthersType) {
  const std::string json = weir_config_json(weir_heap_config(heap));
  weir_config* parsed = nullptr;
  ASSERT_OK(weir_config_parse(json.data(), json.size(), &parsed));
  const weir_registers registers = {sizeof registers, 15, 0, {1, 2}, 0xf00};

  for (const std::string name : {"alloc", "instance-of", "alloc-array", "alloc-fixed-array"}) {
    for (const Types* types : {&own, &foreign}) {
      const weir_status expected = types == &own ? WEIR_OK : WEIR_INVALID;
      const weir_recipe recipe = {sizeof recipe, name.c_str(),
                                  name.ends_with("array") ? types->array : types->instance};
      weir_stub* stub = nullptr;
      EXPECT_EQ(weir_stub_new(heap, &recipe, &stub), expected) << name;
      weir_stub_free(stub);
      for (const weir_config* config :
           {weir_heap_config(heap), static_cast<const weir_config*>(parsed)}) {
        weir_fragment* fragment = nullptr;
        EXPECT_EQ(weir_fragment_recipe(config, &recipe, &registers, &fragment), expected) << name;
        weir_fragment_free(fragment);
      }
    }
    EXPECT_THAT(weir_last_error(), testing::HasSubstr("another heap"));
  }
  weir_config_free(parsed);
}

TEST_F(CApi, TheHashOfNoObjectIsZero) {
  open();
  EXPECT_EQ(weir_identity_hash(thread, nullptr), 0U);
  EXPECT_THAT(weir_last_error(), testing::HasSubstr("the object is null"));
  EXPECT_EQ(weir_identity_hash(nullptr, make_pair(1)), 0U);
  EXPECT_STREQ(weir_last_error(), "thread is NULL");
}

TEST_F(CApi, WhatTheExhaustionCallbackThrowsIsAStatus) {
  int calls = 0;
  const auto thrower = [](void* context, weir_thread*, std::uint64_t) -> bool {
    if (++*static_cast<int*>(context) == 1) throw std::runtime_error(std::string(5000, 'x'));
    throw 7;
  };
  open({.struct_size = sizeof(weir_heap_options), .on_exhaustion = thrower, .context = &calls});
  const weir_type* bytes = nullptr;
  ASSERT_OK(weir_define_data_array(heap, "Bytes", 1, &bytes));
  ASSERT_OK(weir_allocate_array(thread, bytes, 5 << 20, &roots[0]));
  EXPECT_EQ(weir_allocate_array(thread, bytes, 5 << 20, &roots[1]), WEIR_EXCEPTION);
  EXPECT_THAT(weir_last_error(), testing::StartsWith("xxx"));
  EXPECT_EQ(weir_clone(thread, roots[0], &roots[1]), WEIR_EXCEPTION);
  EXPECT_THAT(weir_last_error(), testing::HasSubstr("unknown type"));
  roots[0] = nullptr;
  ASSERT_OK(weir_allocate_array(thread, bytes, 5 << 20, &roots[1]));
}

// Runs `body` on a thread whose cancellation is pending, and says whether it was acted on.
class CancelledThread {
 public:
  explicit CancelledThread(std::function<void()> body) : body_(std::move(body)) {
    const auto run = [](void* self) -> void* {
      pthread_cancel(pthread_self());
      static_cast<CancelledThread*>(self)->body_();
      return nullptr;
    };
    EXPECT_EQ(pthread_create(&thread_, nullptr, run, this), 0);
  }
  bool join() const {
    void* result = nullptr;
    return pthread_join(thread_, &result) == 0 && result == PTHREAD_CANCELED;
  }

 private:
  std::function<void()> body_;
  pthread_t thread_{};
};

TEST_F(CApi, CancellationUnwindsThroughACall) {
  open();
  weir_park(thread);
  bool has_returned = false;
  const CancelledThread cancelled([&] {
    weir_thread* self = nullptr;
    weir_attach(heap, nullptr, &self);
    const std::unique_ptr<weir_thread, void (*)(weir_thread*)> detach(self, weir_detach);
    weir_call(self, reinterpret_cast<const void*>(pthread_testcancel), nullptr, 0, nullptr);
    has_returned = true;
  });
  EXPECT_TRUE(cancelled.join());
  EXPECT_FALSE(has_returned);
  weir_unpark(thread);
  ASSERT_OK(weir_collect(heap));
}

// Each thread's pauses make the other wait, in every function that can.
TEST_F(CApi, NoWaitActsOnCancellation) {
  constexpr int kRounds = 20;
  open({.struct_size = sizeof(weir_heap_options), .collector = "low-pause", .workers = 2});
  weir_park(thread);
  std::jthread collector([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::yield()) weir_collect_young(heap);
  });
  int rounds = 0;
  const CancelledThread cancelled([&] {
    for (; rounds < kRounds; ++rounds) {
      weir_thread* self = nullptr;
      weir_attach(heap, nullptr, &self);
      for (int i = 0; i < 5000; ++i) {
        weir_ref object = nullptr;
        weir_allocate(self, pair, &object);
        weir_clone(self, object, &object);
        weir_poll(self);
      }
      weir_park(self);
      weir_unpark(self);
      for (const auto pause : {weir_collect, weir_collect_young, weir_shrink, weir_verify})
        pause(heap);
      weir_dump(self, "/dev/null", "rawheap2");
      weir_detach(self);

      const weir_heap_options options = {.struct_size = sizeof options,
                                         .max_bytes = 1 << 20,
                                         .collector = "low-pause",
                                         .workers = 2};
      weir_heap* brief = nullptr;
      weir_heap_new(&options, &brief);
      weir_heap_free(brief);
    }
    pthread_testcancel();
  });
  EXPECT_TRUE(cancelled.join());
  EXPECT_EQ(rounds, kRounds);
  collector = {};
  weir_unpark(thread);
  ASSERT_OK(weir_verify(heap));
}

}  // namespace
