// weir run: one of the four workloads, on a heap of the caller's choice.
#include <fmt/core.h>

#include <cstdio>

#include "tools/commands.h"
#include "tools/config_options.h"
#include "tools/workloads/decimals.h"
#include "tools/workloads/report.h"
#include "weir/detail/message.h"
#include "weir/dump.h"

namespace weir::tools {
namespace {

using workloads::parse_fraction;
using workloads::parse_milliseconds;
using workloads::RunOptions;

struct RunArguments {
  RunOptions options;
  ConfigOptions presets;
  std::string workload;
  std::string collector = "throughput";
  std::string mode = "jit";
  std::string assembler = "asmjit";
  std::uint64_t max_heap_bytes = 0;
  std::optional<std::chrono::microseconds> pause_target;
  std::string trace_file;
  std::string dump_file;
  std::optional<DumpFormat> dump_format;
  bool no_huge_pages = false;
  bool log = false;
  bool json = false;
};

void add_work_options(Command& run, RunArguments& arguments) {
  RunOptions& options = arguments.options;
  std::vector<std::string> names;
  names.reserve(workloads::kDefinitions.size());
  for (const auto& definition : workloads::kDefinitions) names.emplace_back(definition.name);
  run.choice("workload", "What to run", arguments.workload, names, Command::Presence::kRequired);
  run.number("--n", "The depth of trees, or the operations of the others", options.n, 1);
  const auto read_scale = [&options](const std::string& text) {
    options.scale = parse_fraction(text, workloads::kMaxScale);
  };
  run.option("--scale", "Multiplies churn's and lru's tables; may be a fraction", "K", read_scale,
             "1");
  run.number("--threads", "Threads, each with its own copy", options.threads, 1, 1024);
  run.choice("--mode", "Emitted code, or the interpreter path", arguments.mode, {"jit", "interp"});
  run.choice("--assembler", "What emits the code", arguments.assembler, {"asmjit", "xbyak"});
}

void add_heap_options(Command& run, RunArguments& arguments) {
  HeapOptions& heap = arguments.options.heap;
  run.size("--heap", "The heap's fixed size; by default the workload's",
           arguments.options.heap_bytes);
  run.size("--max-heap", "Only a limit, in place of --heap: the heap sizes itself below it",
           arguments.max_heap_bytes);
  run.choice("--collector", "The collector", arguments.collector, {"throughput", "low-pause"});
  arguments.presets.add_presets_to(run);
  run.number("--workers", "Threads that work in a pause; by default one a core", heap.workers, 1);
  run.option(
      "--pause-target", "low-pause's aim, in milliseconds", "MS",
      [&](const std::string& text) { arguments.pause_target = parse_milliseconds(text); }, "10");
  run.size("--young", "Allocation between young collections; by default it adapts",
           heap.young_bytes);
  run.number("--overhead-limit", "Fail once full collections trace N bytes for each one allocated",
             heap.overhead_limit, 1);
  run.flag("--pretouch", "Fault the heap in at the start", heap.pretouch);
  run.flag("--no-huge-pages", "Do not ask for transparent huge pages", arguments.no_huge_pages);
  run.flag("--verify-heap", "Check the heap before and after each pause", heap.verify);
  run.flag("--stress", "Collect and move at every allocation; use a small --n and --scale",
           arguments.options.stress);
}

void add_output_options(Command& run, RunArguments& arguments) {
  run.flag("--log", "Print a line for each pause, to stderr", arguments.log);
  run.flag("--latency", "Measure the program's longest delay, and its least share of 100 ms",
           arguments.options.measures_latency);
  run.text("--trace", "Write a timeline that Perfetto opens to this file", arguments.trace_file);
  run.text("--dump", "Dump the heap at STOP to this file", arguments.dump_file);
  run.option("--dump-format", "By default rawheap2, or heapsnapshot for such a file name",
             "rawheap1|rawheap2|heapsnapshot",
             [&](const std::string& name) { arguments.dump_format = parse_dump_format(name); });
  run.flag("--json", "Print the result as JSON", arguments.json);
}

RunOptions options_from(const RunArguments& arguments) {
  RunOptions options = arguments.options;
  for (const auto& definition : workloads::kDefinitions) {
    if (definition.name == arguments.workload) options.workload = definition.workload;
  }
  if (arguments.mode == "interp") options.mode = workloads::Mode::kInterpreter;
  if (arguments.assembler == "xbyak") options.assembler = workloads::Assembler::kXbyak;
  if (!arguments.trace_file.empty()) options.trace_file = arguments.trace_file;
  if (arguments.max_heap_bytes != 0) {
    if (options.heap_bytes != 0) detail::refuse("give --heap or --max-heap, but not both");
    options.heap_bytes = arguments.max_heap_bytes;
    options.is_heap_fixed = false;
  }

  HeapOptions& heap = options.heap;
  heap.collector = parse_collector(arguments.collector);
  heap.barrier = arguments.presets.barrier;
  heap.refs = arguments.presets.refs.value_or(heap.refs);
  heap.huge_pages = !arguments.no_huge_pages;
  if (arguments.pause_target && heap.collector != Collector::kLowPause) {
    detail::refuse("--pause-target needs --collector low-pause");
  }
  heap.pause_target = arguments.pause_target.value_or(heap.pause_target);
  if (arguments.log) heap.log = [](std::string_view line) { fmt::print(stderr, "{}\n", line); };
  return options;
}

Exit run_workload(const RunArguments& arguments) {
  if (arguments.dump_format && arguments.dump_file.empty()) {
    detail::refuse("--dump-format needs --dump FILE");
  }
  RunOptions options = options_from(arguments);
  std::optional<workloads::TimedDump> dump;
  if (!arguments.dump_file.empty()) {
    options.at_stop = [&](Mutator& mutator) {
      const Clock::time_point start = Clock::now();
      const DumpStats stats =
          dump_heap(mutator, arguments.dump_file, {.format = arguments.dump_format});
      dump = {stats, Clock::now() - start};
    };
  }
  const workloads::RunResult result = workloads::run(options);
  fmt::print("{}",
             (arguments.json ? workloads::to_json : workloads::summarise)(options, result, dump));
  return Exit::kSuccess;
}

}  // namespace

void add_run_command(Command& weir) {
  Command& run = weir.subcommand("run", "Run a workload, and report its time and collections");
  auto& arguments = run.state<RunArguments>();
  add_work_options(run, arguments);
  add_heap_options(run, arguments);
  add_output_options(run, arguments);
  run.on_run([&arguments] { return run_workload(arguments); });
}

}  // namespace weir::tools
