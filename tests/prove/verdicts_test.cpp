// What is, and what is never, a pass. The code is given as bytes, so both ISAs run on any host.

#include <gmock/gmock.h>

#include <cstring>
#include <initializer_list>
#include <vector>

#include "tests/prove/matchers.h"
#include "weir/error.h"
#include "weir/testing/prover.h"

namespace weir::testing {
namespace {

using Bytes = std::vector<std::uint8_t>;

const Prover& card_prover() {
  static const Prover prover{VmConfig({.barrier = Barrier::kCard})};
  return prover;
}

// ---- A load, as a C function for x86-64

const Bytes kLoadField{0x48, 0x8b, 0x46, 0x10};  // mov rax, [rsi + 16]
const Bytes kRet{0xc3};

Bytes joined(std::initializer_list<Bytes> instructions) {
  Bytes bytes;
  for (const Bytes& one : instructions) bytes.insert(bytes.end(), one.begin(), one.end());
  return bytes;
}

Proof prove_load(std::initializer_list<Bytes> instructions) {
  return card_prover().prove({.recipe = Recipe::kLoad}, Isa::kX64, joined(instructions));
}

TEST(Verdicts, TheRightLoadIsProved) { EXPECT_THAT(prove_load({kLoadField, kRet}), IsProved()); }

TEST(Verdicts, AnUnknownInstructionIsNoPass) {
  EXPECT_THAT(prove_load({{0x0f, 0x31}, kLoadField, kRet}), IsUnknown("rdtsc"));
}

TEST(Verdicts, NorIsOneOnARarePath) {
  const Bytes skip_unless_42{0x48, 0x83, 0xf8, 0x2a, 0x75, 0x02};  // cmp rax, 42; jne +2
  EXPECT_THAT(prove_load({kLoadField, skip_unless_42, {0x0f, 0x31}, kRet}), IsUnknown("rdtsc"));
}

TEST(Verdicts, ACounterexampleIsStillSoughtOnTheOtherPaths) {
  const Bytes skip_if_42{0x48, 0x83, 0xf8, 0x2a, 0x74, 0x02};  // cmp rax, 42; je +2
  const Bytes skip_unless_42{0x48, 0x83, 0xf8, 0x2a, 0x75, 0x02};
  const Bytes clear{0x31, 0xc0};  // xor eax, eax
  for (const Bytes& skip : {skip_if_42, skip_unless_42})
    EXPECT_THAT(prove_load({kLoadField, skip, {0x0f, 0x31}, clear, kRet}),
                IsRefuted("the result is 0x0"));
}

TEST(Verdicts, BytesThatDoNotReturnAreRefuted) {
  EXPECT_THAT(prove_load({kLoadField}), IsRefuted("does not return"));
  EXPECT_THAT(prove_load({kLoadField, {0x0f, 0x0b}}), IsRefuted("ud2"));
  EXPECT_THAT(prove_load({kLoadField, {0xeb, 0xfe}}), IsRefuted("loops for ever"));
  EXPECT_THAT(prove_load({kLoadField, {0x50}, kRet}), IsRefuted("not its caller"));  // push rax
}

TEST(Verdicts, ALoopThatIsCutShortIsNoPass) {
  const Bytes count_down{0x48, 0x83, 0xe9, 0x01, 0x75, 0xfa};  // sub rcx, 1; jne -6
  const Bytes from_a_million{0xb9, 0x40, 0x42, 0x0f, 0x00};    // mov ecx, 1000000
  EXPECT_THAT(prove_load({from_a_million, count_down, kLoadField, kRet}),
              IsUnknown("has not returned"));
  EXPECT_THAT(prove_load({count_down, kLoadField, kRet}), IsUnknown("conditions"));
}

TEST(Verdicts, AnAccessOutsideTheAreasIsRefutedThoughItChangesNoResult) {
  const Bytes read_next{0x48, 0x8b, 0x4e, 0x18};    // mov rcx, [rsi + 24]
  const Bytes read_across{0x48, 0x8b, 0x4e, 0x11};  // mov rcx, [rsi + 17]
  const Bytes write_back{0x48, 0x89, 0x46, 0x10};   // mov [rsi + 16], rax
  EXPECT_THAT(prove_load({read_next, kLoadField, kRet}), IsRefuted("outside the memory"));
  EXPECT_THAT(prove_load({read_across, kLoadField, kRet}), IsRefuted("outside the memory"));
  EXPECT_THAT(prove_load({kLoadField, write_back, kRet}), IsRefuted("may only read"));
}

TEST(Verdicts, ACompareAndSwapThatNeverSucceedsNeedsWritableMemory) {
  const Bytes clear{0x31, 0xc0};                                  // xor eax, eax
  const Bytes swap_in_code{0xf0, 0x0f, 0xb0, 0x0d, 0, 0, 0, 0};   // lock cmpxchg [rip], cl
  const Bytes swap_on_stack{0xf0, 0x0f, 0xb0, 0x4c, 0x24, 0xf8};  // lock cmpxchg [rsp - 8], cl
  EXPECT_THAT(prove_load({clear, swap_on_stack, kLoadField, kRet}), IsProved());
  EXPECT_THAT(prove_load({clear, swap_in_code, kLoadField, kRet}), IsRefuted("writes 1 byte"));
}

TEST(Verdicts, TheCallersRegistersAndStackAreKept) {
  EXPECT_THAT(prove_load({kLoadField, {0x48, 0x89, 0xc3}, kRet}), IsRefuted("register rbx"));
  const Bytes write_above{0x48, 0x89, 0x44, 0x24, 0x08};  // mov [rsp + 8], rax
  EXPECT_THAT(prove_load({kLoadField, write_above, kRet}),
              IsRefuted("the caller's stack at sp + 0"));
}

TEST(Verdicts, OnlyTheRedZoneOutlastsASignal) {
  const auto via_stack = [](std::uint8_t low_byte) {
    return prove_load({kLoadField,
                       {0x48, 0x89, 0x84, 0x24, low_byte, 0xff, 0xff, 0xff},  // mov [rsp - n], rax
                       {0x48, 0x8b, 0x84, 0x24, low_byte, 0xff, 0xff, 0xff},  // and back
                       kRet});
  };
  EXPECT_THAT(via_stack(0x80), IsProved());
  EXPECT_THAT(via_stack(0x78), IsRefuted("the result"));
}

TEST(Verdicts, AFlagThatOneMakerLeavesUndefinedMayBeAnything) {
  const Bytes clear{0x31, 0xc9};                   // xor ecx, ecx
  const Bytes test_bit{0x0f, 0xba, 0xe1, 0x00};    // bt ecx, 0
  const Bytes trap_if_carry{0x73, 0x01, 0xcc};     // jae +1; int3
  const Bytes trap_unless_zero{0x74, 0x01, 0xcc};  // je +1; int3
  EXPECT_THAT(prove_load({clear, test_bit, trap_if_carry, kLoadField, kRet}), IsProved());
  EXPECT_THAT(prove_load({clear, test_bit, trap_unless_zero, kLoadField, kRet}), IsRefuted("int3"));
}

TEST(Verdicts, EveryStackPointerIsCovered) {
  const Bytes skip_unless_bit_20{0x48, 0xf7, 0xc4, 0, 0, 0x10, 0, 0x74, 0x02};  // test rsp; je +2
  EXPECT_THAT(prove_load({kLoadField, skip_unless_bit_20, {0x31, 0xc0}, kRet}),
              IsRefuted("the result"));
}

// ---- An exchange for AArch64, of a root so that it has no barrier

Proof prove_exchange(std::initializer_list<std::uint32_t> instructions) {
  Bytes bytes(4 * instructions.size());
  std::memcpy(bytes.data(), instructions.begin(), bytes.size());
  return card_prover().prove({.recipe = Recipe::kExchange, .offset = 0, .facts = kRoot}, Isa::kA64,
                             bytes);
}

constexpr std::uint32_t kLoad = 0xc85ffc20;   // ldaxr x0, [x1]
constexpr std::uint32_t kStore = 0xc803fc22;  // stlxr w3, x2, [x1]
constexpr std::uint32_t kRetry = 0x35ffffc3;  // cbnz w3, -8
constexpr std::uint32_t kReturn = 0xd65f03c0;

TEST(Verdicts, AnExclusiveStoreMayFail) {
  EXPECT_THAT(prove_exchange({kLoad, kStore, kRetry, kReturn}), IsProved());

  const Proof careless = prove_exchange({kLoad, kStore, kReturn});
  ASSERT_THAT(careless, IsRefuted("the slot is"));
  EXPECT_NE(careless.counterexample->replay, Counterexample::Replay::kConfirmed);
  // Two tries are not enough either.
  EXPECT_THAT(prove_exchange({kLoad, kStore, 0x34000063, kLoad, kStore, kReturn}),
              IsRefuted("the slot is"));
}

TEST(Verdicts, AnExclusiveStoreAfterAnotherAccessMayNeverSucceed) {
  const auto with = [](std::uint32_t between) {
    constexpr std::uint32_t kGrow = 0xd10043ff;      // sub sp, sp, 16
    constexpr std::uint32_t kShrink = 0x910043ff;    // add sp, sp, 16
    constexpr std::uint32_t kRetryAll = 0x35ffffa3;  // cbnz w3, -12
    return prove_exchange({kGrow, kLoad, between, kStore, kRetryAll, kShrink, kReturn});
  };
  EXPECT_THAT(with(0xd503201f), IsProved());                    // nop
  EXPECT_THAT(with(0xf90003e0), IsUnknown("the last access"));  // str x0, [sp]
  EXPECT_THAT(with(0xf94003e4), IsUnknown("the last access"));  // ldr x4, [sp]
  EXPECT_THAT(with(0xf9800020), IsUnknown("the last access"));  // prfm pldl1keep, [x1]
}

// It returns what its first try saw, whatever the one that succeeds has replaced.
TEST(Verdicts, AFailedExclusiveStoreStartsAfresh) {
  constexpr std::uint32_t kSkipIfStored = 0x34000083;   // cbz w3, +16
  constexpr std::uint32_t kLoadElsewhere = 0xc85ffc24;  // ldaxr x4, [x1]
  EXPECT_THAT(
      prove_exchange({kLoad, kStore, kSkipIfStored, kLoadElsewhere, kStore, kRetry, kReturn}),
      IsRefuted("does not lead back to its own load"));
}

// ---- Limits, bounds and preconditions

TEST(Verdicts, AnExhaustedLimitIsNoPass) {
  const Prover prover{VmConfig({.barrier = Barrier::kG1})};
  const Specimen store = Specimen::of({.recipe = Recipe::kStore});
  EXPECT_THAT(prover.prove(store), IsProved());
  EXPECT_THAT(prover.prove(store, {.solver_limit = 10}),
              IsUnknown("the solver reached its limit of 10"));
  EXPECT_THAT(prover.prove(store, {.solver_limit = 0}), IsUnknown("the solver reached its limit"));
  EXPECT_THAT(prover.prove(store, {.path_limit = 23}), IsUnknown("over 23 paths"));
  EXPECT_THAT(prover.prove(store, {.path_limit = 24}), IsProved());
}

TEST(Verdicts, PreconditionsThatContradictEachOtherAreNoPass) {
  // One register is both the object, which must be aligned, and the value, whose tag is odd.
  const Prover tagged{VmConfig({.refs = RefCodec::tagged()})};
  const Stub of_ref{.recipe = Recipe::kStore, .facts = kNonNull};
  const Convention shared{.thread = Reg(15), .inputs = {Reg(7), Reg(7)}};
  EXPECT_THAT(tagged.prove(of_ref, Isa::kX64, kRet, shared), IsUnknown("cannot hold together"));
  const Stub askew{.recipe = Recipe::kLoadRoot, .root = Address(0x1004)};
  EXPECT_THAT(card_prover().prove(askew, Isa::kX64, kRet), IsUnknown("a slot is aligned"));
}

// The heap is one card, and that card lies in its first slot.
TEST(Verdicts, NorAreAreasThatMustOverlap) {
  const Prover prover{VmConfig({.card_table_base = Address(0x10000 - (0x10000 >> 9)),
                                .heap_base = Address(0x10000),
                                .heap_bytes = 8})};
  Specimen store = Specimen::of({.recipe = Recipe::kStore});
  store.options.check_facts = true;
  EXPECT_THAT(prover.prove(store), IsUnknown("some memory must overlap"));
}

TEST(Verdicts, AFaultBeyondTheBoundIsFoundOnceThatIsRaised) {
  const Bytes fill = joined({
      {0x48, 0x83, 0xfa, 0x03, 0x74, 0x11},        // cmp rdx, 3; je done
      {0x48, 0x83, 0xea, 0x01, 0x72, 0x0b},        // next: sub rdx, 1; jb done
      {0x48, 0x89, 0x0c, 0xd6},                    // mov [rsi + rdx * 8], rcx
      {0xeb, 0xf4, 0xcc, 0xcc, 0xcc, 0xcc, 0xcc},  // jmp next
      kRet,
  });
  const Stub stub{.recipe = Recipe::kFillSlots, .facts = kRoot};
  const Proof bounded = card_prover().prove(stub, Isa::kX64, fill);
  EXPECT_EQ(bounded.verdict, Proof::Verdict::kProvedBounded) << bounded;
  EXPECT_EQ(bounded.bound, "at most 2 slots");

  const Proof further = card_prover().prove(stub, Isa::kX64, fill, {}, {.max_slots = 3});
  ASSERT_THAT(further, IsRefuted("of the target is"));
  EXPECT_THAT(further.counterexample->state, ::testing::HasSubstr("the count is 0x3\n"));
}

// The first path that shows this fault has a null value in the slot's region, which is at 0.
TEST(Verdicts, ACounterexampleThatCanBeMappedIsPreferred) {
  const Prover prover{VmConfig({.barrier = Barrier::kG1Lean, .region_shift = 12})};
  const Stub store{.recipe = Recipe::kStore, .facts = kUninitialized};
  const Proof proof = prover.prove(store, Isa::kX64, kRet);
  ASSERT_THAT(proof, IsRefuted("the slot is"));
  EXPECT_THAT(proof.counterexample->state,
              ::testing::ContainsRegex("the slot is at 0x[0-9a-f]{6,12}\n"));
}

TEST(Verdicts, ARequestThatMakesNoSenseIsRefused) {
  const auto refuses = [](const char* words) {
    return ::testing::ThrowsMessage<Error>(::testing::HasSubstr(words));
  };
  const Prover& prover = card_prover();
  const Stub load{.recipe = Recipe::kLoad};
  EXPECT_THAT([&] { prover.prove(load, Isa::kX64, {}); }, refuses("no bytes"));
  EXPECT_THAT([&] { prover.prove(load, Isa::kX64, kRet, Convention{Reg(15)}); },
              refuses("load takes 1, not 0"));
  EXPECT_THAT([&] { prover.prove({.recipe = Recipe::kLoadRoot}, Isa::kX64, kRet); },
              refuses("root"));
  EXPECT_THAT([&] { prover.prove(load, Isa::kA64, kRet); }, refuses("is it for x86-64?"));
  const auto within = [&](const ProofOptions& options) {
    return [&, options] { prover.prove(Specimen::of(load), options); };
  };
  EXPECT_THAT(within({.max_supertypes = 65}), refuses("max_supertypes must be from 1 to 64"));
  EXPECT_THAT(within({.max_slots = 0}), refuses("max_slots must be from 1 to 64"));
  EXPECT_THAT(within({.max_slots = ~0U}), refuses("max_slots"));
  EXPECT_THAT(within({.max_body_bytes = ~0U}), refuses("max_body_bytes"));
}

TEST(Verdicts, CodeForTheOtherIsaIsNoPass) {
  const Stub load{.recipe = Recipe::kLoad};
  const Bytes for_a64{0x20, 0x08, 0x40, 0xf9, 0xc0, 0x03, 0x5f, 0xd6};  // ldr x0, [x1, 16]; ret
  EXPECT_THAT(card_prover().prove(load, Isa::kA64, for_a64), IsProved());
  EXPECT_FALSE(card_prover().prove(load, Isa::kX64, for_a64).ok());
  EXPECT_FALSE(card_prover().prove(load, Isa::kA64, joined({kLoadField, {0xc3, 0, 0, 0}})).ok());
}

TEST(Verdicts, WhatNarrowsAProofIsAmongItsPreconditions) {
  const Bytes store_in_itself{0x48, 0x89, 0x76, 0x10, 0xc3};  // mov [rsi + 16], rsi; ret
  const Proof proof =
      card_prover().prove({.recipe = Recipe::kStore, .facts = kRoot}, Isa::kX64, store_in_itself,
                          Convention{.thread = Reg(15), .inputs = {Reg(6), Reg(6)}});
  EXPECT_THAT(proof, IsProved());
  EXPECT_THAT(proof.text(), ::testing::HasSubstr("the value is the object, in one register"));
  EXPECT_THAT(proof.text(), ::testing::ContainsRegex("the CPU has (16|32) vector registers"));
}

}  // namespace
}  // namespace weir::testing
