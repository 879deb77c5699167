// Both implementations of each workload, against the plain one.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <stdexcept>
#include <tuple>

#include "tests/workloads/plain.h"
#include "tools/workloads/runner.h"

namespace weir::workloads {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

struct Engine {
  const char* name;
  Mode mode;
  Assembler assembler;
};

constexpr Engine kEngines[] = {
    {"interp", Mode::kInterpreter, Assembler::kAsmjit},
    {"asmjit", Mode::kJit, Assembler::kAsmjit},
#if WEIR_HAS_XBYAK
    {"xbyak", Mode::kJit, Assembler::kXbyak},
#endif
};

struct Setting {
  Collector collector;
  Barrier barrier;
};

constexpr Setting kSettings[] = {
    {Collector::kThroughput, Barrier::kCard}, {Collector::kThroughput, Barrier::kCardCond},
    {Collector::kThroughput, Barrier::kG1},   {Collector::kThroughput, Barrier::kG1Lean},
    {Collector::kLowPause, Barrier::kG1},     {Collector::kLowPause, Barrier::kG1Lean},
};
constexpr RefEncoding kEncodings[] = {RefEncoding::kRaw, RefEncoding::kCompressed,
                                      RefEncoding::kTagged, RefEncoding::kNanBox};

std::uint64_t plain_checksum(const RunOptions& options) {
  return plain::checksum(definition_of(options.workload).name, options.n, options.scale);
}

TEST(PlainWorkloads, GiveTheDefinedChecksums) {
  for (const Definition& definition : kDefinitions) {
    EXPECT_EQ(plain::checksum(definition.name, definition.n, 1), definition.checksum)
        << definition.name;
  }
}

class WorkloadTest : public ::testing::TestWithParam<std::tuple<Definition, Engine>> {
 protected:
  // `n` is by workload.
  static RunOptions options_with(std::array<std::uint64_t, 4> n, double scale) {
    const auto& [definition, engine] = GetParam();
    return {
        .workload = definition.workload,
        .n = n[static_cast<std::size_t>(definition.workload)],
        .scale = scale,
        .heap_bytes = 2 << 20,
        .mode = engine.mode,
        .assembler = engine.assembler,
        .heap = {
            .workers = 1, .young_bytes = 64 << 10, .region_bytes = 16 << 10, .huge_pages = false}};
  }
  // Large enough for several young collections.
  static RunOptions small() { return options_with({8, 12'000, 450, 8'192}, 0.001); }
  static RunOptions tiny() { return options_with({4, 100, 12, 1}, 0.00002); }

  static RunResult expect_checksum(const RunOptions& options) {
    RunResult result = run(options);
    EXPECT_EQ(result.checksum, plain_checksum(options));
    return result;
  }

