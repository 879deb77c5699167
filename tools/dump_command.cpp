// weir dump convert | summary | why
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <span>
#include <utility>

#include "src/dump/reader/analysis.h"
#include "src/dump/text.h"
#include "tools/commands.h"
#include "tools/progress.h"
#include "weir/detail/message.h"
#include "weir/detail/names.h"

namespace weir::tools {
namespace {

using dump::Graph;
using dump::json_string;
using dump::NodeIndex;

struct DumpArguments {
  std::string input;
  std::string output;
  std::uint64_t id = 0;
  std::uint64_t top = 20;
  bool all = false;
  bool json = false;
};

// The result must not outlive `line`.
DumpProgress show_phases(Progress& line) {
  return [&line](std::string_view phase, std::uint64_t done, std::uint64_t total) {
    line.update(done, total, phase);
  };
}

// A string's whole text may be its name.
std::string short_name(std::string_view name) {
  constexpr std::size_t kMaxBytes = 100;
  if (name.size() <= kMaxBytes) return dump::printable(name);
  std::size_t end = kMaxBytes;
  while (end > kMaxBytes - 3 && (name[end] & 0xc0) == 0x80) --end;
  return dump::printable(name.substr(0, end)) + "...";
}

// Pair "top" @7
std::string describe_object(const Graph& graph, NodeIndex index) {
  const dump::Node& node = graph.nodes[index];
  const std::string type = short_name(graph.strings[node.type_name]);
  const std::string name = short_name(graph.strings[node.name]);
  const bool has_own_name = !name.empty() && !detail::same_name(name, type);
  std::string text = has_own_name ? fmt::format("{} \"{}\"", type, name) : type;
  text += fmt::format(" @{}", graph.id_of(index));
  if (graph.hash_of(index) != 0) text += fmt::format(" (hash {:#x})", graph.hash_of(index));
  return text;
}

// Without its braces.
std::string object_json(const Graph& graph, NodeIndex index) {
  const dump::Node& node = graph.nodes[index];
  return fmt::format(R"("id": {}, "hash": {}, "type": {}, "name": {}, "shallow_bytes": {})",
                     graph.id_of(index), graph.hash_of(index),
                     json_string(graph.strings[node.type_name]),
                     json_string(graph.strings[node.name]), node.self_bytes);
}

// ---- convert

Exit convert_dump(const DumpArguments& arguments) {
  std::error_code ignored;
  if (std::filesystem::equivalent(arguments.input, arguments.output, ignored)) {
    detail::refuse("the output would replace the input, ", dump::printable(arguments.input));
  }
  Progress line("convert");
  const Graph graph = dump::load_dump(arguments.input, show_phases(line));
  if (graph.format == DumpFormat::kHeapSnapshot) {
    detail::refuse(dump::printable(arguments.input), " is a .heapsnapshot already");
  }
  dump::save_snapshot(graph, arguments.output, show_phases(line));
  return Exit::kSuccess;
}

// ---- summary

struct DumpSummary {
  Graph graph;
  dump::DominatorTree tree;
  std::vector<dump::TypeTotals> types;
  dump::TypeTotals total;
  dump::Unreachable unreachable;
  std::vector<NodeIndex> retainers;
};

void analyse_dump(const DumpArguments& arguments, DumpSummary& summary) {
  Progress line("summary");
  summary.graph = dump::load_dump(arguments.input, show_phases(line));
  summary.tree = dump::find_dominators(summary.graph, show_phases(line));
  summary.types = dump::totals_by_type(summary.graph, summary.tree);
  summary.unreachable = dump::count_unreachable(summary.graph, summary.tree);
  summary.retainers = dump::largest_retainers(summary.graph, summary.tree, arguments.top);
  for (const dump::TypeTotals& type : summary.types) {
    summary.total.count += type.count;
    summary.total.shallow_bytes += type.shallow_bytes;
    summary.total.native_bytes += type.native_bytes;
  }
}

void print_summary_table(const DumpSummary& summary, std::size_t max_types) {
  const bool has_native = summary.total.native_bytes != 0;
  fmt::print("{}: {} objects, {}{}\n", name_of(summary.graph.format), summary.total.count,
             format_size(summary.total.shallow_bytes),
             has_native ? ", and " + format_size(summary.total.native_bytes) + " native" : "");
  if (summary.unreachable.count != 0) {
    fmt::print("unreachable: {} of them, {}\n", summary.unreachable.count,
               format_size(summary.unreachable.shallow_bytes));
  }
  fmt::print("\n");

  const auto print_row = [&](auto count, auto shallow, auto retained, auto native, auto name) {
    fmt::print("{:>12} {:>15} {:>15}", count, shallow, retained);
    if (has_native) fmt::print(" {:>15}", native);
    fmt::print("  {}\n", name);
  };
  print_row("Count", "Shallow bytes", "Retained bytes", "Native bytes", "Type");
  const std::size_t shown = std::min(max_types, summary.types.size());
  for (const dump::TypeTotals& type : std::span(summary.types).first(shown)) {
    print_row(type.count, type.shallow_bytes, type.retained_bytes, type.native_bytes,
              short_name(type.name));
  }
  if (shown < summary.types.size()) {
    fmt::print("and {} more types (--all lists them)\n", summary.types.size() - shown);
  }

  if (!summary.retainers.empty()) fmt::print("\n{:>15}  Object\n", "Retained bytes");
  for (const NodeIndex node : summary.retainers) {
    fmt::print("{:>15}  {}\n", summary.tree.retained_bytes[node],
               describe_object(summary.graph, node));
  }
}

void print_summary_json(const DumpSummary& summary) {
  fmt::print(R"({{"format": "{}", "objects": {}, "shallow_bytes": {}, "native_bytes": {},)"
             "\n \"unreachable_objects\": {}, \"unreachable_bytes\": {},\n \"types\": [",
             name_of(summary.graph.format), summary.total.count, summary.total.shallow_bytes,
             summary.total.native_bytes, summary.unreachable.count,
             summary.unreachable.shallow_bytes);
  const char* separator = "\n";
  for (const dump::TypeTotals& type : summary.types) {
    fmt::print(R"({}  {{"name": {}, "count": {}, "shallow_bytes": {}, "retained_bytes": {}, )"
               R"("native_bytes": {}}})",
               std::exchange(separator, ",\n"), json_string(type.name), type.count,
               type.shallow_bytes, type.retained_bytes, type.native_bytes);
  }
  fmt::print("],\n \"largest\": [");
  separator = "\n";
  for (const NodeIndex node : summary.retainers) {
    fmt::print(R"({}  {{{}, "retained_bytes": {}}})", std::exchange(separator, ",\n"),
               object_json(summary.graph, node), summary.tree.retained_bytes[node]);
  }
  fmt::print("]}}\n");
}

Exit summarise_dump(const DumpArguments& arguments) {
  DumpSummary summary;
  analyse_dump(arguments, summary);
  if (arguments.json) {
    print_summary_json(summary);
  } else {
    print_summary_table(summary, arguments.all ? SIZE_MAX : arguments.top);
  }
  return Exit::kSuccess;
}

// ---- why

// The middle of a long path, such as that down a list, is left out.
void print_path(const Graph& graph, const std::vector<dump::PathStep>& path, bool is_whole) {
  constexpr std::size_t kEndSteps = 25;
  for (std::size_t i = 0; i < path.size(); ++i) {
    if (!is_whole && i == kEndSteps && path.size() > 2 * kEndSteps + 1) {
      i = path.size() - kEndSteps;
      fmt::print("  ... {} more steps (--all lists them)\n", i - kEndSteps);
    }
    fmt::print("{}{} -> {}\n", i == 0 ? "" : "  ", short_name(path[i].label(graph)),
               describe_object(graph, path[i].node));
  }
}

// Scripts rely on the `via` of a converted rawheap's root being "root"; `group` has the name.
std::string step_json(const Graph& graph, const dump::PathStep& step) {
  if (step.edge != nullptr) return R"("via": )" + json_string(step.label(graph));
  const bool is_bare = graph.format == DumpFormat::kHeapSnapshot && !step.has_group_node;
  return fmt::format(R"("via": {}, "group": {})", json_string(is_bare ? "root" : step.group),
                     json_string(step.group));
}

void print_path_json(const Graph& graph, const std::vector<dump::PathStep>& path) {
  const char* separator = "\n";
  fmt::print("{{\"path\": [");
  for (const dump::PathStep& step : path) {
    fmt::print(R"({}  {{{}, {}}})", std::exchange(separator, ",\n"), step_json(graph, step),
               object_json(graph, step.node));
  }
  fmt::print("]}}\n");
}

Exit explain_object(const DumpArguments& arguments) {
  Progress line("why");
  const Graph graph = dump::load_dump(arguments.input, show_phases(line));
  const NodeIndex node = dump::find_node(graph, arguments.id);
  if (node == dump::kNoNode) {
    detail::refuse(dump::printable(arguments.input), " has no object with the id ", arguments.id);
  }
  const std::vector<dump::PathStep> path = dump::shortest_path(graph, node);
  line.clear();
  if (path.empty()) {
    return fail(Exit::kFailed,
                "no strong path leads from a root to " + describe_object(graph, node));
  }
  arguments.json ? print_path_json(graph, path) : print_path(graph, path, arguments.all);
  return Exit::kSuccess;
}

}  // namespace

void add_dump_command(Command& weir) {
  constexpr auto kRequired = Command::Presence::kRequired;
  Command& dump = weir.subcommand("dump", "Convert and examine heap dumps");
  auto& arguments = dump.state<DumpArguments>();

  Command& convert = dump.subcommand("convert", "Convert a rawheap file to a .heapsnapshot");
  convert.text("IN", "A rawheap file, V1 or V2", arguments.input, kRequired);
  convert.text("OUT", "The .heapsnapshot to write", arguments.output, kRequired);
  convert.on_run([&arguments] { return convert_dump(arguments); });

  Command& summary = dump.subcommand("summary", "Show counts, shallow and retained sizes by type");
  summary.text("IN", "A rawheap or .heapsnapshot file", arguments.input, kRequired);
  summary.number("--top", "How many types and objects to list", arguments.top, 1);
  summary.flag("--all", "List every type", arguments.all);
  summary.flag("--json", "Print JSON, with every type", arguments.json);
  summary.on_run([&arguments] { return summarise_dump(arguments); });

  Command& why = dump.subcommand("why", "Show the shortest path from a root to an object");
  const auto read_id = [&arguments](std::string_view text) {
    arguments.id = parse_number(text.substr(text.starts_with('@') ? 1 : 0));
  };
  why.text("IN", "A rawheap or .heapsnapshot file", arguments.input, kRequired);
  why.option("ID", "The object's id, such as 7, @7 or 0x7", "ID", read_id, "", kRequired);
  why.flag("--all", "List every step of a long path", arguments.all);
  why.flag("--json", "Print JSON, with every step", arguments.json);
  why.on_run([&arguments] { return explain_object(arguments); });
}

}  // namespace weir::tools
