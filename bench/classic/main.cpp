// weir-classic: times one of the programs at its full size, and prints `key=value ...`.
#include <fmt/core.h>

#include <chrono>
#include <ctime>
#include <optional>

#include "bench/classic/workloads.h"
#include "tools/command.h"
#include "tools/resident_size.h"
#include "tools/workloads/decimals.h"
#include "tools/workloads/pause_log.h"
#include "weir/detail/message.h"

namespace weir::classic {
namespace {

struct Arguments {
  std::string workload;
  std::string roots = "precise";
  std::string collector = "throughput";
  std::uint64_t heap_bytes = 0;
  std::optional<std::chrono::microseconds> pause_target;
  bool measures_latency = false;
  bool log = false;
};

double in_ms(std::chrono::duration<double, std::milli> time) { return time.count(); }

HeapOptions options_for(const Workload& workload, const Arguments& arguments) {
  HeapOptions options{
      .max_bytes = arguments.heap_bytes != 0 ? arguments.heap_bytes : workload.heap_mib << 20,
      .collector = parse_collector(arguments.collector),
      .conservative_stacks = arguments.roots == "conservative"};
  if (arguments.pause_target && options.collector != Collector::kLowPause) {
    detail::refuse("--pause-target needs --collector low-pause");
  }
  options.pause_target = arguments.pause_target.value_or(options.pause_target);
  if (arguments.log) options.log = [](std::string_view line) { fmt::print(stderr, "{}\n", line); };
  return options;
}

void measure(const Workload& workload, const Arguments& arguments) {
  Heap heap(options_for(workload, arguments));
  Mutator mutator(heap);
  Objects objects(mutator, Types(heap));
  workloads::DelayMeter delays;
  workloads::PauseLog pauses;
  std::optional<Registration> logging;
  if (arguments.measures_latency) {
    objects.report_to(delays);
    logging.emplace(heap.add_listener(pauses));
  }
  const auto run = heap.options().conservative_stacks ? run_conservative : run_precise;
  run(objects, workload.warm_up);

  heap.reset_pause_max();
  const Statistics before = heap.statistics();
  const std::clock_t cpu_start = std::clock();
  const Clock::time_point start = Clock::now();
  delays.start();
  const std::uint64_t checksum = run(objects, workload.job);
  const std::chrono::nanoseconds longest_delay = delays.stop();
  const Clock::time_point stop = Clock::now();
  const double cpu_ms = 1e3 * static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC;
  const Statistics after = heap.statistics();
  logging.reset();

  fmt::print(
      "workload={} checksum={:016x} ms={:.1f} cpu_ms={:.0f} pause_max_ms={:.3f} "
      "pause_total_ms={:.1f} peak_rss_kib={} young_collections={} full_collections={} "
      "concurrent_cycles={}",
      workload.name, checksum, in_ms(stop - start), cpu_ms, in_ms(after.pause_max),
      in_ms(after.pause_total - before.pause_total), tools::peak_resident_kib(),
      after.young_collections - before.young_collections,
      after.full_collections - before.full_collections,
      after.concurrent_cycles - before.concurrent_cycles);
  if (arguments.measures_latency) {
    fmt::print(" delay_max_ms={:.3f} least_mutator_share={:.3f}", in_ms(longest_delay),
               pauses.least_mutator_share(start, stop));
  }
  fmt::print("\n");
}

void declare(tools::Command& command) {
  constexpr auto kRequired = tools::Command::Presence::kRequired;
  std::vector<std::string> names;
  names.reserve(kWorkloads.size());
  for (const Workload& workload : kWorkloads) names.emplace_back(workload.name);

  auto& arguments = command.state<Arguments>();
  command.choice("workload", "What to run", arguments.workload, names, kRequired);
  command.choice("--roots", "Shadow frames, or plain locals", arguments.roots,
                 {"precise", "conservative"});
  command.choice("--collector", "The collector", arguments.collector, {"throughput", "low-pause"});
  command.size("--max-heap,--heap", "The heap's limit; by default the workload's",
               arguments.heap_bytes);
  const auto read_target = [&arguments](const std::string& text) {
    arguments.pause_target = workloads::parse_milliseconds(text);
  };
  command.option("--pause-target", "low-pause's aim, in milliseconds", "MS", read_target, "10");
  command.flag("--latency", "Measure the program's longest delay, and its least share of 100 ms",
               arguments.measures_latency);
  command.flag("--log", "Print a line for each pause, to stderr", arguments.log);
  command.on_run([&arguments] {
    for (const Workload& workload : kWorkloads) {
      if (workload.name == arguments.workload) measure(workload, arguments);
    }
    return tools::Exit::kSuccess;
  });
}

}  // namespace
}  // namespace weir::classic

int main(int argc, char** argv) {
  weir::tools::Command command("weir-classic", "Times a classic collector workload", WEIR_VERSION);
  weir::classic::declare(command);
  return static_cast<int>(command.run(argc, argv));
}
