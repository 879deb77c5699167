// Constants, distances, ranges and sizes at their edges, and false facts.

#include <sys/mman.h>

#include <cstring>

#include "tests/emit/support.h"
#include "verify/run/set_up.h"

namespace weir::testing {
namespace {

void expect_all_pass(Checker& checker, std::initializer_list<Recipe> recipes) {
  for (const Recipe recipe : recipes) {
    for (const Assembler assembler : assemblers_for(kHostIsa)) {
      const Stub stub = stub_of(recipe, checker.type({}));
      EXPECT_PASSES(checker.check(Specimen::of(stub, kHostIsa, assembler), {.cases = 60}));
    }
  }
}

// ---- Reach

TEST(Reach, ThreadOffsetsAtTheEdgesOfEachEncoding) {
  for (const std::int32_t offset : {127, 128, 4095, 4096, 32760, 32768, -128, -129, -256, -257}) {
    for (std::int32_t VmSpec::* field :
         {&VmSpec::satb_active_offset, &VmSpec::satb_index_offset,
          &VmSpec::card_queue_buffer_offset, &VmSpec::tlab_top_offset, &VmSpec::tlab_end_offset,
          &VmSpec::poll_offset}) {
      VmSpec spec = spec_of(Barrier::kG1);
      spec.*field = field == &VmSpec::satb_active_offset ? offset : offset & ~7;
      Checker checker{VmConfig(spec)};
      expect_all_pass(checker, {Recipe::kStore, Recipe::kAllocate, Recipe::kPoll});
    }
  }
}

TEST(Reach, EntriesJustInsideAndOutsideADirectCall) {
  constexpr std::int64_t kStep = 64 << 10;
  Checker checker{VmConfig(spec_of(Barrier::kG1))};
  const auto bytes = assemble(checker.config(), c_function_options(), [](Emitter& e) {
    e.store({{kArgument1, 16}}, kArgument2);
    emit_return(e);
  });
  const Address entry(align_down(checker.config()->entries.satb_queue_full.address.bits(), kStep));

  int placed = 0;
  for (const std::int64_t reach : {1LL << 27, 1LL << 31, -(1LL << 27), -(1LL << 31)}) {
    for (const std::int64_t margin : {-2 * kStep, 2 * kStep}) {
      void* const wanted = (entry + reach + margin).as<void>();
      void* const place =
          mmap(wanted, kStep, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      ASSERT_NE(place, MAP_FAILED);
      placed += place == wanted ? 1 : 0;
      std::memcpy(place, bytes.data(), bytes.size());
      ASSERT_EQ(mprotect(place, kStep, PROT_READ | PROT_EXEC), 0);
      __builtin___clear_cache(static_cast<char*>(place), static_cast<char*>(place) + bytes.size());
      EXPECT_PASSES(checker.check({}, Candidate(Address::of(place)), {.cases = 100}));
      munmap(place, kStep);
    }
  }
  EXPECT_GE(placed, 2) << "the address space is too crowded to test any edge";
}

// With tagged references a store has tbz and cbz on AArch64, which reach 32 KiB and 1 MiB.
std::vector<std::uint8_t> with_distant_cold_paths(const VmConfig& config, Isa isa, Recipe recipe,
                                                  std::size_t gap_bytes, bool far_branches) {
  EmitterOptions options = c_function_options(isa);
  options.far_branches = far_branches;
  const auto inputs =
      std::span(c_convention(isa).arguments).subspan(1, info_of(recipe).input_count);
  const auto body = [&](Emitter& e) {
    e.emit({.recipe = recipe}, {}, inputs);
    emit_return(e);
    e.builder().backend().encoder().embed(std::vector<std::uint8_t>(gap_bytes));
  };
  return assemble(config, options, body, isa);
}

TEST(Reach, ColdPathsBeyondAShortBranch) {
  Checker checker{VmConfig(spec_of(Barrier::kG1, RefCodec::tagged()))};
  for (const Recipe recipe : {Recipe::kStore, Recipe::kPoll}) {
    for (const auto& [gap_bytes, far_branches] : {std::pair(40U << 10, false), {2U << 20, true}}) {
      const Code code = load_bare(
          with_distant_cold_paths(checker.config(), kHostIsa, recipe, gap_bytes, far_branches));
      EXPECT_PASSES(checker.check({.recipe = recipe}, Candidate(code.start()), {.cases = 300}));
    }
    EXPECT_HAS(refusal_of([&] {
                 with_distant_cold_paths(checker.config(), Isa::kA64, recipe, 2 << 20, false);
               }),
               "far_branches");
  }
}

TEST(Reach, ARuntimeCallOfADistantLabel) {
  Rig rig(spec_of(Barrier::kCard));
  for (const Isa isa : kIsas) {
    EmitterOptions options = c_function_options(isa);
    options.far_branches = true;
    const auto body = [](Emitter& e) {
      const Label callee = e.new_label();
      e.begin_function("caller", {});
      e.call_runtime(callee);
      e.leave();
      e.end_function();
      e.builder().backend().encoder().embed(std::vector<std::uint8_t>(2 << 20));
      e.bind(callee);
      e.builder().move(Reg(0), 42);
      emit_return(e);
    };
    const std::vector<std::uint8_t> bytes = assemble(rig.sandbox.config(), options, body, isa);
    if (isa != kHostIsa) continue;
    EXPECT_EQ(load_bare(bytes).entry<int(Thread)>()(rig.sandbox.thread), 42);
  }
}

// ---- Cards

// The heap lies where the table of each base can be mapped, if any place allows that.
TEST(Cards, TheBiasedBaseIsAnyNumber) {
  int kept = 0;
  for (const std::uint64_t base : {0ULL, -4096ULL, (1ULL << 31) - 1, 1ULL << 31, 1ULL << 46}) {
    for (const Barrier barrier : kPresets) {
      VmSpec spec = spec_of(barrier);
      spec.card_table_base = Address(base);
      Checker checker{VmConfig(spec)};
      kept += checker.config()->card_table_base == spec.card_table_base ? 1 : 0;
      expect_all_pass(checker, {Recipe::kStore, Recipe::kFillSlots});
    }
  }
  // A sanitizer's shadow memory takes the tables at 2^31.
  const bool is_sanitized = !std::string_view(WEIR_SANITIZE).empty();
  EXPECT_GE(kept, is_sanitized ? 8 : 20);
}

TEST(Cards, ARootOutsideTheHeapMarksNone) {
  for (const Barrier barrier : kPresets) {
    Rig rig(spec_of(barrier));
    Case c = rig.plain_store();
    c.slot = rig.sandbox.native.begin;
    const Routine root_store = rig.build(Specimen::of({.facts = kRoot}));
    EXPECT_EQ(rig.compare(root_store, c), "");

    // Without the fact, the same store meets a guard page.
    Routine heap_store = rig.build(Specimen::of({}));
    heap_store.setting = root_store.setting;
    EXPECT_HAS(rig.compare(heap_store, c), "faults on the slot's card");
  }
}

TEST(Cards, TheHeapsLastWordMarksTheLastCard) {
  for (const Barrier barrier : kPresets) {
    Rig rig(spec_of(barrier), WindowAt::kHeapEnd);
    Case c = rig.plain_store();
    c.slot = rig.sandbox.heap.end() - 8;
    c.value = Value(rig.sandbox.heap.begin.bits());
    for (const Recipe recipe : {Recipe::kStore, Recipe::kFillSlots}) {
      EXPECT_EQ(rig.compare(rig.build(Specimen::of({.recipe = recipe})), c), "");
      EXPECT_EQ(rig.card(c.slot), rig.sandbox.spec().dirty_card);
    }
  }
}

// ---- Ranges

TEST(Ranges, OverACardEdgeOverlappingBothWays) {
  for (const Barrier barrier : kPresets) {
    for (const RefCodec refs : {RefCodec::raw(), RefCodec::compressed()}) {
      Rig rig(spec_of(barrier, refs));
      const std::int64_t step = refs.slot_bytes();
      const Routine copy = rig.build(Specimen::of({.recipe = Recipe::kCopySlots}));
      for (const std::uint64_t count : {0U, 1U, 64U, 65U}) {
        for (const std::int64_t distance : {-2048L, -step, 0L, step, 63 * step, 64 * step}) {
          // The queues fill midway, more than once.
          Case c = rig.plain_store();
          c.slot = c.slot - step;
          c.source = c.slot + distance;
          std::tie(c.count, c.marking, c.noise, c.card_room, c.refill_room) =
              std::tuple(count, 1, 7, 1, 5);
          EXPECT_EQ(rig.compare(copy, c), "") << count << " slots from " << distance;
          EXPECT_EQ(rig.card(c.slot) == rig.sandbox.spec().dirty_card, count != 0);
        }
      }
    }
  }
}

TEST(Ranges, StartAtAnOffsetPast2GiB) {
  Rig rig(spec_of(Barrier::kG1));
  const Reg index = kArgument2;
  const Reg count = kHostAbi.arguments[3];
  const Code code = load_bare(assemble(rig.sandbox.config(), c_function_options(), [&](Emitter& e) {
    e.copy_slots({{kArgument1, 16, index, 3}}, {{kArgument1, 24, index, 3}}, count);
    emit_return(e);
  }));

  const Address slot = rig.plain_store().slot;
  for (const std::uint64_t first : {1ULL << 28, 1ULL << 29, (1ULL << 32) + 1}) {
    set_up({&rig.sandbox, {}}, rig.plain_store());
    *(slot + 8).as<std::uint64_t>() = first;
    code.entry<void(Thread, Address, std::uint64_t, std::uint64_t)>()(
        rig.sandbox.thread, slot - 16 - 8 * first, first, 1);
    EXPECT_EQ(*slot.as<std::uint64_t>(), first);
    EXPECT_EQ(rig.card(slot), rig.sandbox.spec().dirty_card);
  }
}

// ---- Array sizes

TEST(Arrays, AnImpossibleLengthFailsAndLeavesTheTlab) {
  for (const int length_bytes : {4, 8}) {
    VmSpec spec = spec_of(Barrier::kCard);
    spec.array_length_bytes = static_cast<std::uint8_t>(length_bytes);
    Rig rig(spec);
    for (std::uint8_t shift = 0; shift <= 3; ++shift) {
      Stub stub{.recipe = Recipe::kAllocateArray,
                .type = rig.sandbox.type(LayoutHelper::array(false, 16, shift), false)};
      const Routine variable = rig.build(Specimen::of(stub));
      stub.recipe = Recipe::kAllocateFixedArray;
      for (const std::uint64_t length :
           {~0ULL, 1ULL << 29, (1ULL << 31) - 1, (1ULL << 32) - 1, 1ULL << 61}) {
        stub.length = length;
        const Routine fixed = rig.build(Specimen::of(stub));
        const Case c{
            .length = length, .tlab_top = rig.sandbox.window.begin, .tlab_room_bytes = 4096};
        for (const Routine* routine : {&variable, &fixed}) {
          EXPECT_EQ(rig.compare(*routine, c), "") << length << " << " << int{shift};
          EXPECT_EQ(rig.result(*routine), kFailureMark);
          EXPECT_EQ(rig.thread_word(spec.tlab_top_offset), c.tlab_top.bits());
        }
      }
    }
  }
}

TEST(Arrays, AnExactFitIsInlineAndOneWordLessIsNot) {
  Rig rig(spec_of(Barrier::kCard));
  const Stub stub{.recipe = Recipe::kAllocateArray,
                  .type = rig.sandbox.type(LayoutHelper::array(false, 16, 0), false)};
  const Routine routine = rig.build(Specimen::of(stub));
  Case c{.length = 9,
         .tlab_top = rig.sandbox.window.begin,
         .tlab_room_bytes = 32,
         .runtime_result = 0x4000'0000};
  EXPECT_EQ(rig.compare(routine, c), "");
  EXPECT_EQ(rig.result(routine), c.tlab_top.bits());
  EXPECT_EQ(rig.thread_word(rig.sandbox.spec().tlab_top_offset), c.tlab_top.bits() + 32);

  c.tlab_room_bytes = 24;
  EXPECT_EQ(rig.compare(routine, c), "");
  EXPECT_EQ(rig.result(routine), c.runtime_result);
}

// ---- Allocation that the catalogue of stubs does not reach

// A C function of the thread, with the result in its place.
Routine allocating_function(Rig& rig, const Stub& stub,
                            const std::function<void(Emitter&, Reg)>& body) {
  Routine routine{.setting = {&rig.sandbox, stub}};
  use_c_convention(routine);
  routine.code = load_bare(assemble(rig.sandbox.config(), c_function_options(), [&](Emitter& e) {
    body(e, kArgument1);
    e.builder().move(kHostAbi.result, kArgument1);
    emit_return(e);
  }));
  routine.entry = routine.code.start();
  return routine;
}

TEST(Allocation, ExhaustionWithoutALabelIsReported) {
  Rig rig(spec_of(Barrier::kCard));
  const Stub stub = stub_of(Recipe::kAllocate, rig.sandbox.type({}, false));
  const Routine routine = allocating_function(
      rig, stub, [&](Emitter& e, Reg object) { e.allocate(object, stub.type); });
  EXPECT_EQ(rig.compare(routine, {.runtime_result = 0x4000'0000}), "");
  EXPECT_HAS(rig.compare(routine, {.runtime_result = 0}), "calls fail(1)");
}

TEST(Allocation, UnpublishedSkipsOnlyTheListedFields) {
  Rig rig(spec_of(Barrier::kCard));
  const Stub stub = stub_of(Recipe::kAllocate, rig.sandbox.type({}, false));
  const Routine routine = allocating_function(rig, stub, [&](Emitter& e, Reg object) {
    e.allocate_unpublished(object, stub.type, {{.offset = 16}});
    e.publish();
  });
  EXPECT_HAS(rig.compare(routine, {.tlab_top = rig.sandbox.window.begin, .tlab_room_bytes = 24}),
             "the word at the new object + 16 is");
  EXPECT_EQ(*(rig.sandbox.window.begin + 8).as<std::uint64_t>(), 0U);
}

// ---- check_facts

TEST(CheckFacts, EachFalseFactStopsWithItsFailure) {
  Rig rig(spec_of(Barrier::kG1, RefCodec::tagged()));
  const Case honest = rig.plain_store();
  const auto failure_of = [&](Facts facts, const std::function<void(Case&)>& lie) {
    Specimen specimen = Specimen::of({.facts = facts});
    specimen.options.check_facts = true;
    Case c = honest;
    lie(c);
    EXPECT_EQ(rig.compare(rig.build(specimen), c), "");
    const MachineState& state = rig.machine.state();
    EXPECT_EQ(state.ending, Ending::kStopped);
    EXPECT_EQ(static_cast<EntryId>(state.call.gate), EntryId::kFail);
    return static_cast<Failure>(state.call.arguments[1]);
  };
  const auto as_it_is = [](Case&) {};
  EXPECT_EQ(failure_of(kNonNull, [](Case& c) { c.value = Value(); }), Failure::kNotNonNull);
  EXPECT_EQ(failure_of(kNonNull, [](Case& c) { c.value = Value(42); }), Failure::kNotNonNull);
  EXPECT_EQ(failure_of(kNull, as_it_is), Failure::kNotNull);
  EXPECT_EQ(failure_of(kNotRef, as_it_is), Failure::kNotNonRef);
  EXPECT_EQ(failure_of(kUninitialized, [](Case& c) { c.old = c.value; }),
            Failure::kNotUninitialized);
  EXPECT_EQ(failure_of(kRoot, as_it_is), Failure::kNotRoot);
  EXPECT_EQ(failure_of({}, [&](Case& c) { c.slot = rig.sandbox.native.begin; }),
            Failure::kSlotOutsideHeap);
  EXPECT_EQ(failure_of(kFresh, [](Case& c) { c.is_fresh = false; }), Failure::kNotFresh);
}

}  // namespace
}  // namespace weir::testing
