// A stack that cannot be walked stops the program with its cause, and bad code is refused.
#include <thread>

#include "src/code/code_registry.h"
#include "tests/frames/fixture.h"

namespace weir::test {
namespace {

using FramesDeathTest = AssemblerTest;
INSTANTIATE_TEST_SUITE_P(, FramesDeathTest, testing::Values(Setting{}), setting_name);

TEST_P(FramesDeathTest, CodeThatIsNotAttached) {
  begin("collects");
  call_runtime(collect_young);
  end();
  const Code code = gc.finish();
  EXPECT_DEATH(run<void>(code), "no stack map for return address .*not attached to this heap");
}

TEST_P(FramesDeathTest, AFrameLayoutThatDoesNotAdvance) {
  begin("stuck");
  call_runtime(collect_young);
  end();
  const Code code = gc.finish();
  // It finds the return address of its own call, at the site of the exit trampoline.
  CodeInfo info = code.info();
  info.ranges.front().frame = {kSp, 0, -8 - ops.backend().site_bytes(), {}};
  const Registration attached = heap.register_code(code.start(), info);
  EXPECT_DEATH(run<void>(code), "the frame of 'stuck' does not end above its sp");
}

TEST_P(FramesDeathTest, AFunctionEnteredWithoutMutatorCall) {
  begin("collects");
  call_runtime(collect_young);
  end();
  const Code code = load(gc);
  EXPECT_DEATH(code.entry<void(Thread)>()(mutator.thread()),
               "the caller of 'collects': the function was entered without Mutator::call");
}

TEST_P(FramesDeathTest, ALeafCallOfAFunctionThatCollects) {
  const Label callee = gc.new_label();
  begin("careless");
  gc.call_leaf(callee);
  end();
  gc.bind(callee);
  begin("collects");
  call_runtime(collect_young);
  end();
  EXPECT_DEATH(run<void>(load(gc)), "no stack map for return address .* in 'careless'.*with call");
}

TEST_P(FramesDeathTest, ALeafCallOfCxxThatCollects) {
  begin("careless");
  gc.call_leaf(Address::of(collect_young));
  end();
  EXPECT_DEATH(run<void>(load(gc)), "under 'careless' found no exit record.*use call_runtime");
}

TEST_P(FramesDeathTest, ACollectingStubCalledAsAFunction) {
  const Label stub = gc.new_label();
  begin("careless");
  call(stub);
  end();
  gc.bind(stub);
  gc.emit_callable({.recipe = Recipe::kAllocateFixedArray,
                    .type = heap.define_data_array("bytes", 1),
                    .length = heap.options().max_bytes / 2});
  const Code code = load(gc);
  EXPECT_DEATH((run<void>(code), run<void>(code), run<void>(code)),
               "references of 'careless' cannot be found.*call_runtime");
}

TEST_P(FramesDeathTest, FramelessCodeThatCollectsUnderAFunction) {
  const Label frameless = gc.new_label();
  begin("careless");
  call(frameless);
  end();
  gc.bind(frameless);
  gc.call_runtime(Address::of(collect_young));
  ops.emit({.code = detail::OpCode::kTrap});
  EXPECT_DEATH(run<void>(load(gc)), "references of 'careless' cannot be found.*call_runtime");
}

// The emitter refuses such a map, but one that is written by hand can have it.
TEST_P(FramesDeathTest, ACallerSavedRegisterListedAcrossACall) {
  const Label callee = gc.new_label();
  begin("careless");
  call(callee);
  end();
  gc.bind(callee);
  begin("collects");
  call_runtime(collect_young);
  end();
  gc.flush_cold_paths();
  CodeInfo info = gc.info();
  info.stack_maps[0].refs = {kArgument[1]};
  Code code(gc.bytes(), info);
  code.attach(heap);
  EXPECT_DEATH(run<void>(code), "'careless' lists register .* not callee-saved");
}

TEST_P(FramesDeathTest, ACallFromADetachedOrParkedThread) {
  begin("allocates");
  gc.allocate_array(kArgument[1], heap.define_data_array("bytes", 1), 1 << 20);
  end();
  const Label stub = gc.emit_callable({.recipe = Recipe::kAllocate, .type = cell});
  const Code code = load(gc);
  const auto call_parked = [&] {
    const Parked parked(mutator);
    run<void>(code);
  };
  EXPECT_DEATH(call_parked(), "parked");

  const auto call_detached = [&] {
    const Thread gone = Mutator(heap).thread();
    code.entry<Ref(Thread)>(gc.offset_of(stub))(gone);
  };
  const Parked parked(mutator);
  EXPECT_DEATH(std::thread(call_detached).join(), "detached");
}

TEST_P(FramesDeathTest, AFalseFact) {
  const auto checking = make_emitter(Tool::kAsmjit, heap.config(), {.check_facts = true});
  const Label entry = checking->emit_callable({.offset = next.offset, .facts = kNonNull});
  const Code code = load(*checking);
  const auto store = code.entry<void(Thread, Ref, Value)>(checking->offset_of(entry));
  const Ref object = make_cell(0);
  store(mutator.thread(), object, mutator.box(object));
  EXPECT_DEATH(store(mutator.thread(), object, Value()), "kNonNull");
}

TEST_P(FramesDeathTest, CodeForAnotherConfigIsRefused) {
  const Heap other({.max_bytes = 8 << 20});
  const std::shared_ptr<Emitter> foreign = make_emitter(Tool::kAsmjit, other.config());
  foreign->emit_callable({.recipe = Recipe::kStore});
  EXPECT_THAT([&] { load(*foreign); }, ThrowsMessage<Error>(HasSubstr("for another config")));
}

// ---- The registry by itself

constexpr Address kStart(0x10000);

CodeInfo one_call() {
  return {.fingerprint = 7,
          .size_bytes = 64,
          .ranges = {{.name = "a", .begin = 0, .end = 16}, {.name = "b", .begin = 32, .end = 64}},
          .stack_maps = {{.return_offset = 16}, {.return_offset = 64}}};
}

TEST(CodeRegistry, FindsACallByTheByteBeforeItsReturnAddress) {
  detail::CodeRegistry registry(7);
  registry.add(kStart, one_call());
  registry.add(kStart + 64, one_call());
  detail::CodeRegistry::Reader reader(registry);
  EXPECT_FALSE(reader.find_call(kStart).block);
  EXPECT_EQ(reader.find_call(kStart + 16).range->name(), "a");
  EXPECT_EQ(reader.find_call(kStart + 15).map, nullptr);
  EXPECT_EQ(reader.find_call(kStart + 17).range, nullptr);
  EXPECT_EQ(reader.find_call(kStart + 64).start, kStart);
  EXPECT_EQ(reader.find_call(kStart + 128).map->return_offset, 64U);
  EXPECT_FALSE(reader.find_call(kStart + 129).block);
}

TEST(CodeRegistry, RefusesWhatItCouldNotWalk) {
  detail::CodeRegistry registry(7);
  const detail::CodeRegistry::Entry first = registry.add(kStart, one_call());
  const auto refused = [&](Address start, const char* why, void (*spoil)(CodeInfo&)) {
    CodeInfo info = one_call();
    spoil(info);
    EXPECT_THAT([&] { registry.add(start, info); }, ThrowsMessage<Error>(HasSubstr(why)));
  };
  for (const int distance : {-63, 0, 63}) refused(kStart + distance, "overlaps", [](CodeInfo&) {});
  const Address free = kStart + 64;
  refused(free, "another config", [](CodeInfo& info) { info.fingerprint = 8; });
  refused(free, "runs on", [](CodeInfo& info) { info.isa = kIsX64 ? Isa::kA64 : Isa::kX64; });
  refused(free, "empty", [](CodeInfo& info) { info.size_bytes = 0; });
  refused(free, "'b' is out of order", [](CodeInfo& info) { info.ranges[1].begin = 8; });
  refused(free, "no return address", [](CodeInfo& info) { info.ranges[0].is_mapped = true; });
  refused(free, "in no code range", [](CodeInfo& info) { info.stack_maps[0].return_offset = 20; });
  refused(free, "register 40", [](CodeInfo& info) { info.stack_maps[0].refs = {Reg(40)}; });
  refused(free, "base is not listed",
          [](CodeInfo& info) { info.stack_maps[0].derived = {{kSaved[0], kSaved[1]}}; });
  refused(free, "sp + -8", [](CodeInfo& info) { info.stack_maps[0].refs = {Location::stack(-8)}; });
  refused(free, "sp + 4", [](CodeInfo& info) { info.stack_maps[0].values = {Location::stack(4)}; });
  refused(free, "sp + 16", [](CodeInfo& info) {
    info.ranges[0].frame = FrameLayout{kSp, 32, -8, {{3, false, -16}}};
    info.ranges[0].is_mapped = true;
    info.stack_maps[0].refs = {Location::stack(8), Location::stack(16)};
  });
  refused(free, "twice", [](CodeInfo& info) {
    info.stack_maps[0].refs = {kSaved[0], kSaved[1]};
    info.stack_maps[0].derived = {{kSaved[0], kSaved[1]}};
  });
  refused(free, "register 30", [](CodeInfo& info) { info.stack_maps[0].refs = {Reg(30)}; });

  registry.remove(first);
  registry.add(kStart + 1, one_call());
}

TEST(CodeRegistry, ServesSeveralThreads) {
  detail::CodeRegistry registry(7);
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&registry, start = kStart + 64 * i] {
      for (int round = 0; round < 200; ++round) {
        const detail::CodeRegistry::Entry entry = registry.add(start, one_call());
        EXPECT_EQ(detail::CodeRegistry::Reader(registry).find_call(start + 16).start, start);
        registry.remove(entry);
        EXPECT_FALSE(detail::CodeRegistry::Reader(registry).find_call(start + 16).block);
      }
    });
  }
}

}  // namespace
}  // namespace weir::test
