// References into evacuated old regions, from cards that are sieved and from large arrays.
#include <gtest/gtest.h>

#include "tests/heap/world.h"

namespace weir::test {
namespace {

// Old regions with a node in ten left. Every collection that allocation causes is untraced.
class SparseWorld : public World {
 public:
  explicit SparseWorld(HeapOptions options) : World(untraced(std::move(options))) {
    heap.collect_young();
    thin_out(nodes.ref(), 10);
  }

  Ref sparse_node(std::uint64_t index) const { return get(nodes.ref(), index * 10); }
  static std::uint64_t number_at(std::uint64_t index) { return index * 10 + 1; }

  // The garbage holds no number large enough to pass for a compressed reference.
  void promote() {
    const std::uint64_t before = heap.statistics().young_collections;
    while (heap.statistics().young_collections == before) mutator.allocate_array(bytes, 400);
  }
  // Runs mixed collections until a sparse node has moved.
  bool evacuate(std::uint64_t index) {
    const Ref before = sparse_node(index);
    for (int i = 0; i < 40 && sparse_node(index) == before; ++i) promote();
    return sparse_node(index) != before && heap.statistics().full_collections == 0;
  }

  const Root nodes = make_table(4000);

 private:
  static HeapOptions untraced(HeapOptions options) {
    options.stress.promote_every = 1;
    options.young_bytes = 32 * kKiB;
    return options;
  }
};

enum class When : std::uint8_t { kBeforeMarking, kDuringMarking, kAfterMarking };

// Calls `link(world)` at each of the three times and in each setup, and promotes what it made. The
// function that it gives must then find the sparse node `kIndex`, once that has moved.
constexpr std::uint64_t kIndex = 200;
template <class Link>
void expect_follows(Link&& link) {
  // Below 4 GiB, half of a raw slot would pass for a compressed one.
  std::vector<HeapOptions> setups = low_pause_setups();
  HeapOptions& based = setups.emplace_back(setups.front());
  based.refs = RefEncoding::kCompressed;
  based.fixed_mappings = false;
  for (const HeapOptions& options : setups) {
    for (const When when : {When::kBeforeMarking, When::kDuringMarking, When::kAfterMarking}) {
      SCOPED_TRACE(setup_name(options) + ", time " + std::to_string(static_cast<int>(when)));
      SparseWorld world(options);
      if (when >= When::kDuringMarking) world.heap.start_marking();
      while (!world.heap.step_marking(1000)) continue;
      if (when >= When::kAfterMarking) world.heap.finish_marking();
      const auto find = link(world);
      if (when < When::kAfterMarking) world.promote();
      if (when < When::kDuringMarking) world.heap.start_marking();
      world.heap.finish_marking();

      ASSERT_TRUE(world.evacuate(kIndex));
      ASSERT_EQ(find(), world.sparse_node(kIndex));
      EXPECT_EQ(world.number(find()), SparseWorld::number_at(kIndex));
    }
  }
}

TEST(Remembered, EachKindOfFieldFollowsItsObject) {
  for (const FieldSpec& spec : {ref("target"), raw_ref("target"), weak_ref("target")}) {
    expect_follows([&](SparseWorld& world) {
      const Type& type = world.heap.define_type("Holder", {data("padding", 4), spec});
      Root holder(world.heap, world.mutator.allocate(type));
      const Field field = type.field("target");
      world.mutator.store(holder.ref(), field, world.sparse_node(kIndex));
      return [&world, field, holder = std::move(holder)] { return world.get(holder.ref(), field); };
    });
  }
}

// Nothing on its owner's card shows the reference.
TEST(Remembered, ATracedSlotFollowsItsObject) {
  for (const bool non_moving : {false, true}) {
    Value native;
    const Slot slot{Address::of(&native), SlotKind::kValue};
    expect_follows([&](SparseWorld& world) {
      native = Value();
      const auto trace = [&](Ref, SlotVisitor& visitor) { visitor.visit(slot); };
      const Type& type = world.heap.define_type({.name = "Box", .trace = trace});
      if (non_moving && world.heap.is_marking()) {
        // The owner's region is then indexed before the owner is there.
        world.mutator.allocate_non_moving(world.node);
        world.promote();
      }
      Root owner(world.heap, non_moving ? world.mutator.allocate_non_moving(type)
                                        : world.mutator.allocate(type));
      const Root target(world.heap, world.sparse_node(kIndex));
      world.mutator.store_owned(owner.ref(), slot, target.value());
      return [&world, slot, owner = std::move(owner)] { return world.mutator.load_ref(slot); };
    });
  }
}

TEST(Remembered, TheLastElementOfASmallOrLargeArrayFollowsItsObject) {
  for (const std::uint64_t length : {1U, 127U, 20'001U}) {
    expect_follows([&](SparseWorld& world) {
      Root array(world.heap, world.mutator.allocate_array(world.table, length));
      world.mutator.store(world.mutator.element(array.ref(), length - 1),
                          world.sparse_node(kIndex));
      return
          [&world, length, array = std::move(array)] { return world.get(array.ref(), length - 1); };
    });
  }
}

TEST(Remembered, ABulkPromotionScansNoCardWhileMarking) {
  for (const HeapOptions& options : low_pause_setups()) {
    SCOPED_TRACE(setup_name(options));
    SparseWorld world(options);
    world.heap.start_marking();
    const std::uint64_t before = world.heap.statistics().cards_scanned;
    const Root list = world.make_list(5000);
    world.mutator.store(list.ref(), world.right, world.sparse_node(kIndex));
    world.promote();
    EXPECT_EQ(world.heap.statistics().cards_scanned, before);
  }
}

TEST(Remembered, EvacuatedOldObjectsDoNotCountAsPromoted) {
  SparseWorld world(low_pause_setups().front());
  world.heap.start_marking();
  world.heap.finish_marking();
  const Statistics before = world.heap.statistics();
  world.heap.collect_young();
  EXPECT_GT(world.heap.statistics().copied_bytes, before.copied_bytes);
  EXPECT_EQ(world.heap.statistics().promoted_bytes, before.promoted_bytes);
}

}  // namespace
}  // namespace weir::test
