// Emitted code reads its thread's words, and runs interrupts at its polls.
#include <thread>

#include "tests/frames/fixture.h"

namespace weir::test {
namespace {

class Interrupted : public AssemblerTest {
 public:
  // (Thread, Ref) polls until word 3 is not 0, and gives the Ref.
  Code load_loop() {
    const Label again = gc.new_label();
    begin("loop");
    gc.bind(again);
    gc.poll({.live_refs = {kArgument[1]}});
    ops.branch_mem({kThread, Mutator::word_offset(3)}, Cond::kEqual, 0, again);
    end_with(kArgument[1]);
    return load(gc);
  }
};
INSTANTIATE_TEST_SUITE_P(, Interrupted, testing::ValuesIn(assembler_settings()), setting_name);

TEST_P(Interrupted, ACallbackMayMoveWhatTheLoopHolds) {
  const Code code = load_loop();
  const Ref before = make_cell(5);
  const std::jthread other([&] {
    mutator.interrupt([](Mutator& self) {
      self.heap().collect_young();
      self.word(3) = 1;
    });
  });
  const Ref after = run(code, before);
  EXPECT_NE(after, before);
  EXPECT_EQ(number_of(after), 5U);
}

TEST_P(Interrupted, ACallbackMayThrowOutOfTheLoop) {
  const Code code = load_loop();
  const std::jthread other([&] { mutator.interrupt([](Mutator&) { throw Thrown{}; }); });
  EXPECT_THROW(run(code, Ref()), Thrown);
  EXPECT_EQ(mutator.block().frame_link, nullptr);
}

TEST_P(Interrupted, EachWordStartsAsZeroAndIsTheEmbeddersAlone) {
  begin("sum");
  call_runtime(collect_fully);
  ops.move(kResult, 0);
  for (std::uint32_t i = 0; i < Mutator::kWordCount; ++i) {
    EXPECT_EQ(mutator.word(i).exchange(1U << i), 0U);
    ops.add_mem(kResult, {kThread, Mutator::word_offset(i)});
  }
  end();
  EXPECT_EQ(run<int>(load(gc)), 0xff);
  EXPECT_THAT([&] { mutator.word(8); }, ThrowsMessage<Error>(HasSubstr("none with the index 8")));
}

}  // namespace
}  // namespace weir::test
