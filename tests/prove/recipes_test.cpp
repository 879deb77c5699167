// Weir's own code, in the configs, registers and options that `weir prove` does not choose.

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include "verify/generate/random_config.h"
#include "verify/generate/random_specimen.h"
#include "verify/proofs/subject.h"
#include "verify/sandbox/calling_convention.h"
#include "weir/testing/prover.h"

namespace weir::testing {
namespace {

bool is_as_far_as_proofs_go(const Proof& proof, const Stub& stub) {
  const Recipe recipe = stub.recipe;
  if (proof.verdict == Proof::Verdict::kUnknown) {
    return recipe == Recipe::kAllocateFixedArray && stub.length > 256 &&
           proof.reason == "the object has over 65536 bytes";
  }
  const bool may_loop = is_range(recipe) || is_type_check(recipe) ||
                        recipe == Recipe::kAllocateArray || recipe == Recipe::kClone;
  return may_loop ? proof.ok() : proof.verdict == Proof::Verdict::kProved;
}

TEST(ProvingRecipes, TheStoresOfHotSpot) {
  int config_count = 0;
  for (const auto& file : std::filesystem::directory_iterator(WEIR_FIXTURES)) {
    if (!file.path().filename().string().starts_with("jdk")) continue;
    ++config_count;
    const Prover prover(VmConfig::load(file));
    for (const Isa isa : {Isa::kX64, Isa::kA64}) {
      const Proof proof = prover.prove(Specimen::of({.recipe = Recipe::kStore}, isa));
      EXPECT_EQ(proof.verdict, Proof::Verdict::kProved) << file << proof;
    }
  }
  EXPECT_GE(config_count, 8);
}

// WEIR_PROOF_SEEDS=100 takes that many configs, with the usual bounds.
TEST(ProvingRecipes, InRandomConfigsRegistersAndOptions) {
  const char* const given = std::getenv("WEIR_PROOF_SEEDS");
  const std::uint64_t seeds = given != nullptr ? std::strtoull(given, nullptr, 10) : 3;
  const ProofOptions options =
      given != nullptr ? ProofOptions() : ProofOptions{.max_slots = 1, .max_body_bytes = 8};
  const Machine machine;
  const std::vector<Assembler> assemblers = assemblers_for(kHostIsa);
  const Isa other_isa = kHostIsa == Isa::kX64 ? Isa::kA64 : Isa::kX64;

  for (std::uint64_t seed = 1; seed <= seeds; ++seed) {
    Random random(seed);
    const Sandbox sandbox(random_spec(random), WindowAt::kRegionBorder, machine);
    const Prover prover(sandbox.config());
    for (const RecipeInfo& info : all_recipes()) {
      const Specimen own =
          generate_specimen(sandbox, info.recipe, assemblers[seed % assemblers.size()], random);
      Specimen other = Specimen::of(own.stub, other_isa);
      other.is_callable = own.is_callable;
      other.options.far_branches = random.one_in(2);
      for (const Specimen& specimen : {own, other}) {
        const Proof proof = prover.prove(specimen, options);
        EXPECT_TRUE(is_as_far_as_proofs_go(proof, specimen.stub))
            << "seed " << seed << ": " << proof << prover.config().to_json();
      }
    }
  }
}

TEST(ProvingRecipes, ALoopStatesItsBound) {
  const Prover prover{VmConfig({})};
  const auto bound_of = [&](const Stub& stub) {
    const Proof proof = prover.prove(Specimen::of(stub), {.max_body_bytes = 16});
    EXPECT_TRUE(proof.ok()) << proof;
    EXPECT_EQ(proof.verdict == Proof::Verdict::kProvedBounded, !proof.bound.empty());
    return proof.bound;
  };
  const TypeInfo array = prover.type(LayoutHelper::array(true, 16, 3));
  EXPECT_EQ(bound_of({.recipe = Recipe::kFillSlots}), "at most 2 slots");
  EXPECT_EQ(bound_of({.recipe = Recipe::kAllocateArray, .type = array}),
            "at most 32 bytes in an object that is made inline");
  EXPECT_EQ(bound_of({.recipe = Recipe::kIsSubtype}),
            "at most 3 in a list of supertypes that is searched");
  // The one loops a known number of times, and the other not at all.
  EXPECT_EQ(bound_of({.recipe = Recipe::kAllocateFixedArray, .type = array, .length = 100}), "");
  EXPECT_EQ(bound_of({.recipe = Recipe::kIsInstance, .type = array}), "");
}

TEST(ProvingRecipes, AHugeConstantSizeIsUnknown) {
  const Prover prover{VmConfig({})};
  const Stub stub{.recipe = Recipe::kAllocateFixedArray,
                  .type = prover.type(LayoutHelper::array(true, 16, 3)),
                  .length = 8190};
  EXPECT_EQ(prover.prove(Specimen::of(stub)).verdict, Proof::Verdict::kProved);
  Stub longer = stub;
  ++longer.length;
  EXPECT_EQ(prover.prove(Specimen::of(longer)).reason, "the object has over 65536 bytes");
}

// ---- A collection. Each test changes what a poll promises, so that its code breaks the promise.

class ProvingACollection : public ::testing::TestWithParam<Isa> {
 protected:
  static constexpr Reg kLive{3};

