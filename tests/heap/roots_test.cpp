// Roots, threads, and what the verifier says when a rule is broken.
#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <thread>

#include "tests/heap/world.h"
#include "weir/code_info.h"

namespace weir::test {
namespace {

HeapOptions moving(RefEncoding refs = RefEncoding::kRaw) {
  HeapOptions options = checked();
  options.refs = refs;
  options.stress.always_move = true;
  return options;
}

TEST(Roots, EveryKindKeepsItsObjectAndFollowsIt) {
  for (const RefEncoding refs : {RefEncoding::kRaw, RefEncoding::kCompressed, RefEncoding::kTagged,
                                 RefEncoding::kNanBox, RefEncoding::kTagged32}) {
    World world(moving(refs));
    Heap& heap = world.heap;
    const Root global(heap);
    HandleScope scope(world.mutator);
    ShadowFrame<2> frame(world.mutator);
    ConstantPool constants(heap);
    const Type& owner = heap.define_type({.name = "Owner", .static_slots = 2});
    std::array<std::uint64_t, 5> native{};
    const Slot raw{Address::of(&native[2]), SlotKind::kRaw};
    const Slot encoded{Address::of(&native[3]), SlotKind::kEncoded};
    const Slot traced{Address::of(&native[4]), SlotKind::kValue};
    const std::array registrations{
        heap.add_roots("range", {Address::of(native.data()), SlotKind::kValue}, 2),
        heap.add_roots("raw", raw), heap.add_roots("encoded", encoded),
        heap.add_roots("traced", [&](SlotVisitor& visitor) { visitor.visit(traced); })};
    const std::array<Slot, 9> slots{global.slot(),
                                    scope.hold(Value()).slot(),
                                    frame[1].slot(),
                                    constants.add(Value()),
                                    owner.static_slot(1),
                                    {Address::of(&native[1]), SlotKind::kValue},
                                    raw,
                                    encoded,
                                    traced};
    for (std::size_t i = 0; i < slots.size(); ++i)
      world.mutator.store(slots[i], world.make(i), kRoot);

    for (int round = 0; round < 3; ++round) {
      std::vector<Ref> before;
      before.reserve(slots.size());
      for (const Slot slot : slots) before.push_back(world.mutator.load_ref(slot));
      round == 0 ? heap.collect_young() : heap.collect();
      for (std::size_t i = 0; i < slots.size(); ++i) {
        EXPECT_NE(world.mutator.load_ref(slots[i]), before[i]) << i;
        EXPECT_EQ(world.number(world.mutator.load_ref(slots[i])), i);
      }
    }
  }
}

TEST(Roots, TheyEndWithTheirOwners) {
  World world;
  {
    const Root global = world.hold(1);
    HandleScope scope(world.mutator);
    scope.hold(world.make(2));
    ConstantPool constants(world.heap);
    constants.add(world.make(3));
    const CodeInfo info{.fingerprint = world.heap.config().fingerprint(), .size_bytes = 16};
    const Registration code = world.heap.register_code(Address(4096), info, std::move(constants));
    world.heap.collect();
    EXPECT_EQ(world.count(world.node), 3);
  }
  world.heap.collect();
  EXPECT_EQ(world.count(world.node), 0);
}

TEST(Roots, ASlotThatIsRegisteredTwiceMovesOnce) {
  World world;
  world.make_garbage(8 * kKiB);
  const Root list = world.make_list(1000);
  const Registration again = world.heap.add_roots("again", list.slot());
  world.heap.collect();
  EXPECT_EQ(world.sum(list.ref()), triangle(1000));
}

TEST(Roots, CustomTagsAndNumbersSurviveAMove) {
  HeapOptions options = moving();
  options.tags = RefCodec::tagged(3, 2);
  World world(options);
  const Root holder = world.hold(1);
  const Ref target = world.make(2);
  const Value number(target.address().bits() | 1);
  world.mutator.store(holder.ref(), world.left, world.mutator.box(target, 4));
  world.mutator.store(holder.ref(), world.right, number);
  world.heap.collect_young();
  world.heap.collect();
  EXPECT_EQ(world.mutator.load(holder.ref(), world.left).bits() & 7, 6);
  EXPECT_EQ(world.number(world.get(holder.ref(), world.left)), 2);
  EXPECT_EQ(world.mutator.load(holder.ref(), world.right), number);
}

TEST(Roots, ATraceCallbackReportsNativeSlots) {
  for (const HeapOptions& options : all_setups(moving())) {
    World world(options);
    Value native;
    const Slot slot{Address::of(&native), SlotKind::kValue};
    const Type& box = world.heap.define_type(
        {.name = "Box", .trace = [&](Ref, SlotVisitor& visitor) { visitor.visit(slot); }});
    const Root owner(world.heap, world.mutator.allocate(box));
    world.heap.collect_young();
    const Ref young = world.make(5);
    world.mutator.store_owned(owner.ref(), slot, world.mutator.box(young));
    world.heap.collect_young();
    world.heap.collect();
    EXPECT_EQ(world.number(world.mutator.load_ref(slot)), 5) << setup_name(options);
  }
}

TEST(Roots, CodeForAnotherConfigIsRefused) {
  Heap heap;
  const Heap other;
  const CodeInfo info{.fingerprint = other.config().fingerprint(), .size_bytes = 16};
  EXPECT_THROW(heap.register_code(Address(4096), info).reset(), Error);
}

TEST(Heaps, TwoLiveInOneProcess) {
  World first(moving(RefEncoding::kCompressed));
  World second(moving(RefEncoding::kCompressed));
  const Root a = first.make_table(500);
  const Root b = second.make_table(700);
  const Ref before = b.ref();
  const std::uint64_t sum = first.churn(a, 2000);
  first.heap.collect();
  EXPECT_EQ(b.ref(), before);
  EXPECT_EQ(second.heap.statistics().pauses, 0);
  second.heap.collect();
  EXPECT_EQ(first.sum(a.ref()), sum);
  EXPECT_EQ(second.sum(b.ref()), triangle(700));
}

// ---- Threads

TEST(Threads, APauseWaitsForPollsButNotForParkedThreads) {
  World world(moving());
  std::atomic<int> ready{0};
  std::atomic<bool> done{false};
  const auto run = [&](bool parks) {
    Mutator mutator(world.heap);
    HandleScope scope(mutator);
    const Handle held = scope.hold(mutator.allocate(world.node));
    const Ref before = held.ref();
    if (parks) mutator.park();
    ++ready;
    for (; !done; std::this_thread::yield()) {
      if (!parks) mutator.poll();
    }
    if (parks) mutator.unpark();
    EXPECT_NE(held.ref(), before);
    EXPECT_EQ(&world.heap.type_of(held.ref()), &world.node);
  };
  const std::jthread poller(run, false);
  const std::jthread parker(run, true);
  while (ready != 2) std::this_thread::yield();
  world.heap.collect_young();
  done = true;
}

TEST(Threads, AThreadAttachesOnce) {
  World world;
  EXPECT_EQ(error_of([&] { const Mutator again(world.heap); }),
            "this thread is already attached to the heap, as \"main\"");
}

TEST(ThreadsDeathTest, OneThatNeverPollsIsNamed) {
  const auto run = [] {
    Heap heap({.safepoint_timeout = std::chrono::milliseconds(100)});
    const Mutator stuck(heap, "spinner");
    std::thread([&] { heap.collect(); }).join();
  };
  EXPECT_DEATH(run(), "\"spinner\" did not reach a safepoint within 100 ms");
}

TEST(ThreadsDeathTest, OnlyARunningThreadMayUseTheHeap) {
  World world;
  world.make(1);
  {
    const Parked parked(world.mutator);
    EXPECT_DEATH(world.make(2), "\"main\" used the heap while it was parked");
  }
  const auto use_detached = [&] {
    Thread stale;
    std::thread([&] { stale = Mutator(world.heap, "gone").thread(); }).join();
    Interpreter(world.heap.config(), stale).allocate(world.node);
  };
  EXPECT_DEATH(use_detached(), "\"gone\" used the heap after it detached");
  EXPECT_DEATH(std::thread([&] { world.mutator.park(); }).join(), "used by another thread");
}

TEST(ThreadsDeathTest, AnOuterScopeTakesNoHandleUnderAnInnerOne) {
  World world;
  HandleScope outer(world.mutator);
  HandleScope inner(world.mutator);
  inner.hold(Value());
  EXPECT_DEATH(outer.hold(Value()), "outer HandleScope");
}

// ---- The verifier

bool mentions(const std::optional<std::string>& fault, std::string_view first,
              std::string_view second) {
  return fault && fault->find(first) != std::string::npos &&
         fault->find(second) != std::string::npos;
}

TEST(Verifier, NamesTheFieldOfAMissedBarrier) {
  for (const HeapOptions& options : all_setups(checked())) {
    SCOPED_TRACE(setup_name(options));
    World world(options);
    const Root old = world.hold_old(1);
    const Root young = world.hold(2);
    world.mutator.store(old.ref(), world.right, young.value(), kFresh);
    EXPECT_PRED3(mentions, world.heap.verify(), "Node.right", "missed its post-barrier");
    world.mutator.store(old.ref(), world.right, young.value());
    EXPECT_EQ(world.heap.verify(), std::nullopt);
  }
}

TEST(Verifier, TheG1BarrierMustAlsoEnqueueItsCard) {
  HeapOptions options = checked();
  options.barrier = Barrier::kG1;
  World world(options);
  const Root old = world.make_table(3);
  world.heap.collect();
  const std::uint64_t index = world.mutator.block().card_queue_index;
  world.put(old, 2, 9);
  world.mutator.block().card_queue_index = index;
  EXPECT_PRED3(mentions, world.heap.verify(), "Table element 2", "not queued");
}

TEST(Verifier, FindsAStaleReferenceAndAnOverrun) {
  World world;
  const Root old = world.hold_old(1);
  const Ref stale = world.make(2);
  world.heap.collect_young();
  EXPECT_EQ(stale.at<std::uint8_t>(0), StressOptions::kPoisonByte);
  {
    const Root root(world.heap, stale);
    EXPECT_PRED3(mentions, world.heap.verify(), "root in \"globals\"", "outside a root");
  }
  const Ref array = world.mutator.allocate_array(world.bytes, 8);
  world.make(3);
  array.at<std::uint64_t>(kArrayDataOffset + 8) = 0;
  EXPECT_PRED3(mentions, world.heap.verify(), "overran", "Bytes");
}

TEST(VerifierDeathTest, TheOptionAbortsBeforeTheDamageIsDone) {
  World world;
  const Root old = world.hold_old(1);
  world.mutator.store(old.ref(), world.left, world.make(2), kFresh);
  EXPECT_DEATH(world.heap.collect_young(), "before a young collection: Node.left");
}

}  // namespace
}  // namespace weir::test
