// Pastes fragments into a function, as a JIT with its own assembler would, and runs it.
#include <sys/mman.h>

#include <cstring>
#include <vector>

#include "tests/capi/fixture.h"

namespace {

#if defined(__x86_64__)
constexpr std::uint32_t kFirstArgument = 7, kSecondArgument = 6, kResult = 0;
constexpr std::uint32_t kThread = 15, kHolder = 3, kFresh = 1;
constexpr std::uint64_t kTemps = 3U << 10;
std::vector<std::uint8_t> move(std::uint32_t to, std::uint32_t from) {
  return {static_cast<std::uint8_t>(0x48 | (from >> 3) << 2 | to >> 3), 0x89,
          static_cast<std::uint8_t>(0xc0 | (from & 7) << 3 | (to & 7))};
}
#else
constexpr std::uint32_t kFirstArgument = 0, kSecondArgument = 1, kResult = 0;
constexpr std::uint32_t kThread = 28, kHolder = 19, kFresh = 2;
constexpr std::uint64_t kTemps = 3U << 10;
std::vector<std::uint8_t> move(std::uint32_t to, std::uint32_t from) {
  return {static_cast<std::uint8_t>(0xe0 | to), 0x03, static_cast<std::uint8_t>(from), 0xaa};
}
#endif

constexpr weir_frame kFrame = {32, 1U << kThread | 1U << kHolder, 0};

weir_heap* heap_to_collect = nullptr;
void collect_young() { weir_collect_young(heap_to_collect); }

// The cold parts go in front of the hot ones, so that every relocation changes its branch.
class Fragments : public CApi, public testing::WithParamInterface<const char*> {
 protected:
  static constexpr std::uint32_t kHotStart = 16384, kBytes = 32768;

  void TearDown() override {
    weir_registration_free(code_registration_);
    munmap(memory_, kBytes);
    CApi::TearDown();
  }

  void paste(const std::vector<std::uint8_t>& bytes) {
    std::memcpy(memory_ + ends_[WEIR_HOT], bytes.data(), bytes.size());
    ends_[WEIR_HOT] += static_cast<std::uint32_t>(bytes.size());
  }

  void paste(const auto& make) {
    weir_fragment* fragment = nullptr;
    ASSERT_OK(make(&fragment));
    ASSERT_OK(weir_fragment_place(fragment, memory_ + ends_[WEIR_HOT], memory_ + ends_[WEIR_COLD]));
    if (fragment->may_collect) {
      maps_.push_back({ends_[fragment->safepoint_part] + fragment->safepoint_offset, 1, &holder_});
    }
    for (std::size_t part = 0; part < 2; part++) {
      ends_[part] += static_cast<std::uint32_t>(fragment->size_bytes[part]);
    }
    weir_fragment_free(fragment);
  }

  // Ref f(thread, holder) { holder.car = new Pair; collect_young(); return holder; }
  void emit_function() {
    const weir_config* config = weir_heap_config(heap);
    const weir_registers registers = {sizeof registers, kThread, kFresh, {kHolder, kFresh}, kTemps};
    const weir_recipe alloc = {sizeof alloc, "alloc", pair};
    const weir_recipe store = {sizeof store, "store", nullptr, car};
    paste([&](auto out) { return weir_fragment_prologue(config, kFrame, out); });
    paste(move(kThread, kFirstArgument));
    paste(move(kHolder, kSecondArgument));
    paste([&](auto out) { return weir_fragment_recipe(config, &alloc, &registers, out); });
    paste([&](auto out) { return weir_fragment_recipe(config, &store, &registers, out); });
    paste(
        [&](auto out) { return weir_fragment_call_runtime(config, kThread, collect_young, out); });
    paste(move(kResult, kHolder));
    paste([&](auto out) { return weir_fragment_epilogue(config, kFrame, out); });
    ASSERT_EQ(mprotect(memory_, kBytes, PROT_READ | PROT_EXEC), 0);
    char* const first = reinterpret_cast<char*>(memory_);
    __builtin___clear_cache(first, first + kBytes);
  }

  weir_status register_code(std::uint64_t fingerprint) {
    const weir_code_range range = {"f", 0, kBytes, kFrame};
    const weir_code code = {sizeof code, memory_, kBytes,       fingerprint,
                            &range,      1,       maps_.data(), maps_.size()};
    return weir_register_code(heap, &code, &code_registration_);
  }

  weir_ref run(weir_ref holder) {
    const std::uint64_t arguments[] = {reinterpret_cast<std::uintptr_t>(thread),
                                       reinterpret_cast<std::uintptr_t>(holder)};
    std::uint64_t result = 0;
    EXPECT_EQ(weir_call(thread, memory_ + kHotStart, arguments, 2, &result), WEIR_OK);
    return reinterpret_cast<weir_ref>(result);
  }

 private:
  std::uint8_t* memory_ = static_cast<std::uint8_t*>(
      mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::array<std::uint32_t, 2> ends_ = {kHotStart, 0};
  weir_live holder_ = {WEIR_LIVE_REF, {kHolder}};
  std::vector<weir_stack_map> maps_;
  weir_registration* code_registration_ = nullptr;
};

TEST_P(Fragments, RunWithTheirColdPartsElsewhere) {
  open({.struct_size = sizeof(weir_heap_options), .barrier = GetParam()});
  heap_to_collect = heap;
  emit_function();
  const std::uint64_t fingerprint = weir_config_fingerprint(weir_heap_config(heap));
  expect_invalid(register_code(fingerprint + 1), "another config");
  ASSERT_OK(register_code(fingerprint));

  // The holder's only reference is in the emitted frame: first it moves, then it is old.
  weir_ref young = make_pair(42);
  weir_ref holder = run(young);
  EXPECT_NE(holder, young);
  for (int round = 0; round < 20; round++) {
    holder = run(holder);
    ASSERT_EQ(number_of(holder), 42U);
    ASSERT_EQ(weir_type_of(thread, car_of(holder)), pair);
  }
}

INSTANTIATE_TEST_SUITE_P(All, Fragments, testing::Values("card", "card-cond", "g1", "g1-lean"));

TEST_F(CApi, FragmentsRefuseBadRegistersAndDistances) {
  open();
  const weir_config* config = weir_heap_config(heap);
  const weir_recipe alloc = {sizeof alloc, "alloc", pair};
  weir_registers registers = {sizeof registers, kThread, 10, {}, kTemps};
  weir_fragment* fragment = nullptr;
  expect_invalid(weir_fragment_recipe(config, &alloc, &registers, &fragment), "also a temporary");
  expect_invalid(weir_fragment_prologue(config, {24}, &fragment), "multiple of 16");

  registers.result = kFresh;
  ASSERT_OK(weir_fragment_recipe(config, &alloc, &registers, &fragment));
  EXPECT_NE(fragment->clobber_mask & kTemps, 0U);
  std::array<std::uint8_t, 256> hot{};
  auto* far =
      reinterpret_cast<std::uint8_t*>(reinterpret_cast<std::uintptr_t>(hot.data()) + (1ULL << 32));
  expect_invalid(weir_fragment_place(fragment, hot.data(), far), "reach");
  EXPECT_EQ(hot, decltype(hot){});
  weir_fragment_free(fragment);
}

}  // namespace
