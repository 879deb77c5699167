// Single faults that need emitted code and a real heap to show.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "tests/model/function_builder.h"

namespace weir::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Optional;

constexpr std::uint64_t kRegionBytes = 16 << 10;
constexpr Reg kFirst = reg::kSaved[0];
constexpr Reg kSecond = reg::kSaved[1];
constexpr Reg kThird = reg::kSaved[2];
constexpr Reg kObject = reg::kSaved[3];

HeapOptions small_heap(Barrier barrier) {
  return {.max_bytes = 8 << 20,
          .barrier = barrier,
          .workers = 1,
          .stress = {.always_move = true, .poison = true},
          .region_bytes = kRegionBytes};
}

HeapOptions stepped_heap(Barrier barrier) {
  HeapOptions options = small_heap(barrier);
  options.collector = Collector::kLowPause;
  options.manual_marking = true;
  return options;
}

// A heap of pairs, each with a number.
struct World {
  explicit World(const HeapOptions& options) : heap(options) {}

  Handle make(std::uint64_t number) {
    const Handle made = scope.hold(mutator.allocate(pair));
    made.ref().at<std::uint64_t>(number_field.offset) = number;
    return made;
  }
  Handle make_old(std::uint64_t number) {
    const Handle made = make(number);
    while (heap.is_young(made.ref())) heap.collect_young();
    return made;
  }
  std::uint64_t number_of(Ref object) const {
    return object.at<std::uint64_t>(number_field.offset);
  }
  bool has(std::uint64_t number) {
    bool found = false;
    heap.for_each_object([&](Ref object) {
      found |= &heap.type_of(object) == &pair && number_of(object) == number;
    });
    return found;
  }
  // (object, value)
  Function emit_store(const Field& field, const CodeStyle& style = {}, Facts facts = {}) {
    return FunctionBuilder(heap, style).callable({.offset = field.offset, .facts = facts});
  }

  Heap heap;
  Mutator mutator{heap};
  HandleScope scope{mutator};
  const Type& pair = heap.define_type("Pair", {data("number"), ref("car"), ref("cdr")});
  const Type& array = heap.array_of(pair);
  const Field number_field = pair.field("number");
  const Field car = pair.field("car");
  const Field cdr = pair.field("cdr");
};

std::string barrier_name(const ::testing::TestParamInfo<Barrier>& info) {
  std::string name(name_of(info.param));
  std::ranges::replace(name, '-', '_');
  return name;
}

class AnyBarrier : public ::testing::TestWithParam<Barrier> {};
INSTANTIATE_TEST_SUITE_P(Throughput, AnyBarrier,
                         ::testing::Values(Barrier::kCard, Barrier::kCardCond, Barrier::kG1,
                                           Barrier::kG1Lean),
                         barrier_name);

class SatbBarrier : public ::testing::TestWithParam<Barrier> {};
INSTANTIATE_TEST_SUITE_P(LowPause, SatbBarrier, ::testing::Values(Barrier::kG1, Barrier::kG1Lean),
                         barrier_name);

TEST_P(AnyBarrier, FreshStoreIsSafeWhenTheSlowPathGivesAnOldObject) {
  World world(small_heap(GetParam()));
  // The field lies several cards from the header.
  const Type& fixed = world.heap.define_type(
      {.name = "Fixed", .fields = {data("padding", 2000), ref("far")}, .non_moving = true});
  FunctionBuilder host(world.heap, {.check_facts = true});
  host.begin("make_fixed");
  host.gc().allocate(kObject, fixed, {.live_refs = {kFirst}});
  host.gc().store(kObject, fixed.field("far"), kFirst, kFresh);
  host.return_value(kObject);
  const Function make_fixed = host.end();

  const Handle young = world.make(7);
  const Handle holder = world.scope.hold(make_fixed.call<Ref>(world.mutator, young.ref()));
  ASSERT_FALSE(world.heap.is_young(holder.ref()));
  ASSERT_TRUE(world.heap.is_young(young.ref()));
  young.set(Value());
  world.heap.collect_young();
  EXPECT_EQ(world.heap.verify(), std::nullopt);
  EXPECT_EQ(world.number_of(world.mutator.load_ref(holder.ref(), fixed.field("far"))), 7U);
}

