// Options and types.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

#include "tests/heap/world.h"

namespace weir::test {
namespace {

TEST(Options, BadOnesAreRefusedByName) {
  const auto field_of = [](const HeapOptions& options) {
    const std::string message = error_of([&] { const Heap heap(options); });
    return message.substr(0, message.find(':'));
  };
  EXPECT_EQ(field_of({.max_bytes = 1000}), "max_bytes");
  EXPECT_EQ(field_of({.max_bytes = ~std::uint64_t{0}}), "max_bytes");
  EXPECT_EQ(field_of({.max_bytes = 32768 * kMiB, .refs = RefEncoding::kCompressed}), "max_bytes");
  EXPECT_EQ(field_of({.max_bytes = kMiB, .min_bytes = 2 * kMiB}), "min_bytes");
  EXPECT_EQ(field_of({.collector = Collector::kLowPause, .barrier = Barrier::kCard}), "barrier");
  EXPECT_EQ(field_of({.tags = RefCodec::raw()}), "tags");
  EXPECT_EQ(field_of({.tags = RefCodec::tagged(8, 8)}), "refs.tag_mask");
  EXPECT_EQ(field_of({.workers = 1000}), "workers");
  EXPECT_EQ(field_of({.pause_target = {}}), "pause_target");
  EXPECT_EQ(field_of({.manual_marking = true}), "manual_marking");
  EXPECT_EQ(field_of({.region_bytes = 100 * kKiB}), "region_bytes");
  EXPECT_EQ(field_of({.max_bytes = kMiB, .region_bytes = kMiB}), "region_bytes");
  EXPECT_EQ(field_of({.tenure_age = 16}), "tenure_age");
  EXPECT_EQ(error_of([] { parse_collector("zgc"); }),
            "collector: \"zgc\" is not one of throughput, low-pause");
}

TEST(Options, EachCollectorHasItsBarrier) {
  EXPECT_EQ(Heap().config()->barrier, Barrier::kCard);
  EXPECT_EQ(Heap({.collector = Collector::kLowPause}).config()->barrier, Barrier::kG1Lean);
}

TEST(Types, FieldsAreLaidOutInOrderAfterTheInheritedOnes) {
  Heap heap({.refs = RefEncoding::kCompressed});
  const Type& base = heap.define_type("Base", {data("flag", 1), ref("next")});
  const Type& derived = heap.define_type(
      {.name = "Derived", .fields = {ref("a"), raw_ref("b"), data("c", 2)}, .super = &base});
  EXPECT_EQ(base.size_bytes(), 16);
  EXPECT_EQ(derived.field("next").offset, 12);
  EXPECT_EQ(derived.field("a").offset, 16);
  EXPECT_EQ(derived.field("b").offset, 24);
  EXPECT_EQ(derived.layout(), LayoutHelper::instance(40));
  EXPECT_EQ(heap.object_type().size_bytes(), 8);
}

TEST(Types, BadDefinitionsAreRefused) {
  Heap heap;
  Heap other;
  const Type& pair = heap.define_type("Pair", {ref("car"), ref("cdr")});
  EXPECT_EQ(error_of([&] { pair.field("cadr"); }),
            "type Pair has no field \"cadr\"; it has car, cdr");
  EXPECT_EQ(error_of([&] { heap.define_type({"T", {ref("car")}, &pair}); }),
            "type T: field \"car\" is defined twice");
  EXPECT_EQ(error_of([&] { heap.define_type("T", {data("x", ~0U)}); }),
            "type T: field \"x\" ends beyond 1 GiB, the largest instance");
  EXPECT_EQ(error_of([&] { heap.define_interface("I", {&pair}); }),
            "type I: Pair is not an interface");
  EXPECT_EQ(error_of([&] { other.define_type({.name = "T", .super = &pair}); }),
            "type T: Pair belongs to another heap");
  EXPECT_EQ(error_of([&] { heap.define_data_array("A", 3); }),
            "type A: element_bytes is 3, not 1, 2, 4 or 8");
  EXPECT_EQ(heap.define_type("Next", {}).id(), pair.id() + 1);
}

// Types with their direct supertypes, from which the rule for subtypes follows with no display.
struct Hierarchy {
  std::vector<const Type*> types;
  std::map<const Type*, std::vector<const Type*>> parents;

