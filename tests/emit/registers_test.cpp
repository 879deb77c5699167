// Registers and the stack: what slow paths keep, and which assignments work or are refused.

#include "tests/emit/support.h"

namespace weir::testing {
namespace {

// The checker fills every register, vectors at their full width, and its runtime trashes all that a
// C function may. It also misaligns the stack, and watches the red zone.
TEST(SlowPaths, KeepEveryRegisterThatIsNotDeclaredClobbered) {
  Checker checker{VmConfig(spec_of(Barrier::kG1))};
  for (const RecipeInfo& info : all_recipes()) {
    for (const Assembler assembler : assemblers_for(kHostIsa)) {
      Specimen specimen = Specimen::of(stub_of(info.recipe, checker.type({})), kHostIsa, assembler);
      specimen.options.force_slow_paths = true;
      EXPECT_PASSES(checker.check(specimen, {.cases = 100}));
    }
  }
}

TEST(SlowPaths, UpdateEveryLiveRegister) {
  Rig rig(spec_of(Barrier::kCard));
  Specimen specimen = Specimen::of(stub_of(Recipe::kAllocate, rig.sandbox.type({}, false)));
  const RegSet taken =
      kHostAbi.reserved | RegSet{specimen.result, specimen.options.thread, Reg(30),
                                 specimen.options.temps[0], specimen.options.temps[1]};
  for (std::uint32_t id = 0; id < kHostAbi.general_count; ++id) {
    if (!taken.contains(Reg(id))) specimen.live.add(Reg(id));
  }
  EXPECT_EQ(rig.compare(rig.build(specimen), {.runtime_result = 0x4000'0000}), "");
  const MachineState& state = rig.machine.state();
  EXPECT_EQ(state.out.general[3], state.in.general[3] + MockRuntime::kMoveBytes);
}

TEST(SlowPaths, AlignTheStackOfALeafThatPushed) {
  Checker checker{VmConfig(spec_of(Barrier::kG1))};
  for (int pushed = 0; pushed <= 15; ++pushed) {
    const auto repeat = [pushed](Emitter& e, const std::vector<std::uint8_t>& x64,
                                 const std::vector<std::uint8_t>& a64) {
      for (int i = 0; i < pushed; ++i) {
        e.builder().backend().encoder().embed(kHostIsa == Isa::kX64 ? x64 : a64);
      }
    };
    const Code code = load_bare(assemble(checker.config(), c_function_options(), [&](Emitter& e) {
      repeat(e, {0x53}, {0xf3, 0x0f, 0x1f, 0xf8});  // push rbx; str x19, [sp, #-16]!
      e.store({{kArgument1, 16}}, kArgument2);
      repeat(e, {0x5b}, {0xf3, 0x07, 0x41, 0xf8});  // pop rbx; ldr x19, [sp], #16
      emit_return(e);
    }));
    EXPECT_PASSES(checker.check({}, Candidate(code.start()), {.cases = 200}));
  }
}

TEST(SlowPaths, AlignTheStackOfAFrame) {
  Checker checker{VmConfig(spec_of(Barrier::kG1))};
  RegSet spills;
  for (std::uint32_t id = 0; id < kHostAbi.general_count; ++id) {
    if ((kHostAbi.caller_saved | kHostAbi.reserved).contains(Reg(id))) continue;
    spills.add(Reg(id));
    for (const std::uint32_t fp_spills : {0U, 0x100U, 0xff00U}) {
      const Code code = load_bare(assemble(checker.config(), c_function_options(), [&](Emitter& e) {
        e.begin_function("framed", FrameInfo::with(8, spills, fp_spills));
        e.builder().move(Reg(id), 0);
        e.store({{kArgument1, 16}}, kArgument2);
        e.leave();
        e.end_function();
      }));
      EXPECT_PASSES(checker.check({}, Candidate(code.start()), {.cases = 100}));
    }
  }
}

// ---- Assignments

std::vector<Reg*> roles_of(Specimen& specimen) {
  std::vector<Reg*> roles{&specimen.options.thread};
  if (specimen.result.is_valid()) roles.push_back(&specimen.result);
  for (Reg& input : specimen.inputs) roles.push_back(&input);
  for (Reg& temp : specimen.options.temps) roles.push_back(&temp);
  return roles;
}

// Each role in each register, which is often that of another role. The ones that an ISA treats
// specially are among them: rax, rcx, rsp, rbp, r12, r13, x16, x17, x30.
TEST(Assignments, AreRightOrRefused) {
  int right = 0;
  int refused = 0;
  for (const RefCodec refs : {RefCodec::compressed(Address(0x3000'1000)), RefCodec::nanbox()}) {
    Checker checker{VmConfig(spec_of(Barrier::kG1, refs))};
    for (const Recipe recipe : {Recipe::kStore, Recipe::kStoreElement, Recipe::kCompareAndSwap,
                                Recipe::kAllocateArray, Recipe::kObjectSize}) {
      const Assembler assembler =
          refs.has_tags() ? assemblers_for(kHostIsa).back() : Assembler::kAsmjit;
      Specimen specimen = Specimen::of(stub_of(recipe, checker.type({})), kHostIsa, assembler);
      for (Reg* role : roles_of(specimen)) {
        const Reg usual = *role;
        for (std::uint32_t id = 0; id < kHostAbi.general_count; ++id) {
          *role = Reg(id);
          if (refusal_of([&] { emit_sample(checker.config(), specimen); }) != "no refusal") {
            ++refused;
            continue;
          }
          // No array is its own index.
          const Reg base = specimen.inputs[0];
          if (recipe == Recipe::kStoreElement && base == specimen.inputs[1]) continue;
          EXPECT_PASSES(checker.check(specimen, {.cases = 20}));
          ++right;
        }
        *role = usual;
      }
    }
  }
  EXPECT_GT(right, 500);
  EXPECT_GT(refused, 200);
}

TEST(Assignments, ARootMayLieOnTheStackOrInTheThread) {
  Rig rig(spec_of(Barrier::kG1));
  const EmitterOptions options = c_function_options();
  const SlotAt in_thread{{options.thread, 512}, SlotKind::kValue};
  const SlotAt on_stack{{kHostAbi.sp, 8}, SlotKind::kValue};
  const Code code = load_bare(assemble(rig.sandbox.config(), options, [&](Emitter& e) {
    e.begin_function("roots", FrameInfo::with(16));
    e.store(on_stack, kArgument1, kRoot);
    e.load(kArgument2, on_stack);
    e.store(in_thread, kArgument2, kRoot);
    e.leave();
    e.end_function();
  }));
  code.entry<void(Thread, Value)>()(rig.sandbox.thread, Value(0x4000'1230));
  EXPECT_EQ(rig.thread_word(512), 0x4000'1230U);
}

TEST(Refusals, NameTheRegisterAndItsRoles) {
  const VmConfig config(spec_of(Barrier::kG1));
  for (const Isa isa : kIsas) {
    for (const Assembler assembler : assemblers_for(isa)) {
      const auto refusal = [&](Recipe recipe, const std::function<void(Specimen&)>& change) {
        Specimen specimen = Specimen::of(stub_of(recipe, {Address(0x1000)}), isa, assembler);
        change(specimen);
        return refusal_of([&] { emit_sample(config, specimen); });
      };
      const std::string temp = isa == Isa::kX64 ? "r10" : "x9";
      EXPECT_HAS(refusal(Recipe::kStore, [](Specimen& s) { s.inputs[1] = s.options.temps[0]; }),
                 "the value " + temp + " is also a temporary");
      EXPECT_HAS(refusal(Recipe::kStore, [](Specimen& s) { s.inputs[0] = s.options.temps[0]; }),
                 "the base " + temp + " is also a temporary");
      EXPECT_HAS(
          refusal(Recipe::kStoreElement, [](Specimen& s) { s.inputs[1] = s.options.temps[0]; }),
          "the index " + temp + " is also a temporary");
      EXPECT_HAS(refusal(Recipe::kStore, [](Specimen& s) { s.inputs[1] = s.options.thread; }),
                 "is also the thread register");
      EXPECT_HAS(
          refusal(Recipe::kStore, [](Specimen& s) { s.options.temps[1] = s.options.temps[0]; }),
          "listed twice");
      EXPECT_HAS(refusal(Recipe::kStore, [](Specimen& s) { s.options.temps.pop_back(); }),
                 "more temporaries");
      EXPECT_HAS(refusal(Recipe::kStore, [](Specimen& s) { s.options.thread = {}; }), "thread");
      EXPECT_HAS(refusal(Recipe::kStore, [](Specimen& s) { s.stub.facts = kNonNull | kNull; }),
                 "contradicts");
      EXPECT_HAS(refusal(Recipe::kExchange, [](Specimen& s) { s.result = s.inputs[1]; }),
                 "is also an input");
      EXPECT_HAS(refusal(Recipe::kAllocate, [](Specimen& s) { s.live.add(s.result); }),
                 "also listed as live");
      for (std::uint32_t id = 0; id < 32; ++id) {
        if (!c_convention(isa).reserved.contains(Reg(id))) continue;
        const std::string reserved = name_of(isa, Reg(id)) + ", which is reserved";
        EXPECT_HAS(refusal(Recipe::kStore, [id](Specimen& s) { s.inputs[1] = Reg(id); }), reserved);
        EXPECT_HAS(refusal(Recipe::kStore, [id](Specimen& s) { s.options.temps[0] = Reg(id); }),
                   reserved);
        EXPECT_HAS(refusal(Recipe::kLoad, [id](Specimen& s) { s.result = Reg(id); }), reserved);
      }
    }
  }
}

TEST(Refusals, AWriteToTheStackOrTheThreadMustClaimRoot) {
  const VmConfig config(spec_of(Barrier::kCard));
  const EmitterOptions options = c_function_options();
  const Reg third = kHostAbi.arguments[3];
  for (const Reg base : {kHostAbi.sp, options.thread}) {
    const SlotAt slot{{base, 8}};
    assemble(config, options, [&](Emitter& e) {
      EXPECT_HAS(refusal_of([&] { e.store(slot, kArgument1); }), "claim kRoot");
      EXPECT_HAS(refusal_of([&] { e.exchange(third, slot, kArgument1); }), "claim kRoot");
      EXPECT_HAS(refusal_of([&] { e.fill_slots(slot, third, kArgument1); }), "claim kRoot");
      EXPECT_HAS(refusal_of([&] { e.copy_slots(slot, {{kArgument1}}, third); }), "claim kRoot");
      e.copy_slots({{kArgument1}}, slot, third);
      e.store_owned(kArgument1, slot, kArgument2);
    });
  }
}

TEST(Refusals, AMissingLabelOrRoot) {
  assemble(VmConfig(spec_of(Barrier::kCard)), c_function_options(), [](Emitter& e) {
    EXPECT_HAS(refusal_of([&] { e.bind({}); }), "no label");
    EXPECT_HAS(refusal_of([&] { e.offset_of({}); }), "no label");
    EXPECT_HAS(refusal_of([&] { e.branch_unless_ref(kArgument1, {}); }), "no label");
    // Only the cold path of this one goes to the label.
    EXPECT_HAS(refusal_of([&] { e.branch_unless_subtype(kArgument1, kArgument2, {}); }),
               "no label");
    EXPECT_HAS(refusal_of([&] { e.load_root(kArgument1, {}); }), "null");
    EXPECT_HAS(refusal_of([&] { e.store_root({}, kArgument1); }), "null");
    emit_return(e);
  });
}

TEST(Frames, MaySpillEveryVectorThatTheIsaHas) {
  const VmConfig config(spec_of(Barrier::kCard));
  const auto spilling = [&](Isa isa, int vector) {
    const auto begin = [&](Emitter& e) {
      e.begin_function("f", FrameInfo::with(0, {}, 1U << vector));
    };
    return refusal_of([&] { assemble(config, c_function_options(isa), begin, isa); });
  };
  EXPECT_EQ(spilling(Isa::kA64, 31), "no refusal");
  EXPECT_EQ(spilling(Isa::kX64, 15), "no refusal");
  EXPECT_HAS(spilling(Isa::kX64, 16), "does not exist");
}

TEST(Refusals, EmitNothing) {
  const VmConfig config(spec_of(Barrier::kG1));
  EmitterOptions options = c_function_options();
  options.temps.resize(2);
  const auto store = [](Emitter& e) { e.store({{kArgument1, 16}}, kArgument2); };
  const auto after_a_refusal = assemble(config, options, [&](Emitter& e) {
    // The copy finds itself short of temporaries only halfway.
    EXPECT_THROW(e.copy_slots({{kArgument1}}, {{kArgument2}}, kHostAbi.arguments[3]), Error);
    store(e);
  });
  EXPECT_EQ(after_a_refusal, assemble(config, options, store));
}

// Enough stores to fill several lists of waiting cold paths, and to refuse at every place in one.
TEST(Refusals, LeaveWaitingColdPathsAsTheyWere) {
  Checker checker{VmConfig(spec_of(Barrier::kG1))};
  EmitterOptions options = c_function_options();
  options.temps.resize(2);
  const auto stores = [&](bool with_refusals) {
    return assemble(checker.config(), options, [&](Emitter& e) {
      for (int i = 0; i < 100; ++i) {
        if (with_refusals) {
          EXPECT_THROW(e.copy_slots({{kArgument1}}, {{kArgument2}}, kHostAbi.arguments[3]), Error);
        }
        // Only the last store runs, and its cold paths are in the last list.
        const Label next = e.new_label();
        if (i < 99) e.builder().jump(next);
        e.store({{kArgument1, 16}}, kArgument2);
        e.bind(next);
      }
      emit_return(e);
    });
  };
  EXPECT_EQ(stores(true), stores(false));
  const Code code = load_bare(stores(true));
  EXPECT_PASSES(checker.check({}, Candidate(code.start()), {.cases = 200}));
}

TEST(Refusals, NameAnEntryThatTheConfigLacks) {
  VmSpec spec = spec_of(Barrier::kG1);
  spec.entries.card_queue_full = {};
  EXPECT_HAS(refusal_of([&] { emit_sample(VmConfig(spec), Specimen::of({})); }), "card_queue_full");
}

}  // namespace
}  // namespace weir::testing
