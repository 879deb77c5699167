// The prover on a barrier that a JIT author wrote, through its public headers alone.

#include <gmock/gmock.h>

#include <cstdlib>

#include "tests/verify/hand_written_barrier.h"
#include "weir/testing/prover.h"

namespace weir::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

Proof prove_barrier(Fault fault) {
  const Prover prover{VmConfig({.barrier = Barrier::kG1})};
  const HandWrittenBarrier barrier(prover.config(), fault);
  return prover.prove({.recipe = Recipe::kStore}, kHostIsa, barrier.bytes(), barrier.convention());
}

Counterexample replayed_counterexample(Fault fault) {
  const Proof proof = prove_barrier(fault);
  EXPECT_EQ(proof.verdict, Proof::Verdict::kRefuted) << proof;
  Counterexample found = proof.counterexample.value_or(Counterexample());
  EXPECT_EQ(found.replay, Counterexample::Replay::kConfirmed) << proof;
  return found;
}

TEST(ProvingOwnBarrier, ARightOneIsProved) {
  const Proof proof = prove_barrier(Fault::kNone);
  EXPECT_EQ(proof.verdict, Proof::Verdict::kProved) << proof;
  // No log, a null, a push or a call; times six ways through the post-barrier.
  EXPECT_EQ(proof.paths, 4U * 6);
  EXPECT_THAT(proof.text(), AllOf(HasSubstr("proved: the candidate for store"),
                                  HasSubstr("\n  a queue's index is a multiple of 8")));
}

// ---- Faults that the checker finds too

struct CommonFault {
  const char* name;
  Fault fault;
  const char* difference;
};

class ProvingACommonFault : public ::testing::TestWithParam<CommonFault> {};
INSTANTIATE_TEST_SUITE_P(
    , ProvingACommonFault,
    ::testing::Values(
        CommonFault{"RegionShiftTooLarge", Fault::kRegionShiftTooLarge,
                    "does not call card_queue_full|card"},
        CommonFault{"RegionShiftTooSmall", Fault::kRegionShiftTooSmall, "card"},
        CommonFault{"WrongYoungValue", Fault::kWrongYoungValue, "card"},
        CommonFault{"LogsNewValue", Fault::kLogsNewValue,
                    "(SATB queue's top|satb_queue_full) is .* .the value., but"},
        CommonFault{"ClobbersVector", Fault::kClobbersVector, "of vector register 5 is 0x0, but"},
        CommonFault{"ClobbersRegister", Fault::kClobbersRegister, "^register [rx]8 is"},
        CommonFault{"Loops", Fault::kLoops, "loops for ever"}),
    [](const auto& info) { return info.param.name; });

TEST_P(ProvingACommonFault, IsRefutedAndReplayed) {
  EXPECT_THAT(replayed_counterexample(GetParam().fault).difference,
              ContainsRegex(GetParam().difference));
}

TEST(ProvingOwnBarrier, AMissingFenceIsNoProof) {
  const Proof proof = prove_barrier(Fault::kNoFence);
  ASSERT_EQ(proof.verdict, Proof::Verdict::kRefuted);
  EXPECT_THAT(proof.counterexample->difference, HasSubstr("StoreLoad fence"));
  EXPECT_EQ(proof.counterexample->replay, Counterexample::Replay::kNotRun);
}

// ---- Faults that random cases miss

// WEIR_PLANTED_CASES=1000000 gives the checker that many for each.
Counterexample counterexample_that_cases_miss(Fault fault) {
  const char* const given = std::getenv("WEIR_PLANTED_CASES");
  const std::uint64_t cases = given != nullptr ? std::strtoull(given, nullptr, 10) : 10'000;
  {
    Checker checker{VmConfig({.barrier = Barrier::kG1})};
    const Code code = HandWrittenBarrier(checker.config(), fault).code();
    const Report report = checker.check({.recipe = Recipe::kStore},
                                        {code, HandWrittenBarrier::convention()}, {.cases = cases});
    EXPECT_TRUE(report.ok()) << report;
    EXPECT_EQ(report.cases, cases);
  }
  return replayed_counterexample(fault);
}

TEST(PlantedFault, OneValueGetsNoPostBarrier) {
  EXPECT_THAT(counterexample_that_cases_miss(Fault::kForgetsOneValue).state,
              AllOf(HasSubstr("the value is 0x7a5c3e91d240\n"), HasSubstr("marking is off"),
                    HasSubstr("is clean (0xff)")));
}

TEST(PlantedFault, OneOldValueIsNotLogged) {
  EXPECT_THAT(counterexample_that_cases_miss(Fault::kDoesNotLogOneValue).state,
              AllOf(ContainsRegex("the slot, at 0x[0-9a-f]+, is 0x7a5c3e91d240\n"),
                    HasSubstr("marking is on")));
}

// The value differs from the slot's address only above bit 51.
TEST(PlantedFault, TheRegionTestIsTooNarrow) {
  EXPECT_THAT(counterexample_that_cases_miss(Fault::kTestsHalfOfTheRegion).state,
              ContainsRegex("the value is 0x[0-9a-f]{14,16}\n"));
}

TEST(PlantedFault, ALargeQueueSeemsFull) {
  const Counterexample found = counterexample_that_cases_miss(Fault::kTestsPartOfTheIndex);
  EXPECT_THAT(found.difference, ContainsRegex("the code calls (satb|card)_queue_full, but should"));
  EXPECT_THAT(found.state, ContainsRegex("_index, at 0x[0-9a-f]+, is 0x[0-9a-f]+0000 .room for"));
}

}  // namespace
}  // namespace weir::testing
