// The values of existing VMs, bit for bit, in a moving heap.
#include <gmock/gmock.h>

#include <bit>

#include "tests/heap/world.h"

namespace weir::test {
namespace {

using testing::HasSubstr;

struct Vm {
  const char* name;
  RefCodec codec;
  std::vector<std::uint64_t> tags;  // all that a reference has besides its address
  std::vector<std::uint64_t> immediates;
  std::uint64_t nil;
  bool fixed_mappings = true;
};

std::vector<Vm> all_vms() {
  const auto bits = [](double number) { return std::bit_cast<std::uint64_t>(number); };
  const auto tag = [](std::uint64_t high) { return high << 47; };
  const Vm v8{"v8", RefCodec::tagged32(), {1, 3}, {2, 0x7fff'fffe, 0xffff'fffe}, 0x8000'0000};
  Vm v8_with_base = v8;
  v8_with_base.name = "v8_with_base";
  v8_with_base.fixed_mappings = false;
  return {
      // The tags next to the range are those of integers and of light userdata.
      {"luajit",
       RefCodec::nanbox47(0x1'fff3, 0x1'fffb),
       {tag(0x1'fff3), tag(0x1'fff4), tag(0x1'fffb)},
       {bits(-1.5), tag(0x1'fff2) | 7, tag(0x1'fffc) | 0x7f00'0000'1000, ~tag(1)},
       ~0ULL},
      {"spidermonkey",
       RefCodec::nanbox47(0x1'fff6, 0x1'fffc),
       {tag(0x1'fff6), tag(0x1'fffc)},
       {bits(-1.5), tag(0x1'fff1) | 7, tag(0x1'fff5) | 8},
       tag(0x1'fff3)},
      {"javascriptcore",
       RefCodec::nanbox(0xfffe'0000'0000'0002, 0),
       {0},
       {0xfffe'0000'0000'0008, bits(1.5) + (1ULL << 49), 2, 4, 6, 7},
       0xa},
      v8,
      v8_with_base,
  };
}

HeapOptions options_for(const Vm& vm, Collector collector) {
  HeapOptions options = collector == Collector::kLowPause ? stepped() : checked();
  options.tags = vm.codec;
  options.cleared_weak = Value(vm.nil);
  options.fixed_mappings = vm.fixed_mappings;
  options.stress.always_move = true;
  return options;
}

class Encodings : public testing::TestWithParam<std::tuple<Vm, Collector>>, protected World {
 protected:
  Encodings() : World(std::apply(options_for, GetParam())) {}

  const Vm& vm = std::get<Vm>(GetParam());
};
INSTANTIATE_TEST_SUITE_P(
    Of, Encodings,
    testing::Combine(testing::ValuesIn(all_vms()),
                     testing::Values(Collector::kThroughput, Collector::kLowPause)),
    [](const auto& setup) {
      const bool is_low_pause = std::get<Collector>(setup.param) == Collector::kLowPause;
      return std::get<Vm>(setup.param).name + std::string(is_low_pause ? "_low_pause" : "");
    });

TEST_P(Encodings, AReferenceKeepsItsTagAsItsObjectMoves) {
  const Root holder = hold_old(0);
  for (const std::uint64_t tag : vm.tags) {
    const Ref object = make(5);
    const Root root(heap, Value(object.address().bits() | tag));
    EXPECT_EQ(mutator.box(object, tag), root.value());
    mutator.store(holder, left, root);
    heap.collect_young();
    EXPECT_NE(root.ref(), object);
    heap.collect();
    EXPECT_EQ(number(root.ref()), 5U);
    EXPECT_EQ(root.value().bits(), root.ref().address().bits() | tag);
    EXPECT_EQ(mutator.load(holder.ref(), left), root.value());
  }
}

TEST_P(Encodings, OtherValuesStayAsTheyAre) {
  const Root holder = hold(0);
  for (const std::uint64_t bits : vm.immediates) {
    const Root root(heap, Value(bits));
    mutator.store(holder, left, root);
    heap.collect_young();
    heap.collect();
    EXPECT_FALSE(root.ref());
    EXPECT_EQ(root.value(), Value(bits));
    EXPECT_EQ(mutator.load(holder.ref(), left), Value(bits));
  }
}

TEST_P(Encodings, AClearedWeakSlotHoldsTheLanguagesNil) {
  const Root kept = hold(1);
  const Root weak(heap, mutator.make_weak(mutator.box(make(2))));
  const Root cleared(heap, mutator.make_weak(kept.value()));
  const Root ephemeron(heap, mutator.make_ephemeron(mutator.box(make(3)), kept.value()));
  mutator.weak_clear(cleared.ref());
  heap.collect();
  const Value nil(vm.nil);
  EXPECT_EQ(mutator.weak_get(weak.ref()), nil);
  EXPECT_EQ(mutator.weak_get(cleared.ref()), nil);
  EXPECT_EQ(mutator.ephemeron_key(ephemeron.ref()), nil);
  EXPECT_EQ(mutator.ephemeron_value(ephemeron.ref()), nil);
}

TEST_P(Encodings, AnAmbiguousWordMayBeInEither) {
  const Ref object = make(9);
  const std::uint64_t word = mutator.codec().encode(mutator.box(object, vm.tags.back()));
  const Registration range = heap.add_ambiguous_roots("word", Address::of(&word), sizeof word);
  heap.collect();
  EXPECT_EQ(heap.find_object(object.address()), object);
  EXPECT_EQ(number(object), 9U);
}

TEST_P(Encodings, TheConfigSurvivesItsJson) {
  EXPECT_EQ(VmConfig::parse(heap.config().to_json()), heap.config());
  EXPECT_TRUE(vm.fixed_mappings || heap.config()->refs.base);
}

TEST(EncodingOptions, EachFaultHasItsMessage) {
  const std::pair<HeapOptions, const char*> faults[] = {
      {{.cleared_weak = Value(8)}, "cleared_weak: 0x8 is a reference"},
      {{.refs = RefEncoding::kTagged, .cleared_weak = Value(9)},
       "cleared_weak: 0x9 is a reference"},
      {{.refs = RefEncoding::kTagged32, .cleared_weak = Value(1ULL << 32)}, "does not fit"},
      {{.max_bytes = 4096 * kMiB, .refs = RefEncoding::kTagged32}, "tagged32 references reach"},
      {{.tags = RefCodec::tagged32(1, 0)}, "must not be 0"},
      {{.tags = RefCodec::nanbox47(0x1'fffb, 0x1'fff3)}, "refs.tag_range"},
      {{.tags = RefCodec::nanbox(0xfffe'0000'0000'0002, 2)}, "has low bits"},
  };
  for (const auto& fault : faults)
    EXPECT_THAT(error_of([&] { Heap heap(fault.first); }), HasSubstr(fault.second));
}

}  // namespace
}  // namespace weir::test
