// A small two-tier runtime throws its compiled code away while threads and fibers are inside it.
//
//   sum(n, tally):  if n == 0: wait at a gate, polling or yielding, and give 0
//                   cell = new Cell(n)                          site kAllocation
//                   below = sum(n - 1, tally)                   site kRecursion
//                   tally.number += 1
//                   give below + cell.number * cell.number
#include <atomic>
#include <latch>

#include "tests/stacks/fiber.h"
#include "weir/code_object.h"

namespace weir::test {
namespace {

enum Site : std::uint64_t { kAllocation, kRecursion, kGate };
enum class Home { kSpace, kCodeObject };
using Tiering = std::tuple<Collector, Home, RefEncoding>;

constexpr std::uint64_t sum_of_squares(std::uint64_t n) { return n * (n + 1) * (2 * n + 1) / 6; }

HeapOptions stressed(const Tiering& tiering) {
  HeapOptions options = moving_heap_options({.refs = std::get<RefEncoding>(tiering)});
  options.collector = std::get<Collector>(tiering);
  options.barrier.reset();
  options.stress = StressOptions::all();
  return options;
}

class Deoptimize : public testing::TestWithParam<Tiering>, public CellHeap {
 public:
  Deoptimize() : CellHeap(stressed(GetParam())) {}

  // (Thread, n, tally). The gate is shut while word 0 of the thread is 0.
  Code compile() {
    const bool is_in_space = std::get<Home>(GetParam()) == Home::kSpace;
    const auto gc =
        make_emitter(Tool::kAsmjit, heap.config(), {.space = is_in_space ? &space : nullptr});
    detail::Builder& ops = gc->builder();
    const Reg tally = kSaved[0];
    const Reg fresh = kSaved[1];
    const Reg n = kSaved[2];
    const auto at = [&](Site site) {
      return Safepoint{.live_refs = {tally, fresh}, .live_data = {n}, .site_word = site};
    };
    const auto number_in = [&](Reg object) {
      return Mem{object, static_cast<std::int32_t>(number.offset)};
    };
    const Label entry = gc->new_label();
    const Label gate = gc->new_label();
    gc->bind(entry);
    gc->begin_function("sum", FrameInfo::with(0, {kThread, tally, fresh, n}));
    ops.move(kThread, kArgument[0]);
    ops.move(n, kArgument[1]);
    ops.move(tally, kArgument[2]);
    ops.move(fresh, 0);
    ops.branch(n, Cond::kEqual, 0, gate);
    gc->allocate(kArgument[3], cell, at(kAllocation));
    ops.move(fresh, kArgument[3]);
    ops.store(number_in(fresh), n);
    ops.move(kArgument[0], kThread);
    ops.sub(kArgument[1], n, 1);
    ops.move(kArgument[2], tally);
    gc->call(entry, at(kRecursion));
    ops.load(n, number_in(tally));
    ops.add(n, n, 1);
    ops.store(number_in(tally), n);
    ops.load(n, number_in(fresh));
    ops.mul(n, n, n);
    ops.add(kResult, kResult, n);
    gc->leave();

    gc->bind(gate);
    gc->poll(at(kGate));
    ops.branch_mem({kThread, Mutator::word_offset(0)}, Cond::kEqual, 0, gate);
    ops.move(kResult, 0);
    gc->leave();
    gc->end_function();
    return gc->finish();
  }

  // The interpreter, which can begin at any site.
  std::uint64_t interpret(Stack& stack, Site site, std::uint64_t n, Ref tally_now, Ref fresh_now,
                          std::uint64_t below) {
    if (site == kGate) return 0;
    HandleScope scope(stack.mutator());
    const Handle tally = scope.hold(tally_now);
    const Handle fresh = scope.hold(fresh_now);
    if (site == kAllocation) {
      fresh.ref().at<std::uint64_t>(number.offset) = n;
      const Ref next_cell = stack.mutator().allocate(cell);
      below = interpret(stack, n == 1 ? kGate : kAllocation, n - 1, tally.ref(), next_cell, 0);
    }
    stack.mutator().allocate(cell);  // and so collects
    ++tally.ref().at<std::uint64_t>(number.offset);
    return below + number_of(fresh.ref()) * number_of(fresh.ref());
  }

  const DeoptHandler handler = [this](const Deoptimization& at) {
    const auto site = static_cast<Site>(at.frame.site_word().value_or(kGate + 1));
    ++finished_at.at(site);
    const Ref fresh = site == kAllocation ? Ref(Address(at.result.word)) : at.frame.ref(1);
    return CallResult{interpret(Stack::current(at.mutator), site, at.frame.data(0), at.frame.ref(0),
                                fresh, at.result.word)};
  };