TEST_P(AnyBarrier, CodeFromBeforeTheHeapGrewServesItsNewPart) {
  HeapOptions options = small_heap(GetParam());
  options.min_bytes = 8 * kRegionBytes;
  World world(options);
  const Function store = world.emit_store(world.cdr);
  const Address old_end = world.heap.config()->heap_base + world.heap.statistics().capacity_bytes;

  // A list of a MiB, and the highest of its pairs.
  const Handle list = world.make(0);
  for (int i = 0; i < 32 << 10; i++) {
    const Ref next = world.mutator.allocate(world.pair);
    world.mutator.store(next, world.car, list.ref());
    list.set(next);
  }
  while (world.heap.is_young(list.ref())) world.heap.collect_young();
  const Handle highest = world.scope.hold(list.ref());
  for (Ref at = list.ref(); at; at = world.mutator.load_ref(at, world.car)) {
    if (!world.heap.is_young(at)) highest.set(std::max(at, highest.ref()));
  }
  ASSERT_GT(highest.ref().address(), old_end);

  const Handle young = world.make(7);
  store.call(world.mutator, highest.ref(), young.ref());
  young.set(Value());
  world.heap.collect_young();
  EXPECT_EQ(world.heap.verify(), std::nullopt);
  EXPECT_EQ(world.number_of(world.mutator.load_ref(highest.ref(), world.cdr)), 7U);
}

TEST_P(AnyBarrier, AllocationUpdatesEveryLiveRegister) {
  HeapOptions options = small_heap(GetParam());
  options.stress.collect_every = 1;
  options.tenure_age = 15;
  std::vector<Reg> live(reg::kScratch.begin() + 1, reg::kScratch.end());
  live.insert(live.end(), reg::kSaved.begin() + 1, reg::kSaved.end());

  for (const bool xbyak : {false, true}) {
    // Loads each register from native memory, allocates, and writes them back.
    World world(options);
    FunctionBuilder host(world.heap, {.xbyak = xbyak});
    const auto word = [](std::size_t i) { return Mem{kFirst, static_cast<std::int32_t>(8 * i)}; };
    host.begin("allocate_between");
    for (std::size_t i = 0; i < live.size(); i++) host.ops().load(live[i], word(i));
    host.gc().allocate(reg::kResult, world.pair, {.live_refs = {live.begin(), live.end()}});
    for (std::size_t i = 0; i < live.size(); i++) host.ops().store(word(i), live[i]);
    host.return_value(reg::kResult);
    const Function allocate_between = host.end();

    std::vector<Handle> handles;
    std::vector<Ref> before(live.size());
    handles.reserve(live.size());
    while (handles.size() < live.size()) handles.push_back(world.make(handles.size()));
    std::ranges::transform(handles, before.begin(), &Handle::ref);
    std::vector<Ref> after = before;
    allocate_between.call(world.mutator, after.data());
    for (std::size_t i = 0; i < live.size(); i++) {
      EXPECT_NE(after[i], before[i]) << name_of(kHostIsa, live[i]);
      EXPECT_EQ(after[i], handles[i].ref()) << name_of(kHostIsa, live[i]);
    }
  }
}

// Stands in for another thread: once the copy has passed element 0, it stores a young object into
// the last element of the source.
TEST_P(AnyBarrier, CopyTreatsItsTargetWhateverTheSourceHeldAtTheStart) {
  constexpr std::uint64_t kLength = 300;
  World world(small_heap(GetParam()));
  const Handle source = world.scope.hold(world.mutator.allocate_non_moving(world.array, kLength));
  const Handle target = world.scope.hold(world.mutator.allocate_non_moving(world.array, kLength));
  world.heap.collect_young();
  const Handle young = world.make(7);

  FunctionBuilder host(world.heap);
  host.begin("copy");
  host.ops().move(kObject, kLength);
  host.ops().set_filter([](std::vector<detail::Op>& hot, std::vector<detail::Op>&) {
    const auto copies = std::ranges::find_if(hot, [](const detail::Op& op) {
      return op.code == detail::OpCode::kStore && op.mem.index.is_valid() && op.bytes == 8;
    });
    if (copies == hot.end()) return;
    const Mem last{kSecond, 8 * (kLength - 1)};
    hot.insert(copies + 1, {.code = detail::OpCode::kStore, .b = kThird, .mem = last});
  });
  host.gc().copy_slots({{kFirst}}, {{kSecond}}, kObject);
  host.return_value(0);
  host.end().call(world.mutator, world.mutator.element(target.ref(), 0).address,
                  world.mutator.element(source.ref(), 0).address, young.ref());

  world.mutator.store_null(world.mutator.element(source.ref(), kLength - 1));
  young.set(Value());
  world.heap.collect_young();
  EXPECT_EQ(world.heap.verify(), std::nullopt);
  const Ref copied = world.mutator.load_ref(world.mutator.element(target.ref(), kLength - 1));
  ASSERT_TRUE(copied);
  EXPECT_EQ(world.number_of(copied), 7U);
}

