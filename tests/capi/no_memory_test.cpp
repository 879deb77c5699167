// Fails each allocation of native memory in turn, in the calls that make one.
#include <gmock/gmock.h>

#include "tests/capi/fixture.h"
#include "tests/support/failing_new.h"

namespace {

using weir::test_support::FailingNew;

class NoMemory : public CApi, public testing::WithParamInterface<FailingNew::Mode> {
 protected:
  void SetUp() override { open(); }

  // Repeats `call` until memory suffices, and calls `check` after each failure.
  void until_done(const auto& call, const auto& check, weir_status last = WEIR_OK) {
    for (std::uint64_t index = 0;; ++index) {
      weir_status status = WEIR_OK;
      bool has_failed = false;
      {
        const FailingNew failing(index, GetParam());
        status = call();
        has_failed = failing.has_failed();
      }
      if (status == last) return;
      ASSERT_TRUE(has_failed) << weir_last_error();
      ASSERT_EQ(status, WEIR_SYSTEM) << index << ": " << weir_last_error();
      ASSERT_STREQ(weir_last_error(), "the system has no more memory");
      check();
      ASSERT_FALSE(HasFailure()) << "at allocation " << index;
    }
  }

  // For a call that gives something.
  template <class T>
  T* made_by(const auto& call) {
    T* result = nullptr;
    int failures = 0;
    until_done([&] { return call(&result); },
               [&] {
                 ++failures;
                 EXPECT_EQ(result, nullptr);
               });
    EXPECT_GT(failures, 0);
    EXPECT_NE(result, nullptr);
    EXPECT_EQ(weir_verify(heap), WEIR_OK) << weir_last_error();
    return result;
  }
};

TEST_P(NoMemory, ARefusalThatCannotBeWordedIsStillAStatus) {
  until_done([&] { return weir_field_offset(pair, "cdr", &car); }, [] {}, WEIR_INVALID);
  const FailingNew failing(0, GetParam());
  EXPECT_EQ(weir_identity_hash(thread, nullptr), 0U);
  EXPECT_TRUE(failing.has_failed());
}

TEST_P(NoMemory, MisuseAbortsAndDoesNotThrow) {
  const auto misuse = [&] {
    const FailingNew failing(0, GetParam());
    weir_load(thread, {static_cast<void*>(roots.data()), 99});
  };
  EXPECT_DEATH(misuse(), "weir: fatal: weir_load: the system has no more memory");
}

TEST_P(NoMemory, ConfigGet) {
  std::uint64_t value = 0;
  until_done([&] { return weir_config_get(weir_heap_config(heap), "card_shift", &value); },
             [&] { EXPECT_EQ(value, 0U); });
  EXPECT_EQ(value, 9U);
}

TEST_P(NoMemory, Types) {
  const weir_type* interface = made_by<const weir_type>(
      [&](auto out) { return weir_define_interface(heap, "Shape", nullptr, 0, out); });
  const weir_field_spec field = {"next", WEIR_FIELD_WEAK_REF};
  const weir_type_spec spec = {sizeof spec, "Triple", &field, 1, pair, &interface, 1};
  const weir_type* triple =
      made_by<const weir_type>([&](auto out) { return weir_define_type(heap, &spec, out); });
  const weir_type* bytes = made_by<const weir_type>(
      [&](auto out) { return weir_define_data_array(heap, "Bytes", 1, out); });

  // No failure used up a descriptor.
  const auto step = [](const weir_type* from, const weir_type* to) {
    return static_cast<const char*>(weir_type_descriptor(to)) -
           static_cast<const char*>(weir_type_descriptor(from));
  };
  std::uint64_t shift = 0;
  ASSERT_OK(weir_config_get(weir_heap_config(heap), "type_shift", &shift));
  EXPECT_THAT((std::array{step(pair, interface), step(interface, triple), step(triple, bytes)}),
              testing::Each(1 << shift));

  const weir_type* array =
      made_by<const weir_type>([&](auto out) { return weir_array_of(heap, triple, out); });
  ASSERT_OK(weir_allocate_array(thread, array, 3, &roots[0]));
  ASSERT_OK(weir_allocate(thread, triple, &roots[1]));
  EXPECT_TRUE(weir_can_store(thread, roots[0], weir_box(thread, roots[1], 0)));
  ASSERT_OK(weir_collect(heap));
}

TEST_P(NoMemory, Attach) {
  weir_detach(thread);
  thread = made_by<weir_thread>(
      [&](auto out) { return weir_attach(heap, "a thread with a long name", out); });
  ASSERT_OK(weir_collect(heap));
}

TEST_P(NoMemory, Pin) {
  roots[0] = make_pair(1);
  until_done([&] { return weir_pin(thread, roots[0]); },
             [&] { expect_invalid(weir_unpin(thread, roots[0]), "not pinned"); });
  ASSERT_OK(weir_unpin(thread, roots[0]));
  expect_invalid(weir_unpin(thread, roots[0]), "not pinned");
}

TEST_P(NoMemory, AmbiguousRoots) {
  weir_ref word = make_pair(7);
  weir_registration* range = made_by<weir_registration>([&](auto out) {
    return weir_add_ambiguous_roots(heap, "a range with a long name", static_cast<void*>(&word), 8,
                                    out);
  });
  ASSERT_OK(weir_collect(heap));
  EXPECT_EQ(number_of(word), 7U);
  weir_registration_free(range);
}

TEST_P(NoMemory, Fragments) {
  const weir_config* config = weir_heap_config(heap);
  const weir_recipe alloc = {sizeof alloc, "alloc", pair};
  const weir_registers registers = {sizeof registers, 15, 0, {}, 0xf00};
  const weir_frame frame = {32};
  for (weir_fragment* fragment : {made_by<weir_fragment>([&](auto out) {
                                    return weir_fragment_prologue(config, frame, out);
                                  }),
                                  made_by<weir_fragment>([&](auto out) {
                                    return weir_fragment_epilogue(config, frame, out);
                                  }),
                                  made_by<weir_fragment>([&](auto out) {
                                    return weir_fragment_call_runtime(config, 15, abort, out);
                                  }),
                                  made_by<weir_fragment>([&](auto out) {
                                    return weir_fragment_recipe(config, &alloc, &registers, out);
                                  })}) {
    ASSERT_NE(fragment, nullptr);
    alignas(4) std::array<std::uint8_t, 8192> memory{};
    until_done([&] { return weir_fragment_place(fragment, &memory[0], &memory[1024]); },
               [&] { EXPECT_EQ(memory, decltype(memory){}); });
    weir_fragment_free(fragment);
  }
}

TEST_P(NoMemory, ConfigParse) {
  const std::string json = weir_config_json(weir_heap_config(heap));
  weir_config_free(made_by<weir_config>(
      [&](auto out) { return weir_config_parse(json.data(), json.size(), out); }));
}

TEST_P(NoMemory, HeapNew) {
  for (const char* collector : {"throughput", "low-pause"}) {
    const weir_heap_options options = {
        .struct_size = sizeof options, .max_bytes = 1 << 20, .collector = collector, .workers = 2};
    weir_heap_free(made_by<weir_heap>([&](auto out) { return weir_heap_new(&options, out); }));
  }
}

TEST_P(NoMemory, AddRoots) {
  std::uint64_t slot = 0;
  weir_registration_free(made_by<weir_registration>(
      [&](auto out) { return weir_add_roots(heap, "one", {&slot, WEIR_SLOT_RAW}, 1, out); }));
  slot = 8;  // no reference, which matters only if it is still a root
  ASSERT_OK(weir_verify(heap));
}

TEST_P(NoMemory, StackNew) {
  int releases = 0;
  const weir_stack_options options = {
      .struct_size = sizeof options,
      .name = "a stack with a long name",
      .on_release = [](void* context) { ++*static_cast<int*>(context); },
      .context = &releases};
  weir_stack* const stack =
      made_by<weir_stack>([&](auto out) { return weir_stack_new(thread, &options, out); });
  EXPECT_EQ(releases, 0);
  weir_stack_free(stack);
  EXPECT_EQ(releases, 1);
}

// A registration that a failure left behind would overlap the next.
TEST_P(NoMemory, RegisterCode) {
  const std::array<std::uint8_t, 16> bytes{};
  const weir_code_range range = {"a function with a long name", 0, 16};
  const weir_code code = {sizeof code,  bytes.data(),
                          bytes.size(), weir_config_fingerprint(weir_heap_config(heap)),
                          &range,       1};
  weir_registration_free(
      made_by<weir_registration>([&](auto out) { return weir_register_code(heap, &code, out); }));
}

TEST_P(NoMemory, StubNew) {
  const weir_recipe alloc = {sizeof alloc, "alloc", pair};
  weir_stub_free(made_by<weir_stub>([&](auto out) { return weir_stub_new(heap, &alloc, out); }));
}

INSTANTIATE_TEST_SUITE_P(All, NoMemory,
                         testing::Values(FailingNew::Mode::kOnce, FailingNew::Mode::kForGood),
                         [](const auto& info) { return info.index == 0 ? "Once" : "ForGood"; });

}  // namespace
