// What a walk shows of functions in virtual registers.
#include "tests/frames/compiler_stacks_fixture.h"

namespace weir::test {
namespace {

TEST_P(CompiledStacks, ShowWhatIsListedInOrderAndThenWhatIsDeclared) {
  const Hook inspect = [&](Mutator&) {
    heap.collect();
    const StackFrame frame = newest();
    EXPECT_EQ(frame.name(), "lists");
    EXPECT_EQ(frame.site_word(), 0xfeed'0000'0001U);
    EXPECT_EQ(frame.ref_count(), kMany);
    for (std::size_t i = 0; i + 1 < kMany; ++i) EXPECT_EQ(number_of(frame.ref(i)), kMany - i);
    EXPECT_EQ(number_of(frame.ref(kMany - 1)), 1U);
    EXPECT_EQ(frame.value_count(), 1U);
    EXPECT_EQ(number_of(mutator.unbox(frame.value(0))), 500U);
    EXPECT_EQ(frame.data_count(), 2 * kMany);
    for (std::size_t i = 0; i < kMany; ++i) {
      EXPECT_EQ(frame.data(2 * i), bits(to_double(i + 1)));
      EXPECT_EQ(frame.data(2 * i + 1), i + 1);
    }
    return 0;
  };
  Program p(*this);
  p.begin("lists");
  const Program::Kept kept = p.keep(kMany);
  const Reg boxed = p.word();
  p.gc.box(boxed, p.new_cell(500));
  Safepoint at{.live_refs = {kept.cells.rbegin(), kept.cells.rend() - 1},
               .live_values = {boxed},
               .site_word = 0xfeed'0000'0001};
  for (std::size_t i = 0; i < kMany; ++i)
    at.live_data.insert(at.live_data.end(), {kept.doubles[i], kept.words[i]});
  p.end(p.sum(kept, p.call_hook(inspect, at)));
  EXPECT_EQ(run(p.load()), Program::sum_of(kMany));
}

TEST_P(CompiledStacks, GoOnWithWhatWasWrittenToARegisterThatIsListedTwice) {
  const Hook change = [&](Mutator&) {
    const StackFrame frame = newest().caller().value();
    frame.set_data(0, 10);
    frame.set_data(3, bits(200));
    frame.set_data(4, std::bit_cast<std::uint32_t>(3000.0F));
    frame.set_ref(0, make_cell(40'000));
    heap.collect();
    EXPECT_EQ(frame.data(2), 10U);
    EXPECT_EQ(frame.data(1), bits(200));
    EXPECT_EQ(frame.data(5), frame.ref(0).address().bits());
    return 0;
  };
  Program p(*this);
  const Label busy = p.gc.new_label();
  p.begin("is changed");
  const Program::Kept kept = p.keep(1);
  const Reg single = p.new_float(1);
  p.call(busy, {.live_refs = {kept.cells[0]},
                .live_data = {kept.words[0], kept.doubles[0], kept.words[0], kept.doubles[0],
                              single, kept.cells[0]}});
  p.end(p.sum(kept, p.converted(p.word(), from_float, single)));
  p.add_busy_function(busy, change);
  EXPECT_EQ(run(p.load()), 43'210U);
}

TEST_P(CompiledStacks, UpdateADeclaredReferenceThatOnlyTheDataNeeds) {
  const Hook read = [&](Mutator&) {
    heap.collect();
    return number_of(Ref(Address(newest().data(0)))) +
           *Address(newest().data(1)).as<std::uint64_t>();
  };
  Program p(*this);
  p.begin("forgets");
  const Reg object = p.new_cell(30);
  const Reg base = p.new_cell(12);
  const Reg inside = p.gc.holds_derived(p.word(), base);
  p.ops.add(inside, base, number.offset);
  p.end(p.call_hook(read, {.live_data = {object, inside}}));
  EXPECT_EQ(run(p.load()), 42U);
}

TEST_P(CompiledStacks, ShowTheirDataAtAPoll) {
  Program p(*this);
  const Hook request = [&](Mutator&) {
    mutator.interrupt([&](Mutator&) {
      const StackFrame frame = newest();
      EXPECT_EQ(frame.site_word(), 9U);
      frame.set_data(0, frame.data(0) + 100);
      frame.set_data(1, bits(std::bit_cast<double>(frame.data(1)) + 1000));
      heap.collect();
    });
    return 0;
  };
  p.begin("polls");
  const Program::Kept kept = p.keep(kMany);
  p.call_hook(request);
  p.gc.poll({.live_data = {kept.words[3], kept.doubles[5]}, .site_word = 9});
  p.end(p.sum(kept, 0));
  EXPECT_EQ(run(p.load()), Program::sum_of(kMany) + 1100);
}

TEST_P(CompiledStacks, PayForNeitherASiteWordNorTheThreadUnlessItMayChange) {
  const auto emitted = [&](const EmitterOptions& options, const Safepoint& at) {
    Program p(*this, options);
    p.begin("f");
    const Reg object = p.new_cell(1);
    p.collect(at);
    p.end(object);
    std::size_t copies = 0;
    for (const StackMap& map : p.gc.info().stack_maps) copies += map.thread_copies.size();
    return std::pair(p.gc.bytes(), copies);
  };
  const auto plain = emitted({}, {});
  EXPECT_EQ(plain.second, 0U);
  EXPECT_EQ(emitted({}, {.site_word = 1}), plain);
  EXPECT_EQ(emitted({.may_change_threads = true}, {}).second, 2U);
}

}  // namespace
}  // namespace weir::test