  void SetUp() override {
    Specimen poll = Specimen::of({.recipe = Recipe::kPoll}, GetParam());
    poll.live = {kLive};
    subject_ = proofs::subject_of(prover_.config(), poll);
    ASSERT_EQ(difference(*prover_.config()), "");
  }

  std::string difference(const VmSpec& spec) const {
    const Proof proof = proofs::prove(VmConfig(spec), subject_, {}).proof;
    return proof.counterexample ? proof.counterexample->difference : proof.reason;
  }

  const Prover prover_{VmConfig({.frame_link_offset = 64, .anchor_sp_offset = 72})};
  proofs::Subject subject_;
};
INSTANTIATE_TEST_SUITE_P(, ProvingACollection, ::testing::Values(Isa::kX64, Isa::kA64));

TEST_P(ProvingACollection, NeedsAStackMapOfTheLiveRegisters) {
  subject_.live = {};
  EXPECT_THAT(difference(*prover_.config()), ::testing::HasSubstr("no stack map"));
}

TEST_P(ProvingACollection, NeedsTheFrameRecordAndTheAnchor) {
  VmSpec swapped = *prover_.config();
  std::swap(swapped.frame_link_offset, swapped.anchor_sp_offset);
  EXPECT_THAT(difference(swapped), ::testing::HasSubstr("the sp in the anchor"));

  VmSpec unlinked = *prover_.config();
  unlinked.anchor_fp_offset = std::exchange(unlinked.frame_link_offset, 80);
  subject_.clobbers.add(c_convention(GetParam()).fp);
  EXPECT_THAT(difference(unlinked), ::testing::HasSubstr("without a frame record"));
}

// This thunk does not reload a live register from the record, where a collection updates it.
TEST(ProvingACollectionOnX64, MovesWhatIsLive) {
  const Prover prover{VmConfig({.frame_link_offset = 64})};
  Specimen poll = Specimen::of({.recipe = Recipe::kPoll}, Isa::kX64);
  poll.live = {Reg(14)};
  proofs::Subject subject = proofs::subject_of(prover.config(), poll);

  // r14 outlives the call, so `pop r14` can become `pop r15`, which the next pop undoes.
  const std::array<std::uint8_t, 4> pops{0x41, 0x5e, 0x41, 0x5f};
  const auto found = std::ranges::search(subject.sample.bytes, pops);
  ASSERT_FALSE(found.empty());
  found[1] = 0x5f;
  const Proof stale = proofs::prove(prover.config(), subject, {}).proof;
  ASSERT_TRUE(stale.counterexample) << stale;
  EXPECT_THAT(stale.counterexample->difference, ::testing::StartsWith("register r14 is"));

  // If r14 is not live, the same bytes are right.
  subject.live = {};
  for (StackMap& map : subject.sample.info.stack_maps) map.refs.clear();
  EXPECT_TRUE(proofs::prove(prover.config(), subject, {}).proof.ok());
}

}  // namespace
}  // namespace weir::testing
