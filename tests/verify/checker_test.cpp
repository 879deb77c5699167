// The checker as a JIT author uses it, through its public headers alone.

#include <gmock/gmock.h>

#include <csignal>
#include <thread>

#include "tests/verify/hand_written_barrier.h"
#include "weir/interpreter.h"

namespace weir::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

Report check_barrier(Fault fault, std::uint64_t seed = 1) {
  Checker checker{VmConfig({.barrier = Barrier::kG1})};
  const Code code = HandWrittenBarrier(checker.config(), fault).code();
  return checker.check({.recipe = Recipe::kStore}, {code, HandWrittenBarrier::convention()},
                       {.seed = seed});
}

Mismatch mismatch_of(Fault fault, std::uint64_t seed = 1) {
  return check_barrier(fault, seed).mismatch.value_or(Mismatch{.difference = "none"});
}

TEST(OwnBarrier, ARightOnePasses) {
  const Report report = check_barrier(Fault::kNone);
  EXPECT_TRUE(report.ok()) << report;
  EXPECT_EQ(report.cases, 2000U);
}

// Shrinking must lead to the same words, whichever case the fault was first met in.
class OwnBarrierWithSeed : public ::testing::TestWithParam<std::uint64_t> {};
INSTANTIATE_TEST_SUITE_P(, OwnBarrierWithSeed, ::testing::Values(1, 2, 3));

TEST_P(OwnBarrierWithSeed, RegionShiftTooLarge) {
  const Mismatch found = mismatch_of(Fault::kRegionShiftTooLarge, GetParam());
  EXPECT_EQ(found.difference, "the slot's card is clean (0xff), but should be dirty (0x0)");
  EXPECT_THAT(found.state,
              HasSubstr("another region (region_shift is 20; the highest bit that differs is 20)"));
  EXPECT_THAT(found.state, AllOf(HasSubstr("marking is off"), HasSubstr("the old value is null")));
}

TEST_P(OwnBarrierWithSeed, RegionShiftTooSmall) {
  const Mismatch found = mismatch_of(Fault::kRegionShiftTooSmall, GetParam());
  EXPECT_EQ(found.difference, "the slot's card is dirty (0x0), but should be clean (0xff)");
  EXPECT_THAT(found.state,
              HasSubstr("same region (region_shift is 20; the highest bit that differs is 19)"));
}

TEST_P(OwnBarrierWithSeed, WrongYoungValue) {
  EXPECT_EQ(mismatch_of(Fault::kWrongYoungValue, GetParam()).difference,
            "the slot's card is dirty (0x0), but should be young (0x2)");
}

TEST_P(OwnBarrierWithSeed, LogsTheNewValue) {
  const Mismatch found = mismatch_of(Fault::kLogsNewValue, GetParam());
  EXPECT_THAT(
      found.difference,
      ContainsRegex("of the SATB queue is .* .the new value., but should be .* .the old value."));
  EXPECT_THAT(found.state, HasSubstr("marking is on"));
}

TEST_P(OwnBarrierWithSeed, ClobbersAVectorRegister) {
  const Mismatch found = mismatch_of(Fault::kClobbersVector, GetParam());
  EXPECT_THAT(found.difference, ContainsRegex("^vector register (xmm|v)5 is clobbered"));
  EXPECT_THAT(found.state, HasSubstr("has room for 0"));
}

TEST(OwnBarrier, ClobbersAGeneralRegister) {
  EXPECT_THAT(mismatch_of(Fault::kClobbersRegister).difference,
              ContainsRegex("^register [rx]8 is clobbered"));
}

TEST(OwnBarrier, LacksItsFence) {
  EXPECT_THAT(mismatch_of(Fault::kNoFence).difference, HasSubstr("StoreLoad fence"));
}

TEST(OwnBarrier, NeverEnds) {
  const Mismatch found = mismatch_of(Fault::kLoops);
  EXPECT_EQ(found.difference, "the code does not end");
  EXPECT_THAT(found.state, HasSubstr("the card is dirty"));
}

TEST(OwnBarrier, TheReportHasTheSeedTheListingAndTheConfig) {
  const Mismatch found = mismatch_of(Fault::kWrongYoungValue, 77);
  EXPECT_THAT(found.text(),
              AllOf(HasSubstr("with seed 77"), HasSubstr("  cmp "), HasSubstr("  ret")));
  EXPECT_EQ(VmConfig::parse(found.config)->young_card, 2);
  EXPECT_EQ(mismatch_of(Fault::kWrongYoungValue, 77).state, found.state);
}

// ---- C functions

