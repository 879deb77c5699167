// The embedder walks emitted frames, and reads and writes their words.
#include "tests/stacks/fiber.h"

namespace weir::test {
namespace {

using testing::ElementsAre;

class FrameWalk : public StackTest {
 public:
  static constexpr Reg kHeld = kSaved[0];
  static constexpr Reg kCount = kSaved[1];
  static constexpr Reg kInterior = kSaved[2];

  // "outer" holds the Ref, the number 5, a pointer to the Ref's number, and a local of 11. It calls
  // "inner", which spills two of those registers, and gives *pointer + number + local.
  Code load_pair() {
    const Label inner = gc.new_label();
    begin("outer", {kHeld, kCount, kInterior}, 16);
    ops.move(kHeld, kObject);
    ops.add(kInterior, kObject, number.offset);
    ops.move(kCount, 5);
    ops.store({kSp, 0}, 11);
    gc.box(kResult, kObject);
    ops.store({kSp, 8}, kResult);
    call(inner, {.live_refs = {kHeld},
                 .live_values = {Location::stack(8)},
                 .derived = {{kInterior, kHeld}},
                 .live_data = {kCount, Location::stack(0)},
                 .site_word = ~std::uint64_t{1}});
    gc.bind(after_call);
    ops.add_mem(kCount, {kInterior});
    ops.add_mem(kCount, {kSp, 0});
    end_with(kCount);

    gc.bind(inner);
    begin("inner", {kHeld, kCount});
    ops.move(kHeld, 0);
    ops.move(kCount, 0);
    emit_callback();
    end();
    return load(gc);
  }

  const Label after_call = gc.new_label();
};
INSTANTIATE_TEST_SUITE_P(, FrameWalk, testing::ValuesIn(assembler_settings()), setting_name);

TEST_P(FrameWalk, GivesEachFramesCodePcAndWordAcrossCppFrames) {
  const Code code = load_pair();
  EXPECT_EQ(StackFrame::newest(mutator), std::nullopt);
  std::vector<bool> entered;
  std::vector<std::optional<std::uint64_t>> words;
  const Callback look = [&](Mutator&) {
    EXPECT_THAT(frame_names(StackFrame::newest(mutator)),
                ElementsAre("inner", "outer", "inner", "outer"));
    Address last_sp;
    for (auto frame = StackFrame::newest(mutator); frame; frame = frame->caller()) {
      EXPECT_EQ(frame->code(), code.start());
      EXPECT_GT(frame->sp(), std::exchange(last_sp, frame->sp()));
      entered.push_back(frame->is_entered_from_cpp());
      words.push_back(frame->site_word());
    }
    const Address pc = frame_named(mutator, "outer").pc();
    EXPECT_GT(pc, code.start());
    EXPECT_LE(pc, code.start() + gc.offset_of(after_call));
    return 0;
  };
  enter(
      mutator, code.start(),
      [&](Mutator&) { return enter(mutator, code.start(), look, make_cell(0)); }, make_cell(0));
  EXPECT_THAT(entered, ElementsAre(false, true, false, true));
  EXPECT_THAT(words, ElementsAre(std::nullopt, ~std::uint64_t{1}, std::nullopt, ~std::uint64_t{1}));
}

TEST_P(FrameWalk, ReadsWhatAFrameListedAfterACollectionToo) {
  const Code code = load_pair();
  const Callback look = [&](Mutator&) {
    const StackFrame frame = frame_named(mutator, "outer");
    const Ref before = frame.ref(0);
    heap.collect_young();
    EXPECT_NE(frame.ref(0), before);
    EXPECT_EQ(number_of(frame.ref(0)), 100U);
    EXPECT_EQ(frame.value(0), mutator.codec().box(frame.ref(0)));
    EXPECT_THAT((std::array{frame.ref_count(), frame.value_count(), frame.data_count()}),
                ElementsAre(1, 1, 2));
    EXPECT_THAT((std::array{frame.data(0), frame.data(1)}), ElementsAre(5, 11));
    EXPECT_EQ(frame.read(kCount), 5U);
    EXPECT_EQ(frame.read(Location::stack(0)), 11U);
    return 0;
  };
  EXPECT_EQ(enter(mutator, code.start(), look, make_cell(100)), 116U);
}

TEST_P(FrameWalk, WritesToASuspendedOldStackAreSeenByTheCollectorAndTheCode) {
  const Code code = load_pair();
  std::uint64_t result = 0;
  Fiber fiber(mutator, [&](Fiber& self) {
    result =
        enter(mutator, code.start(), [&self](Mutator&) { return self.yield(), 0; }, make_cell(1));
  });
  fiber.resume(mutator);
  EXPECT_EQ(StackFrame::newest(mutator), std::nullopt);
  const std::optional<StackFrame> frame = newest_frame(mutator, fiber.stack()).caller();
  if (!frame) FAIL();
  heap.collect();
  heap.collect_young();

  frame->set_ref(0, make_cell(200));
  frame->set_value(0, mutator.codec().box(make_cell(9)));
  frame->set_data(0, 30);
  frame->write(Location::stack(0), 4);
  heap.collect_young();
  EXPECT_EQ(number_of(mutator.codec().unbox(frame->value(0))), 9U);
  fiber.resume(mutator);
  EXPECT_EQ(result, 234U);
}

TEST_P(FrameWalk, RefusesWordsThatAreNotTheFrames) {
  const Code code = load_pair();
  const Callback look = [&](Mutator&) {
    const StackFrame frame = frame_named(mutator, "outer");
    EXPECT_THAT([&] { frame.ref(1); }, Refuses("lists 1 refs, and none with the index 1"));
    EXPECT_THAT([&] { frame.set_value(1, {}); }, Refuses("lists 1 values"));
    EXPECT_THAT([&] { frame.data(2); }, Refuses("lists 2 words of data"));
    for (const Location location : {Location(kObject), Location(kSp), Location::stack(-8),
                                    Location::stack(4), Location::stack(32), Location::stack(512)})
      EXPECT_THAT([&] { frame.write(location, 0); }, Refuses("'outer' has no word at"));
    return 0;
  };
  EXPECT_EQ(enter(mutator, code.start(), look, make_cell(0)), 16U);
}

TEST_P(FrameWalk, AFrameAtAPollHasCallerSavedRegistersToo) {
  begin("polls");
  ops.move(kArgument[3], 6);
  gc.poll({.live_data = {kArgument[3]}, .site_word = 0});
  end_with(kArgument[3]);
  const Code code = load(gc);
  mutator.interrupt([](Mutator& self) {
    const StackFrame frame = frame_named(self, "polls");
    EXPECT_EQ(frame.site_word(), 0U);
    frame.set_data(0, 7 * frame.data(0));
  });
  EXPECT_EQ(enter(mutator, code.start(), {}), 42U);
}

TEST_P(FrameWalk, UnderCallLeafIsRefused) {
  begin("leaf_caller");
  gc.call_leaf(Address::of(call_back));
  end();
  const Code code = load(gc);
  const Callback look = [&](Mutator&) {
    EXPECT_THAT([&] { StackFrame::newest(mutator); }, Refuses("use call_runtime()"));
    EXPECT_THAT([&] { land_at_nearest_pad(mutator); }, Refuses("use call_runtime()"));
    return 1;
  };
  EXPECT_EQ(enter(mutator, code.start(), look), 1U);
}

}  // namespace
}  // namespace weir::test
