// Code that is pasted together from the C API's fragments unwinds, once its placements are given.
#include <gmock/gmock.h>
#include <sys/mman.h>

#include <cstring>

#include "tests/capi/fixture.h"
#include "tests/frames/stepper.h"

namespace weir::test {
namespace {

using testing::IsEmpty;

#if defined(__x86_64__)
constexpr std::uint32_t kThreadNumber = 15, kSavedNumber = 3;
constexpr std::array<std::uint8_t, 3> kLoadThread = {0x49, 0x89, 0xff};  // mov r15, rdi
#else
constexpr std::uint32_t kThreadNumber = 28, kSavedNumber = 19;
constexpr std::array<std::uint8_t, 4> kLoadThread = {0xfc, 0x03, 0x00, 0xaa};  // mov x28, x0
#endif

struct Escape {};
void stay() {}
void escape() { throw Escape{}; }

// The parameter is where the cold parts start: before the hot ones, or after.
class FragmentUnwinding : public CApi, public testing::WithParamInterface<std::uint32_t> {
 protected:
  static constexpr std::uint32_t kHotStart = 8192, kBytes = 32768;

  void SetUp() override { open(); }
  void TearDown() override {
    weir_registration_free(code_registration_);
    for (weir_fragment* fragment : fragments_) weir_fragment_free(fragment);
    munmap(memory, kBytes);
    CApi::TearDown();
  }

  void paste(const auto& make) {
    weir_fragment*& fragment = fragments_.emplace_back();
    ASSERT_OK(make(&fragment));
    ASSERT_OK(weir_fragment_place(fragment, memory + ends_[WEIR_HOT], memory + ends_[WEIR_COLD]));
    placements.push_back({fragment, {ends_[WEIR_HOT], ends_[WEIR_COLD]}});
    for (std::size_t part = 0; part < 2; part++) {
      ends_[part] += static_cast<std::uint32_t>(fragment->size_bytes[part]);
    }
  }

  // void f(thread) { new Pair; callee(); }, whose allocation is the thread's first, and so slow.
  void emit_function(weir_function callee) {
    const weir_config* config = weir_heap_config(heap);
    const weir_registers registers = {sizeof registers, kThreadNumber, kSavedNumber, {}, 3U << 10};
    const weir_recipe alloc = {sizeof alloc, "alloc", pair};
    paste([&](auto out) { return weir_fragment_prologue(config, kFrame, out); });
    std::memcpy(memory + ends_[WEIR_HOT], kLoadThread.data(), kLoadThread.size());
    ends_[WEIR_HOT] += std::uint32_t{kLoadThread.size()};
    paste([&](auto out) { return weir_fragment_recipe(config, &alloc, &registers, out); });
    paste([&](auto out) { return weir_fragment_call_runtime(config, kThreadNumber, callee, out); });
    paste([&](auto out) { return weir_fragment_epilogue(config, kFrame, out); });
    ASSERT_EQ(mprotect(memory, kBytes, PROT_READ | PROT_EXEC), 0);
    char* const first = reinterpret_cast<char*>(memory);
    __builtin___clear_cache(first, first + kBytes);
  }

  weir_status register_code() {
    const weir_code_range range = {"f", 0, kBytes, kFrame};
    const weir_code code = {.struct_size = sizeof code,
                            .start = memory,
                            .size_bytes = kBytes,
                            .fingerprint = weir_config_fingerprint(weir_heap_config(heap)),
                            .ranges = &range,
                            .range_count = 1,
                            .placements = placements.data(),
                            .placement_count = placements.size()};
    return weir_register_code(heap, &code, &code_registration_);
  }

  void call() { reinterpret_cast<void (*)(weir_thread*)>(memory + kHotStart)(thread); }
  Steps step() {
    return unwind_at_each_step({memory, kBytes}, [&] { call(); });
  }

  std::uint8_t* memory = static_cast<std::uint8_t*>(
      mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::vector<weir_placement> placements;

 private:
  static constexpr weir_frame kFrame = {40000, 1U << kThreadNumber | 1U << kSavedNumber, 0};

  std::array<std::uint32_t, 2> ends_ = {kHotStart, GetParam()};
  std::vector<weir_fragment*> fragments_;
  weir_registration* code_registration_ = nullptr;
};
INSTANTIATE_TEST_SUITE_P(, FragmentUnwinding, testing::Values(64, 16384));

TEST_P(FragmentUnwinding, IsExactAtEveryInstruction) {
  emit_function(stay);
  ASSERT_OK(register_code());
  Steps steps = step();
  EXPECT_TRUE(steps.visited(placements[1].offsets[WEIR_COLD], placements[2].offsets[WEIR_COLD]));
  EXPECT_TRUE(steps.visited(placements[2].offsets[WEIR_COLD], placements[3].offsets[WEIR_COLD]));
  EXPECT_THAT(steps.offsets(Unwound::kWrongly), IsEmpty());
  // LLVM's libunwind may look for the first instruction in the unknown code before it.
  if (unwinder_is_llvm()) steps.at.erase(kHotStart);
  EXPECT_THAT(steps.offsets(Unwound::kStopped), IsEmpty());
}

TEST_P(FragmentUnwinding, LetsAnExceptionCross) {
  emit_function(escape);
  ASSERT_OK(register_code());
  EXPECT_THROW(call(), Escape);
  ASSERT_OK(weir_collect(heap));  // which would abort if the exit record were still linked
}

TEST_P(FragmentUnwinding, StopsWhereThePrologueIsTheCallersOwn) {
  emit_function(stay);
  placements.erase(placements.begin());
  ASSERT_OK(register_code());
  const Steps steps = step();
  EXPECT_GT(steps.at.size(), 30U);
  EXPECT_EQ(steps.offsets(Unwound::kStopped).size(), steps.at.size());
}

TEST_P(FragmentUnwinding, RefusesImpossiblePlacements) {
  emit_function(stay);
  const weir_placement good = placements[1];
  placements[1].offsets[WEIR_COLD] = kBytes - 4;
  expect_invalid(register_code(), "does not lie within one range");
  placements[1].offsets[WEIR_COLD] = kHotStart + 4;
  expect_invalid(register_code(), "overlaps another");
  placements[1].fragment = nullptr;
  expect_invalid(register_code(), "a placement's fragment");
  placements[1] = good;
  ASSERT_OK(register_code());
}

}  // namespace
}  // namespace weir::test
