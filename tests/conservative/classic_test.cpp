// The programs of bench/classic, with plain locals, under stress. CMakeLists.txt links these tests
// with each compiler's build of the programs.
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <future>
#include <latch>

#include "bench/classic/programs.h"

namespace weir::classic {
namespace {

struct Case {
  const char* name;
  Job job;
  std::uint64_t checksum;
};

constexpr Case kCases[] = {
    {"gcbench", GcBenchSize{6, 2048}, 0xe032a47b5a0310af},
    {"splay", SplaySize{16, 2, 48}, 0x97db12c9bf9e635e},
    {"hashmap", HashMapSize{120}, 0x7a29aa12d8909039},
    {"mixed", MixedSize{8, 100}, 0x0780c3ec189d42f9},
};

class Classic : public testing::TestWithParam<Collector> {
 protected:
  static std::uint64_t checksum_on(Heap& heap, const Job& job, decltype(run_precise)& run) {
    Mutator mutator(heap);
    return run(Objects(mutator, Types(heap)), job);
  }

  void expect_checksums() const {
    for (const Case& test : kCases) {
      SCOPED_TRACE(test.name);
      Heap heap(options);
      EXPECT_EQ(checksum_on(heap, test.job, run_conservative), test.checksum);
      EXPECT_GT(heap.statistics().copied_objects, 0U);
      EXPECT_EQ(heap.verify(), std::nullopt);
    }
  }

  HeapOptions options{.max_bytes = 32 << 20,
                      .collector = GetParam(),
                      .workers = 1,
                      .stress = StressOptions::all(),
                      .region_bytes = 512 << 10,
                      .huge_pages = false,
                      .conservative_stacks = true};
};

TEST_P(Classic, GiveTheirChecksumsUnderStress) { expect_checksums(); }

// With several allocations between collections, a held object has neighbours that move or die.
TEST_P(Classic, PassTheVerifier) {
  options.verify = true;
  options.stress.collect_every = 5;
  expect_checksums();
}

// Here the heap's own policy collects, and marking runs beside the program.
TEST_P(Classic, AgreeWithPreciseRootsInATightHeap) {
  options.max_bytes = 2 << 20;
  options.region_bytes = 64 << 10;
  options.stress = {.poison = true};
  const Job churn = SplaySize{400, 3, 8000};
  Heap heap(options);
  const std::uint64_t checksum = checksum_on(heap, churn, run_conservative);
  EXPECT_GT(heap.statistics().full_collections + heap.statistics().concurrent_cycles, 0U);
  EXPECT_EQ(heap.verify(), std::nullopt);

  Heap precise;
  EXPECT_EQ(checksum, checksum_on(precise, churn, run_precise));
}

TEST_P(Classic, GiveTheirChecksumsWithCompressedReferencesAndTwoWorkers) {
  options.refs = RefEncoding::kCompressed;
  options.workers = 2;
  options.stress.collect_every = 7;
  expect_checksums();
}

TEST_P(Classic, GiveTheirChecksumsOnThreadsThatPark) {
  options.stress.collect_every = 11;
  Heap heap(options);
  const Types types(heap);
  std::latch attached(std::size(kCases));
  const auto run = [&](const Case& test) {
    Mutator mutator(heap, test.name);
    // Whatever the others do, some collections find this thread parked.
    const auto park = [&, steps = 0]() mutable {
      const Parked parked(mutator);
      if (++steps == 1) attached.arrive_and_wait();
      if (steps % 4 == 0) heap.collect_young();
      if (steps % 32 == 0) heap.collect();
    };
    return run_conservative(Objects(mutator, types, park), test.job);
  };

  std::vector<std::future<std::uint64_t>> checksums;
  for (const Case& test : kCases) checksums.push_back(std::async(std::launch::async, run, test));
  for (std::size_t i = 0; i < checksums.size(); ++i) {
    EXPECT_EQ(checksums[i].get(), kCases[i].checksum) << kCases[i].name;
  }
  EXPECT_EQ(heap.verify(), std::nullopt);
}

// The control: on a heap that scans no stack, the programs work with shadow frames and only so.
TEST_P(Classic, FailWithoutConservativeStacks) {
  options.conservative_stacks = false;
  const auto exit_with_verdict = [&](const Case& test) {
    // A stale reference may crash, or loop. Neither should leave a core file or a long report.
    constexpr rlimit kNoCore{0, 0}, kCpuSeconds{10, 10};
    setrlimit(RLIMIT_CORE, &kNoCore);
    setrlimit(RLIMIT_CPU, &kCpuSeconds);
    std::signal(SIGSEGV, SIG_DFL);
    Heap heap(options);
    std::_Exit(checksum_on(heap, test.job, run_conservative) == test.checksum ? 0 : 1);
  };
  const auto has_failed = [](int status) { return !WIFEXITED(status) || WEXITSTATUS(status) != 0; };

  options.stress.collect_every = 5;
  for (const Case& test : kCases) {
    SCOPED_TRACE(test.name);
    EXPECT_EXIT(exit_with_verdict(test), has_failed, "");
    Heap heap(options);
    EXPECT_EQ(checksum_on(heap, test.job, run_precise), test.checksum);
  }
}

INSTANTIATE_TEST_SUITE_P(, Classic, testing::Values(Collector::kThroughput, Collector::kLowPause),
                         [](const testing::TestParamInfo<Collector>& collector) {
                           return collector.param == Collector::kLowPause ? "LowPause"
                                                                          : "Throughput";
                         });

}  // namespace
}  // namespace weir::classic