TEST_P(AnyBarrier, VerifierNamesTheFieldOfAMissedCardMark) {
  World world(small_heap(GetParam()));
  const Handle old = world.make_old(1);
  const Handle young = world.make(2);
  world.emit_store(world.cdr, {.filter = drop_card_marks()})
      .call(world.mutator, old.ref(), young.ref());
  EXPECT_THAT(world.heap.verify(), Optional(AllOf(HasSubstr("Pair.cdr"), HasSubstr("barrier"))));

  world.emit_store(world.cdr).call(world.mutator, old.ref(), young.ref());
  EXPECT_EQ(world.heap.verify(), std::nullopt);
}

// Moves the pair with the number 7 from a slot that marking has not reached into an object that it
// will not scan, nulls the slot with `null_slot`, and ends the cycle.
void hide_from_marking(World& world, const Function& null_slot) {
  const Handle holder = world.make(1);
  const Handle hidden = world.make(7);
  world.mutator.store(holder.ref(), world.car, hidden.ref());
  hidden.set(Value());
  const Handle scanned = world.make(2);
  world.heap.start_marking();
  ASSERT_TRUE(world.heap.is_marking());

  // An object that is newer than the snapshot counts as scanned.
  const Handle newer = world.make(3);
  world.mutator.store(scanned.ref(), world.car, newer.ref());
  world.mutator.store(newer.ref(), world.cdr, world.mutator.load(holder.ref(), world.car));
  null_slot.call(world.mutator, holder.ref(), Value());
  world.heap.finish_marking();
}

TEST_P(SatbBarrier, NullStoreLogsTheOldValue) {
  for (const Facts facts : {Facts(), kNull, kNotRef}) {
    World world(stepped_heap(GetParam()));
    hide_from_marking(world, world.emit_store(world.car, {}, facts));
    EXPECT_TRUE(world.has(7));
    EXPECT_EQ(world.heap.verify(), std::nullopt);
  }
}

TEST_P(SatbBarrier, WithoutLoggingAnObjectIsLostAndTheVerifierSaysSo) {
  World world(stepped_heap(GetParam()));
  hide_from_marking(world, world.emit_store(world.car, {.filter = drop_satb_logging()}, kNull));
  EXPECT_FALSE(world.has(7));
  EXPECT_THAT(world.heap.verify(), Optional(HasSubstr("Pair.cdr")));
}

TEST_P(SatbBarrier, WithoutLoggingTheVerifyOptionStopsTheCycle) {
  const auto lose = [] {
    HeapOptions options = stepped_heap(GetParam());
    options.verify = true;
    World world(options);
    hide_from_marking(world, world.emit_store(world.car, {.filter = drop_satb_logging()}, kNull));
  };
  EXPECT_DEATH(lose(), "Pair.cdr.*SATB");
}

// Stores a new pair, or 0, into the cdr of a pair whose car is set.
void store_claiming(Facts facts, bool of_null, const char* field = "cdr", bool collects = false) {
  World world(small_heap(Barrier::kG1Lean));
  const Handle object = world.make(1);
  const Handle value = world.make(2);
  world.mutator.store(object.ref(), world.car, value.ref());
  if (collects) world.heap.collect_young();
  world.emit_store(world.pair.field(field), {.check_facts = true}, facts)
      .call(world.mutator, object.ref(), of_null ? Ref() : value.ref());
  EXPECT_EQ(world.mutator.load_ref(object.ref(), world.pair.field(field)),
            of_null ? Ref() : value.ref());
}

TEST(CheckedFacts, TrueOnesPass) {
  store_claiming(kNonNull | kFresh | kUninitialized, false);
  store_claiming(kNull, true, "car", true);
  store_claiming(kNotRef | kUninitialized, true, "cdr", true);
}

TEST(CheckedFacts, EachFalseOneStopsWithItsName) {
  EXPECT_DEATH(store_claiming(kNonNull, true), "claimed kNonNull");
  EXPECT_DEATH(store_claiming(kNull, false), "claimed kNull");
  EXPECT_DEATH(store_claiming(kNotRef, false), "claimed kNotRef");
  EXPECT_DEATH(store_claiming(kUninitialized, false, "car"), "claimed kUninitialized");
  EXPECT_DEATH(store_claiming(kRoot, false), "claimed kRoot");
  EXPECT_DEATH(store_claiming(kFresh, false, "cdr", true), "claimed kFresh");
}

TEST(CheckedFacts, AStoreOutsideTheHeapMustClaimARoot) {
  const auto store_to_root = [](Facts facts) {
    World world(small_heap(Barrier::kCard));
    const Root root(world.heap);
    const Handle value = world.make(7);
    FunctionBuilder(world.heap, {.check_facts = true})
        .callable({.offset = 0, .kind = SlotKind::kValue, .facts = facts})
        .call(world.mutator, root.slot().address, value.ref());
    return root.ref() == value.ref();
  };
  EXPECT_TRUE(store_to_root(kRoot));
  EXPECT_DEATH(store_to_root({}), "did not claim kRoot");
}

}  // namespace
}  // namespace weir::test
