// What a method JIT does with a space, patch sites, code objects and weak constants together.
#include <atomic>
#include <thread>

#include "tests/frames/fixture.h"
#include "weir/code_object.h"

namespace weir::test {
namespace {

class MethodJit : public testing::TestWithParam<Collector>, public CellHeap {
 public:
  MethodJit()
      : CellHeap({.max_bytes = 16 << 20,
                  .collector = GetParam(),
                  .workers = 1,
                  .verify = true,
                  .stress = {.poison = true},
                  .huge_pages = false}) {}

  // Begins a function of (Thread, ...).
  std::shared_ptr<Emitter> begin(std::string_view name) {
    auto gc = make_emitter(Tool::kAsmjit, heap.config(), {.space = &space});
    gc->begin_function(name, FrameInfo::with(0, {kThread}));
    gc->builder().move(kThread, kArgument[0]);
    return gc;
  }
  static Code end(Emitter& gc) {
    gc.leave();
    gc.end_function();
    return gc.finish();
  }
  void collect_in_turn(int turn) {
    if (turn % 8 == 0) return heap.collect();
    if (turn % 8 != 4 || GetParam() != Collector::kLowPause) return heap.collect_young();
    heap.start_marking();
    heap.finish_marking();
  }

  CodeSpace space;
};
INSTANTIATE_TEST_SUITE_P(, MethodJit, testing::Values(Collector::kThroughput, Collector::kLowPause),
                         [](const auto& collector) {
                           return collector.param == Collector::kLowPause ? "low_pause"
                                                                          : "throughput";
                         });

TEST_P(MethodJit, AnInlineCacheHitsWhileItsKeyLivesAndThenMisses) {
  ConstantPool constants(heap);
  const WeakConstant cache = constants.add_weak();
  const auto gc = begin("is_cached");
  const Label miss = gc->new_label();
  gc->builder().move(kResult, 0);
  gc->branch_unless_cached(kArgument[1], cache, miss);
  gc->builder().move(kResult, 1);
  gc->bind(miss);
  const Root method(heap, make_code_object(mutator, end(*gc), std::move(constants)));
  const auto hits = [&](Value key) {
    return mutator.call<bool>(code_of(mutator, method.ref()).start(), mutator.thread(), key);
  };

  EXPECT_FALSE(hits(Value()));
  Root key(heap, make_cell(1));
  mutator.store_weak(cache, key.value());
  for (int turn = 1; turn <= 8; ++turn) {
    collect_in_turn(turn);
    EXPECT_TRUE(hits(key.value()));
    EXPECT_FALSE(hits(method.value()));
  }
  const Value stale = key.value();
  key.set(Value());
  heap.collect();
  EXPECT_FALSE(hits(stale));
  EXPECT_FALSE(hits(Value()));
}

void wait_a_little(Thread thread) {
  const Parked parked(Mutator::of(thread));
  std::this_thread::yield();
}

// Version n stands still at a safepoint, and then gives the number in its constant, which is n.
// Only the newest is rooted, so each older one lives just as long as some thread is running it.
TEST_P(MethodJit, VersionsOfAMethodDieBehindAPatchedSiteWhileThreadsRunThem) {
  const auto compile = [&](std::uint64_t version) {
    ConstantPool constants(heap);
    const Slot constant = constants.add(make_cell(version));
    const auto gc = begin("version");
    gc->call_runtime(Address::of(wait_a_little));
    gc->load_root(kResult, constant);
    gc->unbox(kResult, kResult);
    gc->builder().load(kResult, {kResult, number.offset});
    return make_code_object(mutator, end(*gc), std::move(constants));
  };
  Root current(heap, compile(0));
  const auto gc = begin("caller");
  const CallSite site = gc->new_call_site(code_of(mutator, current.ref()).start());
  gc->call(site);
  Code caller = end(*gc);
  caller.attach(heap);
  const std::uint64_t used_bytes = space.used_bytes();

  std::atomic<std::uint64_t> begun = 0, finished = 0;
  const auto keep_calling = [&](const std::stop_token& stop) {
    Mutator own(heap);
    while (!stop.stop_requested()) {
      const std::uint64_t oldest = finished;
      const std::uint64_t reached = own.call(caller.start(), own.thread());
      EXPECT_TRUE(oldest <= reached && reached <= begun) << reached << " after " << oldest;
    }
  };
  {
    const std::jthread first(keep_calling), second(keep_calling);
    std::atomic<int> turn = 0;
    const std::jthread collector([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::yield()) collect_in_turn(turn++);
    });
    for (std::uint64_t version = 1; version <= 200 || turn < 40; ++version) {
      const Root next_version(heap, compile(version));
      begun = version;
      caller.patch(site, code_of(mutator, next_version.ref()).start());
      finished = version;
      current.set(next_version.value());
      wait_a_little(mutator.thread());
    }
    mutator.park();
  }
  mutator.unpark();
  heap.collect();
  EXPECT_EQ(space.used_bytes(), used_bytes);
}

}  // namespace
}  // namespace weir::test
