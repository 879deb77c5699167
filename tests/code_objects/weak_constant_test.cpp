// A weak constant follows its object, and becomes 0 when that dies.
#include "tests/code_objects/support.h"

namespace weir::test {
namespace {

// Each test runs with a pool that is a root, one that is attached, and one that an object owns.
class WeakConstants : public CodeHeapTest {
 public:
  void for_each_home(const std::function<void(WeakConstant, const std::function<Value()>&)>& test) {
    for (const std::string_view home : {"pool", "attached", "owned"}) {
      SCOPED_TRACE(home);
      ConstantPool constants(heap);
      const WeakConstant cache = constants.add_weak();
      Code code = reader_of({cache.cell(), SlotKind::kValue});
      const Address start = code.start();
      Root owner(heap);
      if (home == "pool") {
        code.attach(heap);
      } else if (home == "attached") {
        code.attach(heap, std::move(constants));
      } else {
        owner.set(make_code_object(mutator, std::move(code), std::move(constants)));
      }
      heap.collect();
      test(cache, [&] { return run_reader(start); });
    }
  }
  // A tag that the encoding has room for.
  std::uint64_t spare_tag() const {
    return mutator.codec().encoding == RefEncoding::kTagged ? 2 : std::uint64_t{1} << 48;
  }
};
INSTANTIATE_TEST_SUITE_P(, WeakConstants, testing::ValuesIn(kHeapKinds), kind_name);
using MarkedWeakConstants = WeakConstants;
INSTANTIATE_TEST_SUITE_P(, MarkedWeakConstants, testing::ValuesIn(kLowPauseKinds), kind_name);

TEST_P(WeakConstants, FollowTheirObjectWithItsTagUntilItDies) {
  for_each_home([&](WeakConstant cache, const auto& read) {
    EXPECT_EQ(read(), Value());
    Root key(heap, make_cell(1));
    mutator.store_weak(cache, mutator.box(key.ref(), spare_tag()));
    for (int round = 0; round < 4; ++round) {
      round < 3 ? heap.collect_young() : heap.collect();
      EXPECT_EQ(read(), mutator.box(key.ref(), spare_tag()));
    }
    key.set(Value());
    heap.collect_young();
    EXPECT_NE(read(), Value());
    heap.collect();
    EXPECT_EQ(read(), Value());
  });
}

TEST_P(WeakConstants, AreRefilledWithObjectsOfEitherAge) {
  const Root old(heap, make_cell(1));
  for_each_home([&](WeakConstant cache, const auto& read) {
    for (int round = 0; round < 2; ++round) {
      mutator.store_weak(cache, old.ref());
      heap.collect();
      EXPECT_EQ(mutator.load_weak_constant(cache), old.value());
      mutator.store_weak(cache, make_cell(2));
      heap.collect_young();
      EXPECT_EQ(read(), Value());
    }
  });
}

TEST_P(WeakConstants, StartWithAValueAndLeaveNumbersAlone) {
  const Root key(heap, make_cell(1));
  const Value number(mutator.codec().has_tags() ? 42 : 0);
  ConstantPool constants(heap);
  const WeakConstant kept = constants.add_weak(key.ref());
  const WeakConstant lost = constants.add_weak(make_cell(2));
  const WeakConstant plain = constants.add_weak(key.ref());
  mutator.store_weak(plain, number);
  for (const auto collect : {&Heap::collect_young, &Heap::collect}) {
    (heap.*collect)();
    EXPECT_EQ(mutator.load_weak_constant(kept), key.value());
    EXPECT_EQ(mutator.load_weak_constant(lost), Value());
    EXPECT_EQ(mutator.load_weak_constant(plain), number);
  }
}

TEST_P(WeakConstants, KeepAnObjectThatAwaitsItsFinalizer) {
  for_each_home([&](WeakConstant cache, const auto& read) {
    const Ref key = make_cell(1);
    mutator.add_finalizer(key, [](Mutator&, Ref) {});
    mutator.store_weak(cache, key);
    heap.collect();
    EXPECT_EQ(number_in(read()), 1U);
    mutator.run_finalizers();
    heap.collect();
    EXPECT_EQ(read(), Value());
  });
}

TEST_P(WeakConstants, AreCheckedByTheVerifier) {
  for_each_home([&](WeakConstant cache, const auto&) {
    auto& cell_value = *cache.cell().as<Value>();
    const Ref key = make_cell(1);
    cell_value = mutator.box(key);
    EXPECT_THAT(heap.verify().value_or(""), HasSubstr("was not written by store_weak"));
    cell_value = mutator.box(Ref(key.address() + 8));
    EXPECT_THAT(heap.verify().value_or(""), HasSubstr("a weak constant holds"));
    cell_value = {};
  });
}

TEST_P(WeakConstants, RefuseWhatIsNotOfTheHeap) {
  ConstantPool constants(heap);
  const Ref stranger(Address(4096));
  const auto is_refused = [](const char* why) { return ThrowsMessage<Error>(HasSubstr(why)); };
  EXPECT_THAT([&] { constants.add_weak(stranger); }, is_refused("not in this heap"));
  EXPECT_THAT([&] { mutator.store_weak(constants.add_weak(), stranger); },
              is_refused("not in this heap"));
  EXPECT_THAT([&] { mutator.store_weak({}, Value()); }, is_refused("no result of add_weak"));
}

TEST_P(MarkedWeakConstants, FollowAMixedCollectionAndAreClearedByACycle) {
  for_each_home([&](WeakConstant cache, const auto& read) {
    Root key(heap, make_cell(1));
    mutator.store_weak(cache, key.ref());
    run_cycle();
    const Value before = read();
    heap.collect_young();
    EXPECT_NE(read(), before);
    EXPECT_EQ(read(), key.value());
    key.set(Value());
    run_cycle();
    EXPECT_EQ(read(), Value());
  });
}

TEST_P(MarkedWeakConstants, ALoadDuringMarkingKeepsTheObject) {
  for_each_home([&](WeakConstant cache, const auto& read) {
    Root key(heap, make_cell(1));
    mutator.store_weak(cache, key.ref());
    heap.collect();
    key.set(Value());
    heap.start_marking();
    key.set(mutator.load_weak_constant(cache));
    heap.finish_marking();
    EXPECT_EQ(read(), key.value());
    EXPECT_EQ(number_of(key.ref()), 1U);
  });
}

}  // namespace
}  // namespace weir::test
