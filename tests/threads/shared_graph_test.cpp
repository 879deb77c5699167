// Threads store, compare-and-swap and exchange on one graph, while others attach, park and detach.
#include "tests/threads/shared_graph.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <tuple>

#include "weir/detail/atomics.h"

namespace weir::test {
namespace {

struct Setting {
  Collector collector;
  Barrier barrier;
  RefEncoding refs;
  std::uint32_t workers;
  StressOptions stress = {.poison = true};
  bool is_tight = false;  // little room, so that allocation is paced and copy space runs out
};

class ManyThreads : public ::testing::TestWithParam<Setting> {
 protected:
  static void run(const std::optional<CodeStyle>& style) {
    const Setting& setting = GetParam();
    Heap heap({.max_bytes = setting.is_tight ? 1U << 20 : 8U << 20,
               .min_bytes = 1 << 20,
               .collector = setting.collector,
               .barrier = setting.barrier,
               .refs = setting.refs,
               .workers = setting.workers,
               .verify = true,
               .stress = setting.stress,
               .young_bytes = 128 << 10,
               .region_bytes = 16 << 10,
               .tenure_age = 1});
    SharedGraph graph(heap, 2048, style);

    // The run lasts until each kind of event has happened often enough.
    graph.run({.is_done = [&] {
      const Statistics statistics = heap.statistics();
      const bool has_marked = statistics.concurrent_cycles >= 3 && statistics.mixed_collections > 0;
      return graph.rounds() >= 30'000 && graph.visits() >= 40 && statistics.full_collections > 0 &&
             (has_marked || setting.collector == Collector::kThroughput);
    }});
    graph.audit();
    graph.audit_finalizers();
    graph.audit();
  }
};

TEST_P(ManyThreads, LoseNothingThroughTheInterpreterPath) { EXPECT_NO_THROW(run(std::nullopt)); }

TEST_P(ManyThreads, LoseNothingInEmittedCode) {
#if defined(WEIR_THREAD_SANITIZER)
  GTEST_SKIP() << "ThreadSanitizer does not see the synchronisation in emitted code";
#else
  EXPECT_NO_THROW(run(CodeStyle{.xbyak = GetParam().workers == 1}));
#endif
}

constexpr StressOptions kCramped{
    .poison = true, .copy_limit_objects = 300, .work_stack_entries = 8, .promote_every = 3};
constexpr StressOptions kUntraced{.poison = true, .promote_every = 1};
constexpr StressOptions kMoving{.always_move = true, .poison = true};

std::string setting_name(const ::testing::TestParamInfo<Setting>& info) {
  std::string name = detail::concat(name_of(info.param.barrier), "_", name_of(info.param.refs));
  std::ranges::replace(name, '-', '_');
  return name;
}

INSTANTIATE_TEST_SUITE_P(
    Throughput, ManyThreads,
    ::testing::Values(
        Setting{Collector::kThroughput, Barrier::kCard, RefEncoding::kRaw, 2},
        Setting{Collector::kThroughput, Barrier::kCardCond, RefEncoding::kTagged, 1, kMoving},
        Setting{Collector::kThroughput, Barrier::kG1, RefEncoding::kCompressed, 2, kCramped},
        Setting{Collector::kThroughput, Barrier::kG1Lean, RefEncoding::kNanBox, 3, {}, true}),
    setting_name);

INSTANTIATE_TEST_SUITE_P(
    LowPause, ManyThreads,
    ::testing::Values(
        Setting{Collector::kLowPause, Barrier::kG1Lean, RefEncoding::kRaw, 2},
        Setting{Collector::kLowPause, Barrier::kG1Lean, RefEncoding::kTagged, 2, kCramped},
        Setting{Collector::kLowPause, Barrier::kG1, RefEncoding::kCompressed, 1, {}, true},
        Setting{Collector::kLowPause, Barrier::kG1, RefEncoding::kNanBox, 3, kMoving},
        Setting{Collector::kLowPause, Barrier::kG1Lean, RefEncoding::kCompressed, 3, kUntraced,
                true}),
    setting_name);

}  // namespace
}  // namespace weir::test