TEST(OwnFunction, ACardMarkInCxx) {
  Checker checker{VmConfig({.barrier = Barrier::kCard})};
  static Address cards;
  cards = checker.config()->card_table_base;

  const auto store = +[](Thread, Ref object, Value value) {
    object.at<Value>(16) = value;
    *(cards + ((object.address() + 16).bits() >> 9)).as<std::uint8_t>() = 0;
  };
  const Report report = checker.check({.recipe = Recipe::kStore, .offset = 16}, store);
  EXPECT_TRUE(report.ok()) << report;

  // Marking the object's card is right for most objects, but not for one that crosses a card's
  // edge.
  const auto imprecise = +[](Thread, Ref object, Value value) {
    object.at<Value>(16) = value;
    *(cards + (object.address().bits() >> 9)).as<std::uint8_t>() = 0;
  };
  EXPECT_THAT(checker.check({}, imprecise).mismatch.value().difference,
              HasSubstr("the slot's card - 1"));
}

TEST(OwnFunction, AConditionalMarkMustNotWriteADirtyCard) {
  Checker checker{VmConfig({.barrier = Barrier::kCardCond})};
  VmSpec unconditional = *checker.config();
  unconditional.barrier = Barrier::kCard;
  Specimen specimen = Specimen::of({});
  specimen.is_callable = true;
  const Sample sample = emit_sample(VmConfig(unconditional), specimen);
  const Code code(sample.bytes, sample.info);
  EXPECT_THAT(checker.check({}, code).mismatch.value().difference, HasSubstr("should only read"));
}

TEST(OwnFunction, TheInterpreterPathAgreesWithItself) {
  Checker checker{VmConfig({.barrier = Barrier::kG1})};
  static const VmConfig* config;
  static TypeInfo type;
  config = &checker.config();
  type = checker.type(LayoutHelper::array(true, 16, 3));
  const auto allocate = +[](Thread thread, std::uint64_t length) {
    return Interpreter(*config, thread).allocate_array(type, length);
  };
  const Report report = checker.check({.recipe = Recipe::kAllocateArray, .type = type}, allocate);
  EXPECT_TRUE(report.ok()) << report;
}

// ---- The checker's own manners

TEST(Checker, RefusesWhatMakesNoSense) {
  Checker checker{VmConfig({})};
  const auto nothing = +[] {};
  const auto refuses = [](const char* words) { return ThrowsMessage<Error>(HasSubstr(words)); };
  EXPECT_THAT([&] { checker.check({.recipe = Recipe::kAllocate}, nothing); }, refuses("type()"));
  const TypeInfo instance = checker.type(LayoutHelper::instance(16));
  EXPECT_THAT([&] { checker.check({.recipe = Recipe::kAllocateArray, .type = instance}, nothing); },
              refuses("must be an array"));
  EXPECT_THAT([&] { checker.check({}, Candidate(Address())); }, refuses("null"));
  EXPECT_THAT([&] { checker.check({}, Candidate(Address::of(nothing), 0, Convention{Reg(3)})); },
              refuses("store takes 2, not 0"));
  EXPECT_THAT([&] { checker.check({.facts = kNonNull | kNull}, nothing); },
              refuses("no state fits"));
  EXPECT_THAT(
      [&] { checker.check(Specimen::of({}, kHostIsa == Isa::kX64 ? Isa::kA64 : Isa::kX64)); },
      refuses("other ISA"));
  Specimen in_thread = Specimen::of({});
  in_thread.inputs[0] = in_thread.options.thread;
  in_thread.stub.facts = kRoot;
  EXPECT_THAT([&] { checker.check(in_thread); }, refuses("cannot put"));
}

TEST(Checker, GivesTheSignalHandlersBack) {
  struct sigaction before{};
  struct sigaction after{};
  sigaction(SIGSEGV, nullptr, &before);
  EXPECT_THAT(mismatch_of(Fault::kWrongYoungValue).difference, Not("none"));
  sigaction(SIGSEGV, nullptr, &after);
  EXPECT_EQ(before.sa_sigaction, after.sa_sigaction);
}

TEST(Checker, TwoOfOneConfigLiveSideBySideOnTwoThreads) {
  const VmConfig config(
      {.barrier = Barrier::kG1, .heap_base = Address(1 << 30), .heap_bytes = 1 << 26});
  Checker first(config);
  Checker second(config);
  EXPECT_NE(first.config()->heap_base, second.config()->heap_base);
  std::thread other([&] { EXPECT_TRUE(second.check(Specimen::of({})).ok()); });
  EXPECT_TRUE(first.check(Specimen::of({})).ok());
  other.join();
}

}  // namespace
}  // namespace weir::testing
