// Code stays loaded while its object is reachable or a frame runs it, and no longer.
#include <sys/wait.h>
#include <unistd.h>

#include <deque>
#include <optional>

#include "tests/code_objects/support.h"
#include "tests/heap/scripted_cycle.h"
#include "tests/support/fake_code.h"

namespace weir::test {
namespace {

using CodeObject = CodeHeapTest;
INSTANTIATE_TEST_SUITE_P(, CodeObject, testing::ValuesIn(kHeapKinds), kind_name);
using MarkedCodeObject = CodeHeapTest;
INSTANTIATE_TEST_SUITE_P(, MarkedCodeObject, testing::ValuesIn(kLowPauseKinds), kind_name);

constexpr Value kNoValue;
constexpr const char* kDeadOwner = "'owned' is running, but its code object has been found dead";

// Like a collection that an allocation causes.
void collect_without_unloading(Heap& heap) {
  detail::TimedPause pause = heap.runtime().parts.pause("test");
  heap.runtime().collector->collect_young(pause);
}

TEST_P(CodeObject, KeepsItsCodeAndUpdatesItsConstants) {
  const Cycle cycle = make_cycle();
  const Root object(heap, cycle.object);
  EXPECT_EQ(heap.type_of(object.ref()).name(), "Code");
  for (int round = 0; round < 4; ++round) {
    const Value before = run_reader(cycle.start);
    round < 2 ? heap.collect_young() : heap.collect();
    const Value after = run_reader(cycle.start);
    EXPECT_NE(after, before);
    EXPECT_EQ(number_in(after), 7U);
    EXPECT_EQ(mutator.load_ref(mutator.unbox(after), next), object.ref());
    EXPECT_EQ(code_of(mutator, object.ref()).start(), cycle.start);
  }
}

TEST_P(CodeObject, AYoungCycleDiesInAYoungCollection) {
  const Cycle cycle = make_cycle();
  EXPECT_TRUE(is_loaded(cycle.start));
  EXPECT_GT(heap.statistics().external_bytes, 800U);
  heap.collect_young();
  EXPECT_FALSE(is_loaded(cycle.start));
  EXPECT_EQ(heap.statistics().external_bytes, 0U);
}

TEST_P(CodeObject, AnOldCycleDiesInAFullCollection) {
  for (const auto collect : {&Heap::collect, &Heap::shrink}) {
    const Cycle cycle = make_cycle();
    Root object(heap, cycle.object);
    heap.collect();
    // The dead object's card is dirty.
    const Ref young = make_cell(8);
    mutator.store_owned(object.ref(), cycle.constant, mutator.box(young));
    object.set(Value());
    heap.collect_young();
    EXPECT_TRUE(is_loaded(cycle.start));
    (heap.*collect)();
    EXPECT_FALSE(is_loaded(cycle.start));
    heap.collect_young();
    heap.for_each_object([](Ref) { ADD_FAILURE() << "an object is left"; });
  }
}

TEST_P(CodeObject, AnOldOneKeepsAYoungConstantThatWasStoredLater) {
  const Cycle cycle = make_cycle();
  const Root object(heap, cycle.object);
  heap.collect();
  const Ref young = make_cell(8);
  mutator.store_owned(object.ref(), cycle.constant, mutator.box(young));
  heap.collect_young();
  EXPECT_EQ(number_in(run_reader(cycle.start)), 8U);
}

TEST_P(CodeObject, HasAnyNumberOfConstants) {
  const Root bare(heap, make_code_object(mutator, function([](Emitter&, detail::Builder& ops) {
                                           ops.move(kResult, 5);
                                         })));
  ConstantPool constants(heap);
  std::vector<Slot> slots(2000);
  for (std::uint64_t i = 0; i < slots.size(); ++i) slots[i] = constants.add(make_cell(i));
  const Root rich(heap, make_code_object(mutator, reader_of(slots[0]), std::move(constants)));
  heap.collect_young();
  heap.collect();
  EXPECT_EQ(mutator.call(code_of(mutator, bare.ref()).start(), mutator.thread()), 5U);
  for (std::uint64_t i = 0; i < slots.size(); ++i) ASSERT_EQ(number_in(mutator.load(slots[i])), i);
}

TEST_P(CodeObject, ARunningFrameAloneKeepsIt) {
  const Cycle cycle = make_cycle();
  const Value result = run_reader(cycle.start, [&] {
    for (const auto collect :
         {&Heap::collect_young, &Heap::collect_young, &Heap::collect, &Heap::shrink}) {
      (heap.*collect)();
      ASSERT_TRUE(is_loaded(cycle.start));
    }
  });
  EXPECT_EQ(number_in(result), 7U);
  EXPECT_EQ(code_of(mutator, mutator.load_ref(mutator.unbox(result), next)).start(), cycle.start);
  heap.collect();
  EXPECT_FALSE(is_loaded(cycle.start));
}

// Each owner is reported many times, and its garbage makes a compaction slide it.
TEST(SlidingCodeObject, IsForwardedOnceHoweverManyFramesRunIt) {
  HeapOptions options = options_for(kHeapKinds[0]);
  options.stress.always_move = false;
  CodeHeap world(options);
  std::deque<Root> garbage;
  for (int i = 0; i < 20'000; ++i) garbage.emplace_back(world.heap, world.make_cell(0));
  const CodeHeap::Cycle cycles[] = {world.make_cycle(), world.make_cycle()};
  const Ref before = world.mutator.load_ref(cycles[0].constant);

  std::uint32_t depth = 0;
  const CodeHeap::Callback descend = [&] {
    if (++depth == 500) {
      world.heap.collect();
      garbage.clear();
      return world.heap.collect();
    }
    ASSERT_EQ(world.number_in(world.run_reader(cycles[depth % 2].start, descend)), 7U);
  };
  descend();
  EXPECT_NE(world.mutator.load_ref(cycles[0].constant), before);
  world.heap.collect();
  EXPECT_FALSE(world.is_loaded(cycles[0].start) || world.is_loaded(cycles[1].start));
}

TEST_P(CodeObject, TheDeepestOfManyEmittedFramesKeepsIt) {
  // descend(thread, callback, depth): if (depth == 0) callback(); else descend(.., depth - 1);
  const std::shared_ptr<Emitter> gc = make_emitter(Tool::kAsmjit, heap.config());
  detail::Builder& ops = gc->builder();
  const Label entry = gc->new_label();
  const Label deeper = gc->new_label();
  gc->bind(entry);
  gc->begin_function("descend", FrameInfo::with(0, {kThread}));
  ops.move(kThread, kArgument[0]);
  ops.branch(kArgument[2], Cond::kNotEqual, 0, deeper);
  gc->call_runtime(Address::of(run_callback));
  gc->leave();
  gc->bind(deeper);
  ops.sub(kArgument[2], kArgument[2], 1);
  gc->call(entry);
  gc->leave();
  gc->end_function();
  const Address inner = code_of(mutator, make_code_object(mutator, gc->finish())).start();
  const Address outer =
      code_of(mutator, make_code_object(mutator, function([&](Emitter& caller, detail::Builder&) {
                                          caller.call(inner);
                                        })))
          .start();

  bool were_loaded = false;
  const Callback collect = [&] {
    heap.collect_young();
    heap.collect();
    were_loaded = is_loaded(outer) && is_loaded(inner);
  };
  mutator.call(outer, mutator.thread(), Address::of(&collect), std::uint64_t{10'000});
  EXPECT_TRUE(were_loaded);
  heap.collect();
  EXPECT_FALSE(is_loaded(outer) || is_loaded(inner));
}

TEST_P(CodeObject, SurvivesCollectionsInItsOwnAllocations) {
  HeapOptions options = options_for(GetParam());
  options.stress = StressOptions::all();
  CodeHeap world(options);
  for (std::uint64_t i = 0; i < 40; ++i) {
    ConstantPool constants(world.heap);
    const Slot constant = constants.add(world.make_cell(i));
    Code code = world.function([&](Emitter& gc, detail::Builder&) {
      for (int j = 0; j < 3; ++j) gc.allocate(kResult, world.cell);
      gc.load_root(kResult, constant);
    });
    const Address start = code.start();
    make_code_object(world.mutator, std::move(code), std::move(constants));
    ASSERT_EQ(world.number_in(world.mutator.call<Value>(start, world.mutator.thread())), i);
  }
}

TEST_P(CodeObject, AFinalizerMayRunAndReviveIt) {
  const Cycle cycle = make_cycle();
  Root revived(heap);
  mutator.add_finalizer(mutator.load_ref(cycle.constant), [&](Mutator&, Ref closure) {
    revived.set(closure);
    EXPECT_EQ(number_in(run_reader(cycle.start)), 7U);
  });
  heap.collect();
  ASSERT_TRUE(is_loaded(cycle.start));
  EXPECT_EQ(mutator.run_finalizers(), 1U);
  heap.collect();
  EXPECT_TRUE(is_loaded(cycle.start));
  revived.set(Value());
  heap.collect();
  EXPECT_FALSE(is_loaded(cycle.start));
}

TEST_P(CodeObject, AnAmbiguousWordKeepsItButNeverRevivesIt) {
  const Cycle cycle = make_cycle();
  Ref word = cycle.object;
  const Registration range = heap.add_ambiguous_roots("word", Address::of(&word), sizeof word);
  heap.collect_young();
  heap.collect();
  EXPECT_EQ(number_in(run_reader(cycle.start)), 7U);
  word = {};
  heap.collect();
  word = cycle.object;
  heap.collect();
  EXPECT_FALSE(is_loaded(cycle.start));
}

TEST_P(CodeObject, CodeThatWasMovedOutOutlivesIt) {
  const Ref object = make_code_object(mutator, function([](Emitter& gc, detail::Builder& ops) {
                                        gc.call_runtime(Address::of(collect_fully));
                                        ops.move(kResult, 5);
                                      }));
  const Code code = std::move(code_of(mutator, object));
  heap.collect();
  EXPECT_EQ(mutator.call(code.start(), mutator.thread()), 5U);
}

TEST_P(CodeObject, CodeThatWasMovedOutMayRunWhileItsObjectAwaitsUnloading) {
  const Slot constant = {Address::of(&kNoValue), SlotKind::kValue};
  const Code code = std::move(code_of(mutator, make_code_object(mutator, reader_of(constant))));
  collect_without_unloading(heap);
  ASSERT_TRUE(heap.runtime().weak_tables.owned_code.has_dead());
  EXPECT_EQ(run_reader(code.start(), [&] { heap.collect(); }), Value());
}

TEST_P(CodeObject, AFrameOfCodeThatHasBeenFoundDeadAborts) {
  const auto misuse = [] {
    HeapOptions options = options_for(GetParam());
    options.verify = false;
    CodeHeap world(options);
    const Cycle cycle = world.make_cycle();
    collect_without_unloading(world.heap);
    world.run_reader(cycle.start, [&] { world.heap.collect_young(); });
  };
  EXPECT_DEATH(misuse(), kDeadOwner);
}

TEST_P(CodeObject, AForkedChildUnloadsOnlyItsOwnCopy) {
  const Cycle cycle = make_cycle();
  Root object(heap, cycle.object);
  const pid_t child = fork();
  if (child == 0) {
    heap.collect();
    const bool has_run = number_in(run_reader(cycle.start)) == 7;
    object.set(Value());
    heap.collect();
    _exit(has_run && !is_loaded(cycle.start) ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(number_in(run_reader(cycle.start)), 7U);
}

// ---- Concurrent marking

TEST_P(MarkedCodeObject, AnOldCycleDiesInACycle) {
  const Cycle cycle = make_cycle();
  Root object(heap, cycle.object);
  run_cycle();
  EXPECT_EQ(number_in(run_reader(cycle.start)), 7U);
  object.set(Value());
  run_cycle();
  EXPECT_FALSE(is_loaded(cycle.start));
}

TEST_P(MarkedCodeObject, AFrameAtTheSnapshotKeepsIt) {
  const Cycle cycle = make_cycle();
  const Value result = run_reader(cycle.start, [&] {
    for (int round = 0; round < 2; ++round) {
      run_cycle();
      heap.collect_young();
      ASSERT_TRUE(is_loaded(cycle.start));
    }
  });
  EXPECT_EQ(number_in(result), 7U);
  EXPECT_GT(heap.statistics().mixed_collections, 0U);
}

TEST_P(MarkedCodeObject, AFrameThatBeganAfterTheSnapshotKeepsIt) {
  const Root closure(heap, make_cell(0));
  const Cycle cycle = make_cycle();
  mutator.store(closure.ref(), next, cycle.object);
  heap.start_marking();
  mutator.store(closure.ref(), next, Ref());
  EXPECT_EQ(number_in(run_reader(cycle.start, [&] { heap.finish_marking(); })), 7U);
  run_cycle();
  EXPECT_FALSE(is_loaded(cycle.start));
}

TEST_P(MarkedCodeObject, OneThatWasUnreachableAtTheSnapshotIsEnteredOnlyAfterKeepAlive) {
  const auto enter = [](bool keeps_alive) {
    HeapOptions options = options_for(GetParam());
    options.verify = true;
    CodeHeap world(options);
    const Cycle cycle = world.make_cycle();
    Root object(world.heap, cycle.object);
    world.heap.collect();
    const Ref from_weak_table = object.ref();
    object.set(Value());
    world.heap.start_marking();
    if (keeps_alive) world.mutator.keep_alive(from_weak_table);
    return world.number_in(world.run_reader(cycle.start, [&] { world.heap.finish_marking(); }));
  };
  EXPECT_EQ(enter(true), 7U);
  EXPECT_DEATH(enter(false), kDeadOwner);
}

TEST_P(MarkedCodeObject, AChainOfThemIsMarkedBeforeTheFirstRemark) {
  HeapOptions options = options_for(GetParam());
  options.manual_marking = false;
  CodeHeap world(options);
  ScriptedCycle script(world.mutator);
  test_support::FakeCode fake;
  const auto token = std::make_shared<int>();
  // It ends in an object whose field is not filled.
  Root head(world.heap, world.mutator.allocate(world.heap.type_of(world.make_cycle().object)));
  for (int i = 0; i < 3000; ++i) {
    ConstantPool constants(world.heap);
    for (int j = 0; j < i % 12; ++j) constants.add(Value());
    constants.add(head.ref());
    head.set(fake.make_object(world.mutator, constants, token));
  }

  struct Remarks : Listener {
    explicit Remarks(Heap& heap)
        : cycle(dynamic_cast<detail::LowPauseCollector&>(*heap.runtime().collector).cycle()) {}
    void on_phase_begin(Phase phase, Clock::time_point /*time*/) override {
      if (phase == Phase::kRemark) marked_bytes.push_back(cycle.marked_bytes());
    }
    const detail::ConcurrentCycle& cycle;
    std::vector<std::uint64_t> marked_bytes;
  } remarks(world.heap);
  const Registration listening = world.heap.add_listener(remarks);
  world.heap.start_marking();
  script.run();
  EXPECT_THAT(remarks.marked_bytes, testing::ElementsAre(3001 * (kHeaderBytes + sizeof(void*))));
  world.heap.collect_young();
  EXPECT_EQ(token.use_count() - 1, 3000);
}

TEST_P(MarkedCodeObject, OneMadeDuringMarkingKeepsItsOlderConstants) {
  ConstantPool constants(heap);
  const Slot constant = constants.add(make_cell(7));
  heap.start_marking();
  const Root object(heap, make_code_object(mutator, reader_of(constant), std::move(constants)));
  heap.finish_marking();
  heap.collect_young();
  EXPECT_EQ(number_in(run_reader(code_of(mutator, object.ref()).start())), 7U);
}

// Between a remark and its sweep the dead object is still there, on a dirty card.
TEST_P(MarkedCodeObject, ADeadOneIsNotTracedOnceItsConstantsAreFreed) {
  HeapOptions options = options_for(GetParam());
  options.manual_marking = false;
  CodeHeap world(options);
  ScriptedCycle script(world.mutator);
  const Root neighbour(world.heap, world.make_cell(0));
  const Cycle cycle = world.make_cycle();
  Root object(world.heap, cycle.object);
  world.heap.collect();
  const Ref young = world.make_cell(8);
  world.mutator.store_owned(object.ref(), cycle.constant, world.mutator.box(young));
  object.set(Value());

  world.heap.start_marking();
  while (world.heap.is_marking()) script.run(1);
  EXPECT_TRUE(world.is_loaded(cycle.start)) << "a pause unloads nothing";
  world.mutator.allocate_non_moving(world.cell);
  EXPECT_FALSE(world.is_loaded(cycle.start)) << "a slow allocation does";

  const Ref another = world.make_cell(9);
  world.mutator.store(neighbour.ref(), world.next, another);
  world.heap.collect_young();
  world.heap.for_each_object(
      [&](Ref found) { EXPECT_EQ(&world.heap.type_of(found), &world.cell); });
  script.run();
  EXPECT_EQ(world.heap.verify(), std::nullopt);
}

// ---- Unloading

TEST(Unloading, ASlowAllocationDoesABatchAndTheNextCodeObjectTheRest) {
  CellHeap world({.max_bytes = 8 << 20, .workers = 1});
  test_support::FakeCode fake;
  ConstantPool none(world.heap);
  const auto token = std::make_shared<int>();
  const auto loaded_count = [&] { return token.use_count() - 1; };
  for (int i = 0; i < 1000; ++i) fake.make_object(world.mutator, none, token);
  while (world.heap.statistics().young_collections == 0) world.make_cell(0);
  EXPECT_EQ(loaded_count(), 1000);
  world.mutator.allocate_non_moving(world.cell);
  EXPECT_THAT(loaded_count(), testing::AllOf(testing::Lt(1000), testing::Gt(900)));
  fake.make_object(world.mutator, none, token);
  EXPECT_EQ(loaded_count(), 1);
}

TEST(Unloading, HappensOutsideThePauseAndTheLock) {
  CellHeap world({.max_bytes = 8 << 20, .workers = 1});
  ConstantPool none(world.heap);
  std::optional<bool> was_locked;
  const auto note = [&](void*) { was_locked = world.heap.runtime().lock.is_held(); };
  test_support::FakeCode().make_object(world.mutator, none, {nullptr, note});
  world.heap.collect();
  EXPECT_EQ(was_locked, false);
}

TEST(Unloading, TheEndOfTheHeapDoesTheRest) {
  const auto token = std::make_shared<int>();
  {
    CodeHeap world(options_for(kHeapKinds[0]));
    test_support::FakeCode fake;
    ConstantPool constants(world.heap);
    const Root old(world.heap, fake.make_object(world.mutator, constants, token));
    world.heap.collect();
    constants.add(old.ref());
    constants.add_weak(old.ref());
    fake.make_object(world.mutator, constants, token);
    world.make_cycle();
    EXPECT_EQ(token.use_count(), 3);
  }
  EXPECT_EQ(token.use_count(), 1);
}

}  // namespace
}  // namespace weir::test
