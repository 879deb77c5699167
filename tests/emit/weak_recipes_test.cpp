// The recipes of weak constants under the checker, which has a cell of its own.
#include "tests/emit/support.h"

namespace weir::testing {
namespace {

TEST(WeakRecipes, MatchTheInterpreterPath) {
  for (const Barrier barrier : {Barrier::kCard, Barrier::kG1Lean}) {
    for (const RefCodec refs :
         {RefCodec::raw(), RefCodec::compressed(), RefCodec::tagged(), RefCodec::nanbox()}) {
      Checker checker{VmConfig(spec_of(barrier, refs))};
      for (const Recipe recipe : {Recipe::kLoadWeakConstant, Recipe::kIsCached}) {
        for (const Assembler assembler : assemblers_for(kHostIsa)) {
          Specimen specimen = Specimen::of({.recipe = recipe}, kHostIsa, assembler);
          EXPECT_PASSES(checker.check(specimen, {.cases = 100}));
          specimen.is_callable = true;
          EXPECT_PASSES(checker.check(specimen, {.cases = 100}));
        }
      }
    }
  }
}

TEST(WeakRecipes, TheCheckerFaultsAHitOnAnEmptyCellAndALoadThatDoesNotLog) {
  Checker checker{VmConfig(spec_of(Barrier::kG1))};
  static const std::uint64_t* cell = nullptr;
  cell = checker.weak_constant().cell().as<std::uint64_t>();
  const auto right =
      +[](Thread, std::uint64_t value) -> std::uint64_t { return value != 0 && *cell == value; };
  const auto careless =
      +[](Thread, std::uint64_t value) -> std::uint64_t { return *cell == value; };
  const auto unlogged = +[](Thread) { return *cell; };

  Stub stub{.recipe = Recipe::kIsCached, .constant = checker.weak_constant()};
  EXPECT_PASSES(checker.check(stub, right));
  EXPECT_HAS(checker.check(stub, careless).mismatch.value().state, "the cell holds null");
  stub.recipe = Recipe::kLoadWeakConstant;
  EXPECT_HAS(checker.check(stub, unlogged).mismatch.value().difference, "SATB");

  stub.constant = WeakConstant(Address::of(&cell));
  EXPECT_HAS(refusal_of([&] { checker.check(stub, unlogged); }), "weak_constant()");
  EXPECT_HAS(refusal_of([&] { checker.check(Specimen::of(stub)); }), "weak_constant()");
}

}  // namespace
}  // namespace weir::testing
