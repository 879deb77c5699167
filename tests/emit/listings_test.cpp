// What the code looks like: its length, its fences, and golden listings.

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iostream>
#include <sstream>

#include "tests/emit/support.h"
#include "verify/report/describe_specimen.h"

namespace weir::testing {
namespace {

constexpr TypeInfo kListedType{Address(0x1000), {}, 48};

std::vector<Instruction> hot_path(const Sample& sample) {
  return disassemble(std::span(sample.bytes).first(sample.hot_bytes), sample.info.isa);
}

// ---- Length

// An instruction is executed if the run traps when a trap takes its place.
std::size_t count_executed(Rig& rig, const Specimen& specimen, const Case& c) {
  Routine routine = rig.build(specimen);
  const Sample sample = *routine.sample;
  EXPECT_EQ(rig.compare(routine, c), "");

  const auto traps_at = [&](std::uint32_t begin, std::uint32_t end) {
    std::vector<std::uint8_t> bytes = sample.bytes;
    // int3, or udf
    std::memset(&bytes[begin], kHostIsa == Isa::kX64 ? 0xcc : 0, end - begin);
    routine.code = load_bare(bytes);
    routine.entry = routine.code.start();
    rig.runner.run(routine, c);
    return rig.machine.state().ending == Ending::kFaulted;
  };
  const auto size = static_cast<std::uint32_t>(sample.bytes.size());
  EXPECT_FALSE(sample.cold_offset < size && traps_at(sample.cold_offset, size))
      << "a cold path runs";
  return static_cast<std::size_t>(std::ranges::count_if(
      hot_path(sample),
      [&](const Instruction& one) { return traps_at(one.offset, one.offset + one.size_bytes); }));
}

TEST(Length, CrossRegionStoreExecutesFewInstructions) {
  for (const Barrier barrier : {Barrier::kCard, Barrier::kG1, Barrier::kG1Lean}) {
    Rig rig(spec_of(barrier));
    ASSERT_EQ(rig.sandbox.spec().card_table_base, Address());
    Case c = rig.plain_store();
    c.card =
        barrier == Barrier::kG1 ? rig.sandbox.spec().young_card : rig.sandbox.spec().dirty_card;
    for (const Assembler assembler : assemblers_for(kHostIsa)) {
      const std::size_t count = count_executed(rig, Specimen::of({}, kHostIsa, assembler), c);
      std::cout << name_of(barrier) << ", " << name_of(assembler) << ": " << count << "\n";
      EXPECT_LE(count, barrier == Barrier::kCard ? 4U : 14U);
      EXPECT_GE(count, 3U);
    }
  }
}

TEST(Length, AllocationExecutesFewInstructions) {
  Rig rig(spec_of(Barrier::kCard));
  const Stub stub = stub_of(Recipe::kAllocate, kListedType);
  const Stub wide = stub_of(Recipe::kAllocate, {Address(0xdb6d'b6d8)});
  const Case c{.tlab_top = rig.sandbox.window.begin, .tlab_room_bytes = 24};
  for (const Assembler assembler : assemblers_for(kHostIsa)) {
    const std::size_t count = count_executed(rig, Specimen::of(stub, kHostIsa, assembler), c);
    std::cout << "alloc, " << name_of(assembler) << ": " << count << "\n";
    EXPECT_LE(count, kHostIsa == Isa::kX64 ? 8U : 10U);
    EXPECT_GE(count, 6U);
    // A header that no single immediate holds costs one more.
    EXPECT_LE(count_executed(rig, Specimen::of(wide, kHostIsa, assembler), c), count + 1);
  }
}

// These hot paths have no loop, so their length bounds what the other ISA executes too.
TEST(Length, HotPathsAreShortOnBothIsas) {
  for (const Isa isa : kIsas) {
    const auto length = [isa](Barrier barrier, Recipe recipe, Facts facts = {}) {
      Stub stub = stub_of(recipe, kListedType);
      stub.facts = facts;
      return hot_path(emit_sample(VmConfig(spec_of(barrier)), Specimen::of(stub, isa))).size();
    };
    EXPECT_LE(length(Barrier::kCard, Recipe::kStore), 4U);
    EXPECT_LE(length(Barrier::kG1, Recipe::kStore), 14U);
    EXPECT_LE(length(Barrier::kG1Lean, Recipe::kStore), 14U);
    EXPECT_LE(length(Barrier::kCard, Recipe::kAllocate), isa == Isa::kX64 ? 8U : 10U);
    // One test and one branch; AArch64 cannot test memory, and loads first.
    EXPECT_LE(length(Barrier::kCard, Recipe::kPoll), isa == Isa::kX64 ? 2U : 3U);

    // Each fact removes code.
    for (const FactName& fact : kFactNames) {
      EXPECT_LT(length(Barrier::kG1, Recipe::kStore, fact.fact),
                length(Barrier::kG1, Recipe::kStore))
          << fact.name;
    }
    EXPECT_EQ(length(Barrier::kG1, Recipe::kStore, kFresh), 1U);
    EXPECT_EQ(length(Barrier::kG1, Recipe::kStore, kRoot), 1U);
  }
}

// ---- Fences. Neither an emulator nor a heap verifier shows one that is missing.

std::string listed(Barrier barrier, Recipe recipe, Isa isa, RefCodec refs = RefCodec::raw()) {
  Specimen specimen = Specimen::of(stub_of(recipe, kListedType), isa);
  specimen.options.annotate = true;
  return listing(emit_sample(VmConfig(spec_of(barrier, refs)), specimen));
}

bool has_in_order(const std::string& text, std::initializer_list<const char*> parts) {
  std::size_t at = 0;
  for (const char* part : parts) at = at == std::string::npos ? at : text.find(part, at + 1);
  return at != std::string::npos;
}

TEST(Fences, G1ReadsTheCardAgainAfterAStoreLoadFence) {
  for (const Recipe recipe : {Recipe::kStore, Recipe::kStoreRelease, Recipe::kStoreElement,
                              Recipe::kStoreOwned, Recipe::kCopySlots, Recipe::kFillSlots}) {
    const std::string x64 = listed(Barrier::kG1, recipe, Isa::kX64);
    const std::string a64 = listed(Barrier::kG1, recipe, Isa::kA64);
    EXPECT_TRUE(has_in_order(x64, {"  lock ", "  cmp byte", "  mov byte"})) << x64;
    EXPECT_TRUE(has_in_order(a64, {"  dmb ish\n", "  ldrb", "  strb"})) << a64;
  }
}

TEST(Fences, OtherPresetsHaveNone) {
  for (const Barrier barrier : {Barrier::kCard, Barrier::kCardCond, Barrier::kG1Lean}) {
    EXPECT_FALSE(has_in_order(listed(barrier, Recipe::kStore, Isa::kX64), {"  lock "}));
    EXPECT_FALSE(has_in_order(listed(barrier, Recipe::kStore, Isa::kA64), {"  dmb"}));
  }
}

TEST(Fences, AArch64PublishesAnObjectAfterAStoreStoreFence) {
  for (const Recipe recipe :
       {Recipe::kAllocate, Recipe::kAllocateArray, Recipe::kAllocateFixedArray, Recipe::kClone}) {
    const Specimen specimen = Specimen::of(stub_of(recipe, kListedType), Isa::kA64);
    const Instruction last =
        hot_path(emit_sample(VmConfig(spec_of(Barrier::kCard)), specimen)).back();
    EXPECT_EQ(last.mnemonic + " " + last.operands, "dmb ishst") << describe(specimen);
  }
}

// asmjit's own stlr() encodes STLLR, which orders less and which older CPUs lack.
TEST(Fences, AArch64AccessesHaveTheirOrder) {
  for (const RefCodec refs : {RefCodec::raw(), RefCodec::compressed()}) {
    EXPECT_HAS(listed(Barrier::kCard, Recipe::kStoreRelease, Isa::kA64, refs), "  stlr ");
    EXPECT_HAS(listed(Barrier::kCard, Recipe::kLoadAcquire, Isa::kA64, refs), "  ldar ");
    for (const Recipe recipe : {Recipe::kCompareAndSwap, Recipe::kExchange}) {
      const std::string text = listed(Barrier::kCard, recipe, Isa::kA64, refs);
      EXPECT_TRUE(has_in_order(text, {"  ldaxr ", "  stlxr "})) << text;
    }
  }
}

// ---- Golden listings. To renew them, run this test with WEIR_UPDATE_GOLDEN=1.

TEST(Golden, HotPathsOfTheMainStubs) {
  for (const Isa isa : kIsas) {
    std::string text;
    const auto add = [&](Barrier barrier, Recipe recipe, RefCodec refs = RefCodec::raw()) {
      const std::string whole = listed(barrier, recipe, isa, refs);
      text +=
          detail::concat("==== ", info_of(recipe).name, ", ", name_of(barrier), ", ",
                         name_of(refs.encoding), "\n", whole.substr(0, whole.find("cold paths:")));
    };
    for (const Barrier barrier : kPresets) add(barrier, Recipe::kStore);
    add(Barrier::kG1Lean, Recipe::kStore, RefCodec::compressed());
    add(Barrier::kG1Lean, Recipe::kStore, RefCodec::tagged());
    add(Barrier::kG1Lean, Recipe::kStore, RefCodec::nanbox());
    for (const Recipe recipe : {Recipe::kLoadWeak, Recipe::kAllocate, Recipe::kAllocateArray,
                                Recipe::kIsSubtype, Recipe::kPoll}) {
      add(Barrier::kG1Lean, recipe);
    }

    const std::string file = WEIR_GOLDEN + std::string(isa == Isa::kX64 ? "/x64.txt" : "/a64.txt");
    if (std::getenv("WEIR_UPDATE_GOLDEN") != nullptr) std::ofstream(file) << text;
    std::ostringstream golden;
    golden << std::ifstream(file).rdbuf();
    EXPECT_EQ(text, golden.str()) << "if the change is meant, run with WEIR_UPDATE_GOLDEN=1";
  }
}

TEST(Listing, KeepsInStepAfterBytesThatAreNoInstruction) {
  const std::uint8_t a64[] = {0xff, 0xff, 0xff, 0xff, 0xc0, 0x03, 0x5f, 0xd6, 0x01};
  EXPECT_EQ(listing(a64, {.isa = Isa::kA64}),
            "     0  .byte 0xff, 0xff, 0xff, 0xff\n     4  ret\n     8  .byte 0x1\n");
  const std::uint8_t x64[] = {0x06, 0xc3};
  EXPECT_EQ(listing(x64, {.isa = Isa::kX64}), "     0  .byte 0x6\n     1  ret\n");
}

}  // namespace
}  // namespace weir::testing
