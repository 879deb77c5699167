// weir-classic: times one of the programs at its full size, and prints `key=value ...`.
#include <fmt/core.h>

#include <array>
#include <chrono>
#include <ctime>

#include "bench/classic/programs.h"
#include "tools/command.h"
#include "tools/resident_size.h"

namespace weir::classic {
namespace {

struct Workload {
  std::string_view name;
  std::uint64_t heap_mib;
  Job warm_up;  // with about a twentieth of the live data
  Job job;
};

constexpr std::array kWorkloads = {
    Workload{"gcbench", 144, GcBenchSize{14, 100'000}, GcBenchSize{18, 2'000'000}},
    Workload{"splay", 120, SplaySize{400, 5, 6'000}, SplaySize{8'000, 5, 120'000}},
    Workload{"hashmap", 1200, HashMapSize{105'000}, HashMapSize{2'100'000}},
    Workload{"mixed", 512, MixedSize{25, 500}, MixedSize{512, 10'000}},
};

struct Arguments {
  std::string workload;
  std::string roots;
  std::string collector = "throughput";
  std::uint64_t heap_bytes = 0;
  bool log = false;
};

double in_ms(std::chrono::duration<double, std::milli> time) { return time.count(); }

HeapOptions options_for(const Workload& workload, const Arguments& arguments) {
  HeapOptions options{
      .max_bytes = arguments.heap_bytes != 0 ? arguments.heap_bytes : workload.heap_mib << 20,
      .collector = parse_collector(arguments.collector),
      .conservative_stacks = arguments.roots == "conservative"};
  if (arguments.log) options.log = [](std::string_view line) { fmt::print(stderr, "{}\n", line); };
  return options;
}

void measure(const Workload& workload, const Arguments& arguments) {
  Heap heap(options_for(workload, arguments));
  Mutator mutator(heap);
  const Objects objects(mutator, Types(heap));
  const auto run = heap.options().conservative_stacks ? run_conservative : run_precise;
  run(objects, workload.warm_up);

  heap.reset_pause_max();
  const Statistics before = heap.statistics();
  const std::clock_t cpu_start = std::clock();
  const Clock::time_point start = Clock::now();
  const std::uint64_t checksum = run(objects, workload.job);
  const double ms = in_ms(Clock::now() - start);
  const double cpu_ms = 1e3 * static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC;
  const Statistics after = heap.statistics();

  fmt::print(
      "workload={} checksum={:016x} ms={:.1f} cpu_ms={:.0f} pause_max_ms={:.2f} "
      "pause_total_ms={:.1f} peak_rss_kib={} young={} full={} cycles={}\n",
      workload.name, checksum, ms, cpu_ms, in_ms(after.pause_max),
      in_ms(after.pause_total - before.pause_total), tools::peak_resident_kib(),
      after.young_collections - before.young_collections,
      after.full_collections - before.full_collections,
      after.concurrent_cycles - before.concurrent_cycles);
}

void declare(tools::Command& command) {
  constexpr auto kRequired = tools::Command::Presence::kRequired;
  std::vector<std::string> names;
  names.reserve(kWorkloads.size());
  for (const Workload& workload : kWorkloads) names.emplace_back(workload.name);

  auto& arguments = command.state<Arguments>();
  command.choice("workload", "What to run", arguments.workload, names, kRequired);
  command.choice("--roots", "Shadow frames, or plain locals", arguments.roots,
                 {"precise", "conservative"}, kRequired);
  command.choice("--collector", "The collector", arguments.collector, {"throughput", "low-pause"});
  command.size("--heap", "The heap's limit; by default the workload's", arguments.heap_bytes);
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
