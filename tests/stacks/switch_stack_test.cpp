// Emitted code switches stacks, and its frames move between threads.
#include "tests/stacks/fiber.h"

namespace weir::test {
namespace {

class EmittedSwitch : public StackTest {
 public:
  std::unique_ptr<Stack> start(Stack::Entry entry) {
    std::unique_ptr<Stack> stack = make_stack(mutator, {.memory = memory});
    stack->restart(mutator, std::move(entry));
    return stack;
  }
  std::vector<std::byte> memory = std::vector<std::byte>(256 << 10);
};
INSTANTIATE_TEST_SUITE_P(, EmittedSwitch, testing::ValuesIn(assembler_settings()), setting_name);

TEST_P(EmittedSwitch, TakesItsOperandsInAnyRegisters) {
  // Each is (Thread, Stack*, word), and gives the word that comes back.
  const std::array candidates = {kArgument[0], kArgument[1], kArgument[2], kArgument[3], kSaved[1]};
  std::vector<Label> entries;
  for (const Reg stack : candidates) {
    for (const Reg word : candidates) {
      if (word == stack) continue;
      gc.bind(entries.emplace_back(gc.new_label()));
      begin("switcher", {kSaved[1]}, 16);
      ops.store({kSp, 0}, kArgument[1]);
      ops.store({kSp, 8}, kArgument[2]);
      ops.load(stack, {kSp, 0});
      ops.load(word, {kSp, 8});
      const Reg result = entries.size() % 2 == 0 ? stack : word;
      gc.switch_stack(result, stack, word);
      end_with(result);
    }
  }
  const Code code = load(gc);

  const std::unique_ptr<Stack> echo = start([](Mutator& self, std::uint64_t word) -> Stack::Exit {
    for (;;) word = transfer(self, Stack::own(self), word + 1);
  });
  for (const Label entry : entries) {
    const std::uint64_t word = entry.id();
    EXPECT_EQ(mutator.call(code.start() + gc.offset_of(entry), mutator.thread(), echo.get(), word),
              word + 1);
  }
}

TEST_P(EmittedSwitch, AGeneratorKeepsItsListAcrossCollectionsAndThreads) {
  // (Thread, Stack*) adds a cell to its list and yields the list, to the stack that each word
  // names. It allocates with a copy of the Thread, and has a caller with another.
  const Label generator = gc.new_label();
  const Reg list = kSaved[0];
  const Reg consumer = kSaved[1];
  const Location copy = Location::stack(0);
  begin("outer", {}, 8);
  ops.store({kSp, 0}, kThread);
  call(generator, {.thread_copies = {copy}});
  ops.load(kResult, {kSp, 0});
  end();

  gc.bind(generator);
  begin("generator", {list, consumer}, 8);
  ops.store({kSp, 0}, kThread);
  ops.move(consumer, kArgument[1]);
  ops.move(list, 0);
  const Label again = gc.new_label();
  const Safepoint at{.live_refs = {list}, .thread_copies = {copy}};
  gc.bind(again);
  ops.load(kThread, {kSp, 0});
  gc.allocate(kResult, cell, at);
  const Label is_first = gc.new_label();
  ops.branch(list, Cond::kEqual, 0, is_first);
  gc.box(list, list);
  gc.store(kResult, next, list);
  gc.bind(is_first);
  ops.move(list, kResult);
  gc.switch_stack(consumer, consumer, list, at);
  ops.branch(consumer, Cond::kNotEqual, 0, again);
  end();
  const Code code = load(gc);

  const std::unique_ptr<Stack> stack = start([&](Mutator& self, std::uint64_t first_consumer) {
    Stack& running = Stack::current(self);
    const auto last_thread = self.call<Thread>(code.start(), self.thread(), first_consumer);
    return Stack::Exit{Stack::own(running.mutator()), last_thread.address().bits()};
  });
  std::uint64_t expected_length = 0;
  const auto take_one = [&](Mutator& self) {
    Ref link(Address(transfer(self, *stack, Address::of(&Stack::own(self)).bits())));
    std::uint64_t length = 0;
    for (; link; link = self.load_ref(link, next)) ++length;
    EXPECT_EQ(length, ++expected_length);
    heap.collect_young();
  };
  for (int round = 0; round < 4; ++round) {
    take_one(mutator);
    on_other_thread(mutator, take_one);
  }
  on_other_thread(mutator, [&](Mutator& other) {
    EXPECT_EQ(transfer(other, *stack, 0), other.thread().address().bits());
  });
}

TEST_P(EmittedSwitch, AnInterruptMaySuspendALoopThatGoesOnElsewhere) {
  // (Thread, -, Ref) polls until word 0 is set, and gives the Ref in a new cell.
  const Label again = gc.new_label();
  begin("loop");
  gc.bind(again);
  gc.poll({.live_refs = {kObject}});
  ops.branch_mem({kThread, Mutator::word_offset(0)}, Cond::kEqual, 0, again);
  gc.allocate(kResult, cell, {.live_refs = {kObject}});
  gc.box(kObject, kObject);
  gc.store(kResult, next, kObject);
  end();
  const Code code = load(gc);

  std::uint64_t result = 0;
  Fiber fiber(mutator, [&](Fiber& self) {
    const Ref holder = enter<Ref>(mutator, code.start(), {}, make_cell(9));
    result = number_of(self.mutator().load_ref(holder, next));
  });
  mutator.interrupt([&](Mutator&) { fiber.yield(); });
  fiber.resume(mutator);
  heap.collect();
  on_other_thread(mutator, [&](Mutator& other) {
    other.word(0) = 1;
    fiber.resume(other);
  });
  EXPECT_EQ(result, 9U);
}

TEST_P(EmittedSwitch, AnExceptionFromARefusedSwitchLeavesTheFrame) {
  begin("switcher");
  gc.switch_stack(kResult, kArgument[1], kArgument[2]);
  end();
  const Code code = load(gc);
  EXPECT_THAT([&] { run(code, &Stack::own(mutator), 0); }, Refuses("is running"));
  EXPECT_EQ(StackFrame::newest(mutator), std::nullopt);
}

TEST_P(EmittedSwitch, AFrameThatHidesItsThreadStaysOnIt) {
  const auto plain = make_emitter(GetParam().tool, heap.config());
  plain->use_registers(kArgument[0], {Reg(8), Reg(9)});
  plain->begin_function("hider", {});
  plain->call_runtime(Address::of(call_back));
  plain->leave();
  plain->end_function();
  const Code code = load(*plain);

  Fiber fiber(mutator, [&](Fiber& self) {
    enter(mutator, code.start(), [&self](Mutator&) { return self.yield(), 0; });
  });
  fiber.resume(mutator);
  on_other_thread(mutator, [&](Mutator& other) {
    EXPECT_THAT([&] { fiber.resume(other); }, Refuses("'hider' does not say where it keeps"));
    heap.collect();
  });
  fiber.resume(mutator);
  EXPECT_TRUE(fiber.has_ended());
}

}  // namespace
}  // namespace weir::test
