// Array lengths, elements at a constant index, and roots at a fixed address.
#include "tests/frames/fixture.h"

namespace weir::test {
namespace {

class Access : public AssemblerTest {};

TEST_P(Access, ArrayLengthMayOverwriteTheArray) {
  begin("length");
  gc.array_length(kArgument[1], kArgument[1]);
  end_with(kArgument[1]);
  const Code code = load(gc);

  for (const std::uint64_t length : {0U, 3U, 70000U}) {
    EXPECT_EQ(run<std::uint64_t>(code, mutator.allocate_array(heap.array_of(cell), length)),
              length);
  }
}

// JavaScriptCore marks a deleted entry with 4, which has the tag of a reference.
TEST(TaggedNull, MayBeOverwrittenWhileMarking) {
  CellHeap world({.collector = Collector::kLowPause,
                  .tags = RefCodec::nanbox(0xfffe'0000'0000'0002, 0),
                  .verify = true,
                  .manual_marking = true});
  const auto gc = make_emitter(Tool::kAsmjit, world.heap.config());
  gc->emit_callable({.recipe = Recipe::kStore, .offset = world.next.offset});
  const Code store = world.load(*gc);
  const Root holder(world.heap, world.make_cell(1));
  world.mutator.store(holder, world.next, Value(4));
  world.heap.start_marking();
  store.entry<void(Thread, Ref, Value)>()(world.mutator.thread(), holder.ref(), holder.value());
  world.heap.finish_marking();
  EXPECT_EQ(world.mutator.load_ref(holder.ref(), world.next), holder.ref());
}

TEST_P(Access, AnElementGoesToARootAndFollowsItsObject) {
  const Type& cells = heap.array_of(cell);
  const Root global(heap);
  begin("publish_element");
  gc.load(kResult, gc.element(kArgument[1], cells, 3));
  gc.store_root(global.slot(), kResult);
  end();
  const Code code = load(gc);

  const Root content(heap, make_cell(42));
  const Ref array = mutator.allocate_array(cells, 5);
  mutator.store(mutator.element(array, 3), content.value());
  run<void>(code, array);
  heap.collect_young();
  ASSERT_EQ(global.value(), content.value());
  EXPECT_EQ(number_of(global.ref()), 42U);
}

TEST_P(Access, AConstantIndexMustFitADisplacement) {
  const Type& cells = heap.array_of(cell);
  const std::uint32_t slot_bytes = mutator.codec().slot_bytes();
  const std::uint64_t last = std::uint64_t{INT32_MAX - kArrayDataOffset} / slot_bytes;
  EXPECT_EQ(gc.element(kResult, cells, last).mem.displacement, (1U << 31) - slot_bytes);
  for (const std::uint64_t index : {last + 1, std::uint64_t{1} << 61}) {
    EXPECT_THAT([&] { gc.element(kResult, cells, index); },
                ThrowsMessage<Error>(HasSubstr("too large")));
  }
}

INSTANTIATE_TEST_SUITE_P(, Access, testing::ValuesIn(assembler_settings()), setting_name);

}  // namespace
}  // namespace weir::test
