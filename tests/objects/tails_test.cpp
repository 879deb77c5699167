// Objects with fields and a tail: their layout, and each kind of tail under each collection.
#include <gmock/gmock.h>

#include <cstring>

#include "tests/heap/world.h"

namespace weir::test {
namespace {

using testing::HasSubstr;

TEST(TailLayout, FollowsTheFieldsAtItsOwnAlignment) {
  Heap heap({.refs = RefEncoding::kCompressed});
  const Type& string =
      heap.define_type({.name = "String", .fields = {data("hash", 4)}, .tail = {data("byte", 1)}});
  EXPECT_EQ(string.field(kTailLength).offset, kArrayLengthOffset);
  EXPECT_EQ(string.tail("byte")[3].offset, 23);

  const Type& map = heap.define_type({.name = "Map",
                                      .fields = {ref("meta")},
                                      .tail = {ref("key"), ref("value"), data("hash", 4)}});
  EXPECT_EQ(map.tail("value").stride_bytes, 12U);
  EXPECT_EQ(map.tail("value")[1].offset, 20 + 12 + 4);

  Mutator mutator(heap);
  for (const Type* type : {&string, &map}) {
    const Ref object = mutator.allocate_array(*type, 5);
    EXPECT_EQ(mutator.array_length(object), 5U);
    EXPECT_EQ(heap.size_of(object), type == &string ? 32U : 80U);
    EXPECT_EQ(mutator.object_size(object), heap.size_of(object));
  }
}

TEST(TailLayout, GoesWithSupertypesAndSubtypes) {
  World w;
  const Type& base = w.heap.define_type("Base", {data(kTailLength), ref("meta")});
  const Type& tuple = w.heap.define_type({.name = "Tuple", .super = &base, .tail = {ref("item")}});
  const Type& named = w.heap.define_type({.name = "Named", .super = &tuple});
  const Root object(w.heap, w.mutator.allocate_array(named, 2));
  w.mutator.store(object, base.field("meta"), w.make(1));
  w.mutator.store(object, tuple.tail("item")[1], w.make(2));
  w.heap.collect();
  EXPECT_TRUE(w.mutator.is_instance(object.ref(), base));
  EXPECT_EQ(w.number(w.get(object.ref(), base.field("meta"))), 1U);
  EXPECT_EQ(w.number(w.get(object.ref(), named.tail("item")[1])), 2U);
}

TEST(TailLayout, EachFaultHasItsMessage) {
  World w;
  const Type& tuple = w.heap.define_type({.name = "Tuple", .tail = {ref("item")}});
  const std::pair<TypeSpec, const char*> faults[] = {
      {{.name = "T", .super = &w.node, .tail = {ref("a")}},
       "must be data(kTailLength), and not \"left\""},
      {{.name = "T", .fields = {ref("a")}, .super = &tuple}, "can add neither fields nor a tail"},
      {{.name = "T", .tail = {data("a", 256)}}, "has 256 bytes, and the most is 255"},
      {{.name = "T", .fields = {data("a", 1 << 16)}, .tail = {ref("b")}}, "beyond 64 KiB"},
      {{.name = "T", .tail = {ref("a"), ref("a")}}, "\"a\" is defined twice"},
      {{.name = "T", .tail = {ephemeron_value("a")}}, "needs an ephemeron_key"},
      {{.name = "T", .tail = {ephemeron_key("a"), ephemeron_key("b")}}, "second ephemeron key"},
      {{.name = "T", .size_of = [](Ref) { return 8U; }, .tail = {ref("a")}}, "and size_of too"},
  };
  for (const auto& fault : faults)
    EXPECT_THAT(error_of([&] { w.heap.define_type(fault.first); }), HasSubstr(fault.second));
  EXPECT_THAT(error_of([&] { tuple.tail("x"); }), HasSubstr("no tail field \"x\"; it has item"));
  EXPECT_THAT(error_of([&] { tuple.tail("item")[1ULL << 28]; }), HasSubstr("too far"));
  EXPECT_THAT(error_of([&] { w.mutator.allocate(tuple); }), HasSubstr("use allocate_array"));
  EXPECT_FALSE(w.mutator.allocate_array(tuple, ~0ULL));
}

class Tails : public testing::TestWithParam<HeapOptions>, protected World {
 protected:
  Tails() : World(GetParam()) {}

