// soak SECONDS: eight mutators in emitted code on one shared graph, under the low-pause collector.
// Fails if anything is lost or, in a run of a minute or more, if the resident size grows.
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <exception>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/threads/shared_graph.h"

namespace weir::test {
namespace {

constexpr int kSecondsToSettle = 60;
constexpr double kGrowthAllowed = 1.1;
constexpr double kMiB = 1 << 20;

double resident_mib() {
  std::uint64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return static_cast<double>(pages) * static_cast<double>(sysconf(_SC_PAGESIZE)) / kMiB;
}

// The first quarter of the run is for warming up. The last quarter is judged by the second.
bool is_flat(const std::vector<double>& samples) {
  const auto quarter = std::ssize(samples) / 4;
  if (quarter == 0)
    throw std::runtime_error(
        "too few audits to judge the resident size; the machine is overloaded");
  const double early = *std::max_element(samples.begin() + quarter, samples.begin() + 2 * quarter);
  const double late = *std::max_element(samples.end() - quarter, samples.end());
  std::printf("peak resident size: %.1f MiB in the second quarter, %.1f MiB in the last\n", early,
              late);
  return early > 0 && late <= early * kGrowthAllowed;
}

int soak(int seconds) {
  const bool is_long = seconds >= kSecondsToSettle;
  Heap heap({.max_bytes = std::uint64_t{is_long ? 128U : 16U} << 20,
             .collector = Collector::kLowPause,
             .stress = {.poison = true, .promote_every = 3}});
  SharedGraph graph(heap, is_long ? 1 << 18 : 1 << 14, CodeStyle());

  // The threads are joined for each audit, so they also come and go.
  const auto period = std::chrono::seconds(std::clamp(seconds / 30, 1, 10));
  const Clock::time_point start = Clock::now();
  const auto elapsed_seconds = [&] {
    return std::chrono::duration<double>(Clock::now() - start).count();
  };
  std::vector<double> samples;
  while (elapsed_seconds() < seconds) {
    const Clock::time_point end = Clock::now() + period;
    const std::uint64_t before = graph.rounds();
    graph.run({.workers = 8, .visitors = 1, .visitors_collect = false, .is_done = [&] {
                 return Clock::now() >= end && graph.rounds() > before;
               }});
    graph.audit();
    const Statistics statistics = heap.statistics();
    std::printf("%4.0f s: %" PRIu64 " rounds, %" PRIu64 " young (%" PRIu64 " mixed), %" PRIu64
                " cycles, %" PRIu64 " full, resident %.1f MiB\n",
                elapsed_seconds(), graph.rounds(), statistics.young_collections,
                statistics.mixed_collections, statistics.concurrent_cycles,
                statistics.full_collections, samples.emplace_back(resident_mib()));
    std::fflush(stdout);
  }
  graph.audit_finalizers();
  std::puts("nothing was lost");
  if (!is_long || is_flat(samples)) return 0;
  std::fputs("soak: the resident size grows\n", stderr);
  return 1;
}

}  // namespace
}  // namespace weir::test

int main(int argc, char** argv) {
  const char* const text = argc == 2 ? argv[1] : "";
  const char* const end = text + std::string_view(text).size();
  int seconds = 0;
  if (std::from_chars(text, end, seconds).ptr != end || seconds <= 0) {
    std::fputs("usage: soak SECONDS\n", stderr);
    return 2;
  }
  try {
    return weir::test::soak(seconds);
  } catch (const std::exception& fault) {
    std::fprintf(stderr, "soak: %s\n", fault.what());
    return 1;
  }
}
