// MutatorFor on real heaps, and the sizes at which allocation changes its way of zeroing. The
// checker compares each operation with the Interpreter.
#include "weir/mutator_for.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <span>

#include "tests/heap/world.h"

namespace weir::test {
namespace {

// Calls `test(world, fast)` with the MutatorFor that suits the options.
void with_fast(const HeapOptions& options, const auto& test) {
  SCOPED_TRACE(setup_name(options));
  World world(options);
  detail::with_preset_and_encoding(*world.heap.config(),
                                   [&]<Barrier kBarrier, RefEncoding kRefs>() {
                                     test(world, MutatorFor<kBarrier, kRefs>(world.mutator));
                                   });
}

TEST(MutatorFor, RefusesAHeapWithAnotherPresetOrEncoding) {
  World world({.barrier = Barrier::kCardCond, .refs = RefEncoding::kTagged});
  using Right = MutatorFor<Barrier::kCardCond, RefEncoding::kTagged>;
  using WrongPreset = MutatorFor<Barrier::kG1, RefEncoding::kTagged>;
  using WrongEncoding = MutatorFor<Barrier::kCardCond>;
  EXPECT_TRUE(Right::matches(world.mutator));
  EXPECT_FALSE(WrongPreset::matches(world.mutator));
  EXPECT_FALSE(WrongEncoding::matches(world.mutator));

  EXPECT_EQ(&Right(world.mutator).mutator(), &world.mutator);
  EXPECT_EQ(error_of([&] { WrongPreset{world.mutator}; }),
            "MutatorFor: it was compiled for the g1 barrier and tagged references, but the heap "
            "has card-cond and tagged; set HeapOptions::barrier and refs to match");
  EXPECT_THAT(error_of([&] { WrongEncoding{world.mutator}; }),
              testing::HasSubstr("raw references"));
}

TEST(MutatorFor, OldObjectsKeepTheYoungOnesThatItStores) {
  for (const HeapOptions& options : all_setups(checked())) {
    with_fast(options, [](World& world, const auto& fast) {
      const Root holder = world.hold_old(1);
      const Root array = world.make_table(3);
      world.heap.collect();
      fast.store(holder, world.left, world.make(20));
      const Ref element = world.make(300);
      fast.store(fast.element(array.ref(), 2), element);

      world.heap.collect_young();
      EXPECT_EQ(world.number(fast.load_ref(holder.ref(), world.left)), 20U);
      EXPECT_EQ(world.number(fast.load_ref(fast.element(array.ref(), 2))), 300U);
      EXPECT_EQ(fast.load_ref(holder.ref(), world.right), Ref());
    });
  }
}

TEST(MutatorFor, MarkingSeesWhatItOverwrites) {
  for (const HeapOptions& options : low_pause_setups()) {
    with_fast(options, [](World& world, const auto& fast) {
      const Root holder = world.hold_old(1);
      world.put(holder, world.left, 2);
      world.heap.collect();

      world.heap.start_marking();
      const Root taken(world.heap, fast.load_ref(holder.ref(), world.left));
      const Root weak(world.heap, world.mutator.make_weak(taken.value()));
      const std::uint64_t index = world.mutator.block().satb_index;
      fast.store(holder, world.left, Ref());
      ASSERT_EQ(world.mutator.block().satb_index, index - 8);
      EXPECT_EQ(world.mutator.block().satb_buffer[index / 8 - 1], taken.ref().address().bits());
      world.heap.finish_marking();
      EXPECT_EQ(world.mutator.weak_get(weak.ref()), taken.value());
    });
  }
}

TEST(MutatorFor, ReadsHandlesLastAndKeepsRawFieldsBare) {
  HeapOptions moving = checked();
  moving.stress = StressOptions::all();
  for (const HeapOptions& options : all_setups(moving)) {
    with_fast(options, [](World& world, const auto& fast) {
      const Type& type =
          world.heap.define_type("Mixed", {ref("boxed"), raw_ref("bare"), data("n")});
      const Field boxed = type.field("boxed");
      const Field bare = type.field("bare");
      HandleScope scope(fast);
      const Handle holder = scope.hold(fast.allocate(type));
      fast.store(holder, boxed, world.make(1));
      fast.store(holder, bare, world.make(2));
      EXPECT_EQ(world.number(fast.load_ref(fast.ref(holder), boxed)), 1U);
      EXPECT_EQ(world.number(fast.load_ref(fast.ref(holder), bare)), 2U);

      const Handle third = scope.hold(world.make(3));
      fast.store(holder, boxed, third);
      fast.store(holder, bare, third);
      EXPECT_EQ(fast.load(holder.ref(), boxed), third.value());
      EXPECT_EQ(holder.ref().at<Ref>(bare.offset), third.ref());
      EXPECT_THAT(error_of([&] { fast.store(holder, type.field("n"), third); }),
                  testing::HasSubstr("holds no reference"));
    });
  }
}

TEST(Allocation, ZeroesExactlyTheObjectAtEverySize) {
  constexpr std::uint32_t kMostBytes = 200;
  constexpr std::uint8_t kDirt = 0xee;
  World world({.max_bytes = 64 * kMiB});
  const MutatorFor<Barrier::kCard> fast(world.mutator);
  const detail::ThreadBlock& block = world.mutator.block();

  const auto check = [&](std::uint64_t header_bytes, std::uint64_t size_bytes,
                         const auto& allocate) {
    while (block.tlab_end < block.tlab_top + 2 * kMostBytes) world.make(0);
    const std::span room(block.tlab_top.as<std::uint8_t>(), std::size_t{2} * kMostBytes);
    std::ranges::fill(room, kDirt);
    const Ref object = allocate();
    ASSERT_EQ(object.address(), Address::of(room.data()));
    EXPECT_EQ(block.tlab_top, object.address() + size_bytes);
    EXPECT_EQ(fast.object_size(object), size_bytes);
    EXPECT_THAT(room.first(size_bytes).subspan(header_bytes), testing::Each(0)) << size_bytes;
    EXPECT_THAT(room.subspan(size_bytes), testing::Each(kDirt)) << size_bytes;
  };
  for (std::uint32_t size_bytes = kHeaderBytes; size_bytes <= kMostBytes; size_bytes += 8) {
    std::vector<FieldSpec> fields;
    if (size_bytes > kHeaderBytes) fields.push_back(data("d", size_bytes - kHeaderBytes));
    const Type& type = world.heap.define_type("T" + std::to_string(size_bytes), fields);
    check(kHeaderBytes, size_bytes, [&] { return world.mutator.allocate(type); });
    check(kHeaderBytes, size_bytes, [&] { return fast.allocate(type); });
  }
  for (std::uint64_t length = 0; length <= kMostBytes - kArrayDataOffset; ++length) {
    const std::uint64_t size_bytes = world.bytes.layout().array_bytes(length);
    check(kArrayDataOffset, size_bytes,
          [&] { return world.mutator.allocate_array(world.bytes, length); });
    check(kArrayDataOffset, size_bytes, [&] { return fast.allocate_array(world.bytes, length); });
  }
}

}  // namespace
}  // namespace weir::test
