// A replay confirms a counterexample for the code that it refutes, and not for sound code.
#include "verify/proofs/replay.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "verify/generate/random_config.h"
#include "verify/mutants/mutants.h"
#include "verify/proofs/examples.h"

namespace weir::executor_test {
namespace {

using namespace testing::proofs;
using testing::Counterexample;
using testing::Prover;
using testing::Specimen;

Counterexample replayed(const VmConfig& config, const Subject& subject, const Witness& witness) {
  Counterexample counterexample;
  replay(config, subject, witness, counterexample);
  return counterexample;
}

Prover g1_prover() {
  return Prover(VmConfig({.barrier = Barrier::kG1,
                          .card_table_base = Address(0x3000'0000'0000),
                          .frame_link_offset = 64}));
}

// Drops one op after another, and gives the first refuted mutant that `accept` takes.
std::optional<std::pair<Subject, Witness>> find_mutant(
    const VmConfig& config, const Specimen& specimen,
    const std::function<bool(const Subject&, const Witness&)>& accept) {
  std::vector<detail::Op> ops;
  subject_of(config, specimen, [&](detail::Builder&, auto& hot, auto& cold) {
    ops = hot;
    ops.insert(ops.end(), cold.begin(), cold.end());
  });
  std::vector<testing::Mutation> mutations = testing::mutations_of(ops);
  std::erase_if(mutations,
                [](const testing::Mutation& one) { return one.replacement.has_value(); });

  for (testing::Random random(1); !mutations.empty();) {
    const Subject mutant =
        subject_of(config, specimen, testing::rewrite_of(random.take(mutations)));
    const Outcome outcome = prove(
        config, mutant,
        {.max_slots = 1, .max_body_bytes = 8, .max_supertypes = 1, .solver_limit = 1'000'000});
    if (outcome.witness && accept(mutant, *outcome.witness)) return {{mutant, *outcome.witness}};
  }
  return {};
}

TEST(Replay, TellsAMutantFromItsOriginal) {
  const Prover prover = g1_prover();
  const VmConfig& config = prover.config();
  for (const RecipeInfo& info : all_recipes()) {
    Specimen specimen = Specimen::of(example_stubs(prover, info.recipe).front());
    specimen.options.force_slow_paths = info.recipe == Recipe::kStoreRelease;
    specimen.is_callable = info.recipe == Recipe::kExchange;
    SCOPED_TRACE(info.name);
    // A run cannot show every difference: a stray read may stay within a mapped page.
    EXPECT_TRUE(find_mutant(config, specimen, [&](const Subject& mutant, const Witness& witness) {
      const Counterexample sound = replayed(config, subject_of(config, specimen), witness);
      EXPECT_NE(sound.replay, Counterexample::Replay::kConfirmed) << sound.replay_note;
      return replayed(config, mutant, witness).replay == Counterexample::Replay::kConfirmed;
    }));
  }
}

TEST(Replay, SaysWhyItDoesNotRun) {
  const Prover prover = g1_prover();
  const Specimen load = Specimen::of({.recipe = Recipe::kLoad});
  auto [mutant, witness] =
      find_mutant(prover.config(), load, [](const auto&...) { return true; }).value();
  const auto expect_not_run = [&](const VmConfig& config, const char* why) {
    const Counterexample counterexample = replayed(config, mutant, witness);
    EXPECT_EQ(counterexample.replay, Counterexample::Replay::kNotRun);
    EXPECT_THAT(counterexample.replay_note, ::testing::HasSubstr(why));
  };

  VmSpec with_own_entry = *prover.config();
  with_own_entry.entries.clone.address = Address::of(&g1_prover);
  expect_not_run(VmConfig(with_own_entry), "at the entry clone");
  witness.areas.push_back({Address::of(&witness), 8});
  expect_not_run(prover.config(), "cannot map");
  mutant.isa = kHostIsa == Isa::kX64 ? Isa::kA64 : Isa::kX64;
  expect_not_run(prover.config(), "the other ISA");
}

// The one length that tells has millions of elements, which the code must not be followed through.
TEST(Mutants, OneThatMakesALongArrayInlineIsRefuted) {
  const Prover prover = g1_prover();
  const Specimen specimen = Specimen::of(example_stubs(prover, Recipe::kAllocateArray).front());
  const auto raise_limit = [](detail::Builder&, auto& hot, auto&) {
    ++std::ranges::find(hot, detail::OpCode::kBranch, &detail::Op::code)->b.imm;
  };
  const Outcome outcome =
      prove(prover.config(), subject_of(prover.config(), specimen, raise_limit), {});
  ASSERT_TRUE(outcome.proof.counterexample);
  EXPECT_THAT(outcome.proof.counterexample->difference,
              ::testing::HasSubstr("which is not allocated"));
}

TEST(Examples, CanBeEmittedForAnyConfig) {
  testing::Random random(1);
  for (int i = 0; i < 40; i++) {
    const Prover prover{VmConfig(testing::random_spec(random))};
    for (const RecipeInfo& info : all_recipes()) {
      for (const Stub& stub : example_stubs(prover, info.recipe)) {
        EXPECT_NO_THROW(
            subject_of(prover.config(), Specimen::of(stub, i % 2 == 0 ? Isa::kX64 : Isa::kA64)));
      }
    }
  }
}

}  // namespace
}  // namespace weir::executor_test
