// classic-boehm: times one of the programs on Boehm's collector, and prints `key=value ...`.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <ctime>

#include "bench/classic/workloads.h"
#include "tools/resident_size.h"

namespace weir::classic {
namespace {

using Clock = std::chrono::steady_clock;

Clock::duration longest_pause;

double in_ms(std::chrono::duration<double, std::milli> time) { return time.count(); }

void on_collection_event(GC_EventType event) {
  static Clock::time_point start;
  if (event == GC_EVENT_START) start = Clock::now();
  if (event == GC_EVENT_END) longest_pause = std::max(longest_pause, Clock::now() - start);
}

void start_heap(std::uint64_t limit_bytes) {
  GC_set_all_interior_pointers(0);  // otherwise a 16-byte object takes 32
  GC_INIT();
  GC_start_mark_threads();
  GC_set_max_heap_size(limit_bytes);
  GC_set_max_retries(2);  // at the limit, collect before reporting failure
  GC_set_warn_proc(GC_ignore_warn_proc);
  GC_set_on_collection_event(on_collection_event);
}

void measure(const Workload& workload) {
  start_heap(workload.heap_mib << 20);
  run_conservative(Objects(), workload.warm_up);

  longest_pause = {};
  const std::clock_t cpu_start = std::clock();
  const Clock::time_point start = Clock::now();
  const std::uint64_t checksum = run_conservative(Objects(), workload.job);
  const double ms = in_ms(Clock::now() - start);
  const double cpu_ms = 1e3 * static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC;
  fmt::print(
      "workload={} checksum={:016x} ms={:.1f} cpu_ms={:.0f} pause_max_ms={:.3f} peak_rss_kib={}\n",
      workload.name, checksum, ms, cpu_ms, in_ms(longest_pause), tools::peak_resident_kib());
}

}  // namespace
}  // namespace weir::classic

int main(int argc, char** argv) {
  using weir::classic::kWorkloads;
  const std::string_view name = argc == 2 ? argv[1] : "";
  const auto* const workload = std::ranges::find(kWorkloads, name, &weir::classic::Workload::name);
  if (workload == kWorkloads.end()) {
    std::fputs("usage: classic-boehm gcbench|splay|hashmap|mixed\n", stderr);
    return 2;
  }
  try {
    weir::classic::measure(*workload);
  } catch (const std::bad_alloc&) {
    std::fputs("out of memory\n", stderr);
    return 1;
  }
}
