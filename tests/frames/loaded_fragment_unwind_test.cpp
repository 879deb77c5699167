// Fragments that a code space has loaded unwind at every instruction, as do its thunks and the
// stubs of patch sites.
#include <gmock/gmock.h>

#include <cstring>

#include "tests/capi/paster.h"
#include "tests/frames/stepper.h"

namespace capi_test {
namespace {

using LoadedFragmentUnwinding = WithSpace;
INSTANTIATE_TEST_SUITE_P(, LoadedFragmentUnwinding, testing::Values("throughput"));

void do_nothing() {}

TEST_P(LoadedFragmentUnwinding, IsExactAtEveryInstruction) {
  using weir::test::Unwound;
  const auto* const native = reinterpret_cast<const void*>(&do_nothing);
  Paster f(config);
  f.recipe({.name = "poll"}, 0);
  f.recipe({.name = "alloc", .type = pair}, kSpare);  // the thread's first, and so slow
  f.add(weir_fragment_immediate_site, kSpare, 1U);
  f.add(weir_fragment_call_site, native);
  f.call_runtime(do_nothing);
  f.add(weir_fragment_jump_site, kFunctionFrame, native);
  const weir_code code = f.finish();
  const std::uint64_t thunk_bytes = used_bytes();
  const auto* const start = static_cast<const std::uint8_t*>(weir_loaded_code_start(load(code)));

  // On AArch64 the stepper fills the code with breakpoints, and so also the words of the sites,
  // each of which is the last aligned one of its cold part.
  const Bytes original(start, start + code.size_bytes);
  const auto restore_words = [&] {
    for (const std::size_t site : {3U, 4U, 6U}) {
      const auto& [fragment, offsets] = f.placements[site];
      const std::size_t word = (offsets[WEIR_COLD] + fragment->size_bytes[WEIR_COLD]) / 8 * 8 - 8;
      if (std::memcmp(start + word, &original[word], 8) != 0)
        std::memcpy(const_cast<std::uint8_t*>(start + word), &original[word], 8);
    }
  };

  // The thunks were loaded first.
  const weir::test::Steps steps =
      weir::test::unwind_at_each_step({start - thunk_bytes, thunk_bytes + code.size_bytes}, [&] {
        restore_words();
        reinterpret_cast<void (*)(weir_thread*, weir_ref)>(bits_of(start))(thread, nullptr);
      });
  const auto first = static_cast<std::uint32_t>(thunk_bytes);
  EXPECT_TRUE(steps.visited(0, first));
  EXPECT_TRUE(steps.visited(first + f.placements[2].offsets[WEIR_COLD],
                            first + f.placements[3].offsets[WEIR_COLD]));
  EXPECT_THAT(steps.offsets(Unwound::kWrongly), testing::IsEmpty());
  EXPECT_THAT(steps.offsets(Unwound::kStopped), testing::IsEmpty());
}

}  // namespace
}  // namespace capi_test
