// What a slow call keeps of the vector and floating-point state, with and without an entry's
// promise to use no floating point.

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <cfenv>

#include "tests/emit/support.h"

namespace weir::testing {
namespace {

VmSpec spec_that_uses_floating_point(bool uses) {
  VmSpec spec = spec_of(Barrier::kG1);
  for (const EntryInfo& info : kEntryInfos) (spec.entries.*info.entry).uses_floating_point = uses;
  return spec;
}

Specimen forced_slow(const Stub& stub, Assembler assembler) {
  Specimen specimen = Specimen::of(stub, kHostIsa, assembler);
  specimen.options.force_slow_paths = true;
  return specimen;
}

TEST(VectorState, AnEntryWithoutFloatingPointMayStillTrashVectors) {
  Checker checker{VmConfig(spec_that_uses_floating_point(false))};
  for (const RecipeInfo& info : all_recipes()) {
    for (const Assembler assembler : assemblers_for(kHostIsa)) {
      const Specimen specimen = forced_slow(stub_of(info.recipe, checker.type({})), assembler);
      EXPECT_PASSES(checker.check(specimen, {.cases = 100}));
    }
  }
}

// A thunk may treat upper halves that are all zero specially.
TEST(VectorState, ALoneByteSurvives) {
  Rig rig(spec_that_uses_floating_point(false));
  const Harness& harness = rig.machine.harness();
  auto& vectors = rig.machine.state().in.vectors;
  for (const Assembler assembler : assemblers_for(kHostIsa)) {
    const Routine routine = rig.build(forced_slow({}, assembler));
    for (std::size_t i = 0; i < std::size_t(harness.vector_count); ++i) {
      for (std::size_t byte = 0; byte < std::size_t(harness.vector_bytes); ++byte) {
        vectors = {};
        vectors[i][byte] = 0x80;
        ASSERT_EQ(rig.compare(routine, rig.plain_store()), "");
        ASSERT_EQ(static_cast<EntryId>(rig.machine.state().call.gate), EntryId::kCardQueueFull);
      }
    }
  }
}

#if defined(__x86_64__)

using Bytes = std::vector<std::uint8_t>;

// Runs `before`, a poll that calls `entry`, and `after`, as a C function of (Thread, `argument`).
std::uint64_t around_a_call(const Entry& entry, const Bytes& before, const Bytes& after,
                            std::uint64_t argument = 0) {
  EmitterOptions options = c_function_options();
  options.force_slow_paths = true;
  const VmConfig config({.entries = {.safepoint = entry}});
  const Code code = load_bare(assemble(config, options, [&](Emitter& e) {
    e.builder().backend().encoder().embed(before);
    e.poll();
    e.builder().backend().encoder().embed(after);
    emit_return(e);
  }));
  std::array<std::uint64_t, 8> thread{};
  return code.entry<std::uint64_t(void*, std::uint64_t)>()(thread.data(), argument);
}

void do_arithmetic() {
  asm volatile("pxor %%mm0, %%mm0; emms" : : : "mm0");
  volatile double third = 1;
  third = third / 3;
}

TEST(VectorState, X87AndMxcsrAreKeptByDefault) {
  const Bytes to_mm0{0x48, 0x0f, 0x6e, 0xc6};                // movq mm0, rsi
  const Bytes from_mm0{0x48, 0x0f, 0x7e, 0xc0, 0x0f, 0x77};  // movq rax, mm0; emms
  std::feclearexcept(FE_ALL_EXCEPT);
  const std::uint64_t kept = around_a_call({Address::of(do_arithmetic)}, to_mm0, from_mm0, 0x1234);
  EXPECT_EQ(std::fetestexcept(FE_INEXACT), 0);
  EXPECT_EQ(kept, 0x1234U);
}

void do_nothing() {}

// Otherwise the caller's SSE instructions would be slower from then on.
TEST(VectorState, UnusedUpperHalvesStayUnused) {
  unsigned features = 0;
  unsigned ignored = 0;
  __get_cpuid_count(0xd, 1, &features, &ignored, &ignored, &ignored);
  if (!__builtin_cpu_supports("avx") || (features & 4) == 0) GTEST_SKIP() << "no xgetbv 1";
  const Bytes vzeroupper{0xc5, 0xf8, 0x77};
  // mov ecx, 1; xgetbv; and eax, 4
  const Bytes uppers_in_use{0xb9, 1, 0, 0, 0, 0x0f, 0x01, 0xd0, 0x83, 0xe0, 4};
  for (const bool uses_floating_point : {false, true}) {
    const Entry entry{Address::of(do_nothing), true, uses_floating_point};
    EXPECT_EQ(around_a_call(entry, vzeroupper, uppers_in_use), 0U);
  }
}

#endif

}  // namespace
}  // namespace weir::testing
