// A heap, a thread, a Pair type and four roots, made through the C API alone.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <string>

#include "weir/weir.h"

#define ASSERT_OK(call) ASSERT_EQ(call, WEIR_OK) << weir_last_error()

class CApi : public testing::Test {
 protected:
  void open(weir_heap_options options = WEIR_HEAP_OPTIONS_INIT) {
    options.max_bytes = 8 << 20;
    options.flags |= WEIR_HEAP_VERIFY;
    ASSERT_OK(weir_heap_new(&options, &heap));
    const weir_field_spec fields[] = {{"car", WEIR_FIELD_REF}, {"number", WEIR_FIELD_DATA, 8}};
    const weir_type_spec spec = {sizeof spec, "Pair", fields, 2};
    ASSERT_OK(weir_define_type(heap, &spec, &pair));
    ASSERT_OK(weir_field_offset(pair, "car", &car));
    ASSERT_OK(weir_field_offset(pair, "number", &number));
    ASSERT_OK(weir_add_roots(heap, "test", {static_cast<void*>(roots.data()), WEIR_SLOT_RAW}, 4,
                             &registration));
    ASSERT_OK(weir_attach(heap, nullptr, &thread));
  }

  void TearDown() override {
    weir_detach(thread);
    weir_registration_free(registration);
    weir_heap_free(heap);
  }

  std::uint64_t& number_of(weir_ref object) const {
    return *static_cast<std::uint64_t*>(weir_field(object, number).address);
  }
  weir_ref make_pair(std::uint64_t value) {
    weir_ref object = nullptr;
    EXPECT_EQ(weir_allocate(thread, pair, &object), WEIR_OK);
    number_of(object) = value;
    return object;
  }
  weir_ref car_of(weir_ref object) const {
    return weir_unbox(thread, weir_load(thread, weir_field(object, car)));
  }
  static void expect_invalid(weir_status status, const std::string& cause) {
    EXPECT_EQ(status, WEIR_INVALID);
    EXPECT_NE(std::string(weir_last_error()).find(cause), std::string::npos) << weir_last_error();
  }

  weir_heap* heap = nullptr;
  weir_thread* thread = nullptr;
  const weir_type* pair = nullptr;
  std::int32_t car = 0;
  std::int32_t number = 0;
  std::array<weir_ref, 4> roots{};
  weir_registration* registration = nullptr;
};