  void collect_every_way() {
    heap.collect_young();
    if (GetParam().manual_marking) {
      heap.start_marking();
      heap.finish_marking();
      heap.collect_young();
    }
    heap.collect();
  }
  // Of a small object, and of one that has several regions.
  static constexpr std::array<std::uint64_t, 2> kLengths = {7, 9000};
};
INSTANTIATE_TEST_SUITE_P(Each, Tails, testing::ValuesIn(all_setups(stepped(8 * kMiB))),
                         [](const auto& setup) { return setup_name(setup.param); });

TEST_P(Tails, HoldTheirReferencesAndLeaveTheirDataAlone) {
  const std::vector<FieldSpec> tails[] = {{ref("value")},
                                          {ref("other"), ref("value")},
                                          {data("word"), ref("value"), data("hash", 4)},
                                          {data("word"), raw_ref("value")}};
  for (const std::vector<FieldSpec>& tail : tails) {
    for (const std::uint64_t length : kLengths) {
      const Type& type = heap.define_type({.name = "T", .fields = {ref("head")}, .tail = tail});
      const TailField value = type.tail("value");
      const bool has_data = !tail.front().is_slot;
      const Root object(heap, mutator.allocate_array(type, length));
      heap.collect_young();  // so that the stores need their cards
      mutator.store(object, type.field("head"), make(77));
      std::vector<std::uint64_t> words;
      for (std::uint64_t i = 0; i < length; ++i) {
        mutator.store(object, value[i], make(i));
        // It looks like a reference, but must not follow the object.
        words.push_back(mutator.load(object.ref(), value[i]).bits());
        if (has_data) object.ref().at<std::uint64_t>(type.tail("word")[i].offset) = words[i];
      }
      const Root copy(heap, mutator.clone(object.ref()));
      collect_every_way();
      for (const Ref each : {object.ref(), copy.ref()}) {
        EXPECT_EQ(number(get(each, type.field("head"))), 77U);
        for (std::uint64_t i = 0; i < length; ++i) {
          ASSERT_EQ(number(mutator.load_ref(Mutator::element(each, value, i))), i);
          ASSERT_TRUE(!has_data || each.at<std::uint64_t>(type.tail("word")[i].offset) == words[i]);
        }
      }
    }
  }
}

TEST_P(Tails, OfWeakReferencesForgetTheDead) {
  const Type& type = heap.define_type({.name = "Cache", .tail = {weak_ref("item")}});
  const TailField item = type.tail("item");
  for (const std::uint64_t length : kLengths) {
    const Root owners = make_table(length);
    const Root cache(heap, mutator.allocate_array(type, length));
    for (std::uint64_t i = 0; i < length; ++i) mutator.store(cache, item[i], get(owners.ref(), i));
    thin_out(owners.ref(), 3);
    collect_every_way();
    for (std::uint64_t i = 0; i < length; ++i)
      ASSERT_EQ(get(cache.ref(), item[i]), get(owners.ref(), i));
  }
}

// Each value is the key of the entry before it, which is the worst order.
TEST_P(Tails, OfEphemeronsKeepValuesOnlyForLiveKeys) {
  const Type& type =
      heap.define_type({.name = "WeakMap",
                        .tail = {ephemeron_key("key"), ephemeron_value("value"), data("hash", 4)}});
  const TailField key = type.tail("key");
  const TailField value = type.tail("value");
  for (const std::uint64_t length : kLengths) {
    const Root map(heap, mutator.allocate_array(type, length));
    heap.collect_young();
    Root held = hold(0);
    for (std::uint64_t i = 0; i < length; ++i) {
      mutator.store(map, value[i], held);
      held.set(make(i + 1));
      mutator.store(map, key[i], held);
    }
    collect_every_way();
    for (std::uint64_t i = 0; i < length; ++i) ASSERT_EQ(number(get(map.ref(), value[i])), i);

    const std::uint64_t middle = length / 2;
    held.set(get(map.ref(), key[middle]));
    collect_every_way();
    for (std::uint64_t i = 0; i < length; ++i) {
      ASSERT_EQ(static_cast<bool>(get(map.ref(), key[i])), i <= middle);
      ASSERT_EQ(static_cast<bool>(get(map.ref(), value[i])), i <= middle);
    }
  }
}

TEST_P(Tails, OfANonMovingTypeStayInPlace) {
  const Type& type =
      heap.define_type({.name = "Buffer", .non_moving = true, .tail = {data("byte", 1)}});
  const Root object(heap, mutator.allocate_array(type, 5));
  const Ref before = object.ref();
  char* const text = Mutator::element_address(before, type.tail("byte"), 0).as<char>();
  std::memcpy(text, "tail", 5);
  collect_every_way();
  EXPECT_EQ(object.ref(), before);
  EXPECT_STREQ(text, "tail");
}

// Marking leaves the cards of such an object to the sweep, and a bulk promotion cleans them.
TEST(LargeTail, ItsFieldsAreRememberedToo) {
  HeapOptions options = stepped();
  options.stress.promote_every = 1;
  World w(options);
  const Type& type =
      w.heap.define_type({.name = "Tuple", .fields = {ref("head")}, .tail = {ref("item")}});
  const Root tuple(w.heap, w.mutator.allocate_array(type, 9000));
  const Root nodes = w.make_table(5000);
  w.heap.collect();
  w.thin_out(nodes.ref(), 100);
  w.heap.start_marking();
  while (!w.heap.step_marking(1000)) continue;
  w.mutator.store(tuple, type.field("head"), w.get(nodes.ref(), 2500));
  for (const auto before = w.heap.statistics().young_collections;
       w.heap.statistics().young_collections == before;)
    w.make(0);
  w.heap.finish_marking();
  const Ref before = w.get(nodes.ref(), 2500);
  for (int i = 0; i < 4; ++i) w.heap.collect_young();
  EXPECT_NE(w.get(nodes.ref(), 2500), before);
  EXPECT_EQ(w.get(tuple.ref(), type.field("head")), w.get(nodes.ref(), 2500));
}

TEST(TailVerifier, NamesTheFieldAndTheElement) {
  World w;
  const Type& type = w.heap.define_type({.name = "Map", .tail = {data("hash"), ref("key")}});
  const Root map(w.heap, w.mutator.allocate_array(type, 4));
  w.heap.collect();
  w.mutator.store(map, type.tail("key")[2], w.make(1), kFresh);
  EXPECT_THAT(w.heap.verify().value_or(""), HasSubstr("Map.key[2], in the old Map"));
  w.mutator.store(map, type.tail("key")[2], Ref());
}

}  // namespace
}  // namespace weir::test