  void run_and_check(Stack& stack, Address code, std::uint64_t n, std::latch* has_begun = nullptr) {
    HandleScope scope(stack.mutator());
    const Handle tally = scope.hold(stack.mutator().allocate(cell));
    // No pause can come between the count and the function's first safepoint.
    if (has_begun != nullptr) has_begun->count_down();
    EXPECT_EQ(stack.mutator().call(code, stack.mutator().thread(), n, tally.ref()),
              sum_of_squares(n));
    EXPECT_EQ(number_of(tally.ref()), n);
  }

  CodeSpace space;
  std::array<std::atomic<std::uint64_t>, 3> finished_at{};
};
INSTANTIATE_TEST_SUITE_P(
    , Deoptimize,
    testing::Combine(testing::Values(Collector::kThroughput, Collector::kLowPause),
                     testing::Values(Home::kSpace, Home::kCodeObject),
                     testing::Values(RefEncoding::kRaw, RefEncoding::kNanBox)));

TEST_P(Deoptimize, FramesOnThreadsAndASuspendedStackFinishInTheInterpreter) {
  constexpr int kThreads = 3;
  constexpr std::uint64_t kFiberDepth = 12;
  Code code = compile();
  const Address start = code.start();
  const bool is_in_space = std::get<Home>(GetParam()) == Home::kSpace;
  if (is_in_space) code.attach(heap);
  Root owner(heap, is_in_space ? Ref() : make_code_object(mutator, std::exchange(code, {})));
  const Root weak_owner(heap, mutator.make_weak(owner.value()));

  Fiber fiber(mutator, [&](Fiber& self) { run_and_check(self.stack(), start, kFiberDepth); });
  mutator.interrupt([&](Mutator&) { fiber.yield(); });
  fiber.resume(mutator);
  ASSERT_EQ(frame_names(StackFrame::newest(mutator, fiber.stack())).size(), kFiberDepth + 1);

  // The first thread goes straight to the gate. The others are caught on their way down.
  std::latch have_begun(kThreads);
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (std::uint64_t i = 0; i < kThreads; ++i) {
    threads.emplace_back([&, i] {
      const Mutator self(heap);
      run_and_check(Stack::own(self), start, 30 * i, &have_begun);
    });
  }
  {
    const Parked parked(mutator);
    have_begun.wait();
  }

  // No gate is ever opened, so nothing can finish in compiled code.
  const std::uint64_t count = deoptimize(heap, start, handler);
  EXPECT_GE(count, kFiberDepth + 1 + kThreads);
  EXPECT_EQ(deoptimize(heap, start, handler), 0U);
  const std::uint64_t used_bytes = space.used_bytes();
  code = {};
  owner.set(Value());
  heap.collect();
  EXPECT_EQ(space.used_bytes() < used_bytes, is_in_space);
  Code successor = compile();  // may take the same memory
  successor.attach(heap);

  on_other_thread(mutator, [&](Mutator& other) { fiber.resume(other); });
  EXPECT_TRUE(fiber.has_ended());
  {
    const Parked parked(mutator);
    threads.clear();
  }
  EXPECT_EQ(finished_at[kAllocation] + finished_at[kRecursion] + finished_at[kGate], count);
  EXPECT_GE(finished_at[kGate], 2U);
  heap.collect();
  EXPECT_EQ(mutator.weak_get(weak_owner.ref()), Value());

  mutator.word(0) = 1;
  run_and_check(Stack::own(mutator), successor.start(), 5);
}

TEST_P(Deoptimize, AStackThatDiesDropsItsHandlers) {
  Code code = compile();
  code.attach(heap);
  const auto token = std::make_shared<int>();
  std::optional<Fiber> fiber;
  fiber.emplace(mutator, [&](Fiber&) { mutator.call(code.start(), mutator.thread(), 2UL, Ref()); });
  mutator.interrupt([&](Mutator&) { fiber->yield(); });
  fiber->resume(mutator);
  EXPECT_EQ(deoptimize(heap, code.start(), [token](const Deoptimization&) { return CallResult(); }),
            3U);
  EXPECT_GT(token.use_count(), 1);
  fiber.reset();
  EXPECT_EQ(token.use_count(), 1);
}

}  // namespace
}  // namespace weir::test