  static RunOptions under(RunOptions options, Setting setting, RefEncoding refs) {
    options.heap.collector = setting.collector;
    options.heap.barrier = setting.barrier;
    options.heap.refs = refs;
    return options;
  }
  static void under_each(const RunOptions& options, void (*check)(RunOptions)) {
    for (const Setting setting : kSettings) {
      for (const RefEncoding refs : kEncodings) {
        SCOPED_TRACE(describe(setting, refs));
        check(under(options, setting, refs));
      }
    }
  }
  static std::string describe(Setting setting, RefEncoding refs) {
    return std::string(name_of(setting.collector)) + " " + std::string(name_of(setting.barrier)) +
           " " + std::string(name_of(refs));
  }
};

TEST_P(WorkloadTest, IsRightUnderEveryCollectorBarrierAndEncoding) {
  under_each(small(), [](RunOptions options) {
    options.heap.verify = true;
    const RunResult result = expect_checksum(options);
    EXPECT_GT(result.at_stop.young_collections, result.at_start.young_collections);
  });
}

TEST_P(WorkloadTest, IsRightWhenTheOldGenerationFills) {
  RunOptions tight = options_with({10, 60'000, 1'500, 40'960}, 0.0006);
  if (tight.workload == Workload::kChurn) tight.scale = 0.005;
  tight.heap_bytes = 512 << 10;
  tight.heap.young_bytes = 32 << 10;
  tight.heap.tenure_age = 0;
  tight.heap.verify = true;
  // Each encoding meets another setting.
  constexpr Setting kSome[] = {kSettings[5], kSettings[0], kSettings[4], kSettings[2]};
  for (std::size_t i = 0; i < std::size(kSome); ++i) {
    SCOPED_TRACE(describe(kSome[i], kEncodings[i]));
    const RunResult result = expect_checksum(under(tight, kSome[i], kEncodings[i]));
    EXPECT_GT(result.at_stop.full_collections + result.at_stop.concurrent_cycles,
              result.at_start.full_collections + result.at_start.concurrent_cycles);
  }
}

TEST_P(WorkloadTest, IsRightWhenEveryAllocationMovesEverything) {
  under_each(tiny(), [](RunOptions options) {
    options.stress = true;
    const RunResult result = expect_checksum(options);
    EXPECT_GE(result.at_stop.pauses - result.at_start.pauses, 100U);
  });
}

// These trees are deeper than a step, and collections find the frames above one.
TEST_P(WorkloadTest, IsRightWhileLatencyIsMeasured) {
  under_each(options_with({10, 12'000, 450, 8'192}, 0.001), [](RunOptions options) {
    options.measures_latency = true;
    options.heap.stress = {.always_move = true, .poison = true};
    const RunResult result = expect_checksum(options);
    const Latency latency = result.latency.value_or(Latency());
    EXPECT_GE(latency.longest_delay, result.at_stop.pause_max);
    EXPECT_LT(latency.least_mutator_share, 1);
  });
}

TEST_P(WorkloadTest, ReportsItsWorkInSmallStepsOnlyIfAsked) {
  struct Tally final : Marks {
    void collect() override {}
    void start() override {}
    void step() override {}
    void advance(std::uint64_t work) override {
      total += work;
      most = std::max(most, work);
    }
    void stop() override {}
    std::uint64_t total = 0, most = 0;
  };
  // Each tree is built and counted. One above kStepDepth reports its subtrees of that depth.
  constexpr std::uint64_t kTreeNodes = (4 + 2) * 511 + 512 * 31 + 128 * 127 + 32 * 511;
  constexpr std::array<std::uint64_t, 4> kWork{2 * kTreeNodes, 3'000, 3'000, 3'072};
  const RunOptions options = options_with({9, 3'000, 300, 3'072}, 0.001);
  for (const Progress progress : {Progress::kSilent, Progress::kReported}) {
    Heap heap({.max_bytes = 8 << 20});
    const Schema schema(heap, options.scale);
    const Program program =
        options.mode == Mode::kJit
            ? compiled(options.workload, schema, heap, {options.assembler}, progress)
            : interpreted(options.workload, schema, progress);
    Mutator mutator(heap);
    Tally tally;
    program(mutator, tally, options.n);
    const std::uint64_t work = kWork[static_cast<std::size_t>(options.workload)];
    EXPECT_EQ(tally.total, progress == Progress::kReported ? work : 0);
    EXPECT_LE(tally.most, kRingSlots);
  }
}

TEST_P(WorkloadTest, IsRightAtTheSmallestSizes) {
  for (std::uint64_t n = 1; n <= 5; ++n) expect_checksum(options_with({n, n, n, n}, 1e-9));
}

TEST_P(WorkloadTest, IsRightOnEightThreadsFiftyTimesInARow) {
  for (std::size_t i = 0; i < 50 && !HasFailure(); ++i) {
    const Setting setting = kSettings[i % std::size(kSettings)];
    const RefEncoding refs = kEncodings[i / std::size(kSettings) % std::size(kEncodings)];
    SCOPED_TRACE(describe(setting, refs));
    RunOptions options = under(options_with({6, 3'000, 100, 2'048}, 0.0001), setting, refs);
    options.threads = 8;
    options.heap_bytes = 4 << 20;
    options.heap.young_bytes = 256 << 10;
    options.heap.workers = 2;
    const RunResult result = expect_checksum(options);
    EXPECT_GT(result.at_stop.young_collections, result.at_start.young_collections);
  }
}

TEST_P(WorkloadTest, ReportsExhaustionFromAnyThread) {
  RunOptions options = options_with({18, 1, 1, 1}, 0.003);
  options.heap_bytes = 64 << 10;
  options.heap.young_bytes = 0;
  for (const std::uint32_t threads : {2U, 5U}) {  // one thread's alloc would fit
    options.threads = threads;
    EXPECT_THAT([&] { run(options); }, ThrowsMessage<std::runtime_error>(HasSubstr("exhausted")));
  }
}

INSTANTIATE_TEST_SUITE_P(Each, WorkloadTest,
                         ::testing::Combine(::testing::ValuesIn(kDefinitions),
                                            ::testing::ValuesIn(kEngines)),
                         [](const auto& test) {
                           return std::string(std::get<0>(test.param).name) + "_" +
                                  std::get<1>(test.param).name;
                         });

// A checksum cannot show that an object was really allocated.
TEST(Workloads, AllocateWhatTheDefinitionSays) {
  struct Counter : Listener {
    bool watches_objects() const override { return true; }
    void on_allocate(Ref, const Type&, std::uint64_t) override { ++objects; }
    std::uint64_t objects = 0;
  };
  struct NoMarks final : Marks {
    void collect() override {}
    void start() override {}
    void step() override {}
    void advance(std::uint64_t) override {}
    void stop() override {}
  };
  struct Case {
    Workload workload;
    std::uint64_t n, objects;
  };
  // churn has 10 slots, and lru 2 entries. Its first operation misses.
  for (const Case& test :
       {Case{Workload::kTrees, 5, 127 + 63 + 32 * 31}, Case{Workload::kChurn, 25, 2 + 10 + 25},
        Case{Workload::kLru, 1, 2 + 3 * 32}, Case{Workload::kAlloc, 2048, 1 + 3 * 1024}}) {
    for (const Engine& engine : kEngines) {
      Heap heap({.max_bytes = 8 << 20});
      const Schema schema(heap, 0.00001);
      const Program program = engine.mode == Mode::kJit
                                  ? compiled(test.workload, schema, heap, {engine.assembler})
                                  : interpreted(test.workload, schema);
      Counter counter;
      const Registration listening = heap.add_listener(counter);
      Mutator mutator(heap);
      NoMarks marks;
      program(mutator, marks, test.n);
      EXPECT_EQ(counter.objects, test.objects)
          << definition_of(test.workload).name << " " << engine.name;
    }
  }
}

}  // namespace
}  // namespace weir::workloads
