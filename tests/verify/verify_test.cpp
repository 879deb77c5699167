// A quick, seeded share of `weir verify` and of its mutants.

#include "weir/testing/verify.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "weir/detail/barrier_traits.h"
#include "weir/detail/heap_vm.h"
#include "weir/detail/message.h"

namespace weir::testing {
namespace {

void expect_clean(const Verdict& verdict) {
  for (const Mismatch& mismatch : verdict.examples) ADD_FAILURE() << mismatch.text();
  for (const Exit& exit : verdict.missed_exits()) {
    ADD_FAILURE() << info_of(exit.recipe).name << " never went one way at '" << exit.branch << "'";
  }
  EXPECT_TRUE(verdict.ok());
}

TEST(Verify, RandomConfigsHaveNoMismatchAndReachEveryExit) {
  std::uint64_t last_progress = 0;
  const Verdict verdict = verify(
      {.cases = 12'000, .seed = 2, .on_progress = [&](auto done, auto) { last_progress = done; }});
  expect_clean(verdict);
  EXPECT_EQ(verdict.cases, 12'000U);
  EXPECT_EQ(last_progress, 12'000U);
  EXPECT_GT(verdict.pairs, 1000U);
  EXPECT_GT(verdict.configs, 300U);
  EXPECT_GT(verdict.mutator_cases, 2000U);

  // Only the five recipes that never branch are without exits.
  std::set<Recipe> with_exits;
  for (const Exit& exit : verdict.exits) with_exits.insert(exit.recipe);
  EXPECT_GE(with_exits.size(), all_recipes().size() - 5);
}

TEST(Verify, MutatorsAgreeWithTheInterpreterUnderEveryPresetAndEncoding) {
  for (const detail::BarrierTraits& preset : detail::kBarrierTraits) {
    for (const RefCodec& refs :
         {RefCodec::raw(), RefCodec::compressed(Address(1ULL << 36)), RefCodec::tagged(),
          RefCodec::nanbox(), RefCodec::tagged32(1, 1, Address(1ULL << 36))}) {
      SCOPED_TRACE(detail::concat(preset.name, ", ", name_of(refs.encoding)));
      const VmConfig config(detail::with_heap_layout({.barrier = preset.barrier, .refs = refs}));
      const Verdict verdict = verify({.config = config, .cases = 1000});
      expect_clean(verdict);
      EXPECT_GT(verdict.mutator_cases, 800U);
    }
  }
}

TEST(Verify, AnotherRuntimesLayoutHasNoMutator) {
  const Verdict verdict = verify({.config = VmConfig({.card_shift = 10}), .cases = 300});
  expect_clean(verdict);
  EXPECT_EQ(verdict.mutator_cases, 0U);
}

TEST(Verify, ACardTableThatWouldLieInTheHeapIsMoved) {
  const Address heap_base(0x2400'0000'0000);
  const Checker checker{VmConfig({.card_table_base = heap_base - (heap_base.bits() >> 9),
                                  .heap_base = heap_base,
                                  .heap_bytes = 64 << 10})};
  const VmSpec& moved = *checker.config();
  const Address first_card = moved.card_table_base + (moved.heap_base.bits() >> 9);
  EXPECT_GE(first_card - moved.heap_base, moved.heap_bytes);
}

TEST(Verify, HotSpotConfigsAreRebased) {
  int count = 0;
  for (const auto& file : std::filesystem::directory_iterator(WEIR_FIXTURES)) {
    if (file.path().extension() != ".txt") continue;
    SCOPED_TRACE(file.path());
    expect_clean(verify({.config = VmConfig::load(file.path()), .cases = 600}));
    ++count;
  }
  EXPECT_GE(count, 4);
}

TEST(Verify, AnExitThatNoStateReachesFailsTheRun) {
  // In a heap of one region, no reference leaves its region.
  const VmConfig config({.barrier = Barrier::kG1Lean,
                         .region_shift = 40,
                         .heap_base = Address(1 << 30),
                         .heap_bytes = 1 << 20});
  const Verdict verdict = verify({.config = config, .cases = 600});
  EXPECT_EQ(verdict.mismatches, 0U);
  EXPECT_FALSE(verdict.ok());
  EXPECT_TRUE(std::ranges::any_of(verdict.missed_exits(), [](const Exit& exit) {
    return exit.branch == "same region" && !exit.is_taken_side;
  }));
}

TEST(Mutants, AShareOfThemIsCaught) {
  const std::vector<Mutant> mutants = run_mutants({.seed = 3, .one_in = 8});
  std::size_t caught = 0;
  std::set<std::string> verbs;
  for (const Mutant& mutant : mutants) {
    EXPECT_NE(mutant.fate, Mutant::Fate::kSurvived) << mutant.code << ": " << mutant.change;
    EXPECT_NE(mutant.reason, "");
    if (mutant.fate != Mutant::Fate::kCaught) continue;
    ++caught;
    verbs.insert(mutant.change.substr(0, mutant.change.find(' ')));
  }
  EXPECT_GE(caught, 200U);
  for (const char* verb : {"drop", "invert", "shift", "swap"})
    EXPECT_TRUE(verbs.contains(verb)) << verb;
}

}  // namespace
}  // namespace weir::testing