  bool is_subtype(const Type* sub, const Type* super) {
    if (sub == super || super->super() == nullptr) return true;
    if (sub->is_array() && super->is_array()) {
      return is_subtype(sub->element_type(), super->element_type());
    }
    return std::ranges::any_of(parents[sub], [&](auto* next) { return is_subtype(next, super); });
  }
};

TEST(Types, TheSubtypeCheckAgreesWithANaiveWalk) {
  World world;
  std::mt19937 random(7);
  Hierarchy all;
  std::vector<const Type*> classes{&world.heap.object_type()};
  std::vector<const Type*> interfaces{&world.heap.define_interface("I")};
  for (int i = 0; i < 40; ++i) {
    const Type* interface = interfaces[random() % interfaces.size()];
    if (i % 4 == 0) {
      interfaces.push_back(&world.heap.define_interface("I", {interface}));
      all.parents[interfaces.back()] = {interface};
      continue;
    }
    const Type* super = classes[classes.size() - 1 - random() % std::min(classes.size(), 2UL)];
    classes.push_back(&world.heap.define_type({"C", {}, super, {interface}}));
    all.parents[classes.back()] = {super, interface};
  }
  classes.insert(classes.end(), interfaces.begin(), interfaces.end());
  for (const Type* type : classes) {
    const Type& array = world.heap.array_of(*type);
    all.types.insert(all.types.end(), {type, &array, &world.heap.array_of(array)});
  }

  for (const Type* sub : all.types) {
    for (const Type* super : all.types) {
      const bool expected = all.is_subtype(sub, super);
      ASSERT_EQ(sub->is_subtype_of(*super), expected) << sub->id() << " " << super->id();
      ASSERT_EQ(world.mutator.is_subtype(sub->info().descriptor, super->info().descriptor),
                expected)
          << sub->id() << " " << super->id();
    }
  }
}

TEST(Types, AnArrayTakesOnlyItsElementType) {
  World world;
  const Root nodes(world.heap, world.mutator.allocate_array(world.heap.array_of(world.node), 1));
  const Root anything = world.make_table(1);
  const Root node = world.hold(1);
  EXPECT_TRUE(world.mutator.can_store(nodes.ref(), node.value()));
  EXPECT_FALSE(world.mutator.can_store(nodes.ref(), anything.value()));
  EXPECT_TRUE(world.mutator.can_store(anything.ref(), nodes.value()));
}

TEST(Types, ATypeMayBeAskedForEachObjectsSize) {
  World world;
  const Type& blob = world.heap.define_type(
      {.name = "Blob", .fields = {data("size"), ref("next")}, .size_of = [](Ref object) {
         return object.at<std::uint64_t>(8);
       }});
  EXPECT_EQ(blob.layout(), LayoutHelper());
  Root list(world.heap);
  for (const std::uint64_t size : {0U, 25U, 1000U, 100'000U}) {
    world.make_garbage(kKiB);
    const Ref object = world.mutator.allocate_sized(blob, size);
    object.at<std::uint64_t>(8) = size;
    world.mutator.store(object, blob.field("next"), list.value());
    list.set(object);
  }
  world.heap.collect_young();
  world.heap.collect();
  Ref object = list.ref();
  for (const std::uint64_t size : {100'000U, 1000U, 32U, 24U}) {
    EXPECT_EQ(world.mutator.object_size(object), size);
    object = world.get(object, blob.field("next"));
  }
}

}  // namespace
}  // namespace weir::test
