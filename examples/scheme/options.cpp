#include "options.h"

#include <getopt.h>
#include <strings.h>

#include <cstdio>
#include <cstdlib>

#include "failure.h"

namespace scheme {
namespace {

constexpr const char* kHelp = R"(usage: weir-scheme [OPTION...] FILE

Runs a Scheme program on a Weir heap.

  --mode MODE       jit (the default), interp, or mixed: compile a procedure at its third call
  --collector NAME  throughput (the default) or low-pause
  --barrier NAME    card, card-cond, g1 or g1-lean; by default the collector chooses
  --heap SIZE       the heap's limit (256M)
  --stack SIZE      the stack's limit (64M); each coroutine gets a sixteenth as much
  --jit-space SIZE  the limit on compiled code (128M); what does not fit is interpreted
  --stress          collect and move at every allocation, and check the heap and every fact
  --stats           afterwards, count compiled procedures and collections, on stderr
  --jit-stats       afterwards, collect, and count what is still loaded and the patches

Exit status: 0 success, 1 the program failed, 2 bad usage or a syntax error.
)";

constexpr option kLongOptions[] = {
    {"mode", required_argument, nullptr, 'm'},
    {"collector", required_argument, nullptr, 'c'},
    {"barrier", required_argument, nullptr, 'b'},
    {"heap", required_argument, nullptr, 'H'},
    {"stack", required_argument, nullptr, 'S'},
    {"stress", no_argument, nullptr, 'x'},
    {"stats", no_argument, nullptr, 's'},
    {"help", no_argument, nullptr, 'h'},
    {"jit-space", required_argument, nullptr, 'j'},
    {"jit-stats", no_argument, nullptr, 'J'},
    {nullptr, no_argument, nullptr, 0},
};

Mode parse_mode(const std::string& name) {
  if (strcasecmp(name.c_str(), "jit") == 0) return Mode::kJit;
  if (strcasecmp(name.c_str(), "interp") == 0) return Mode::kInterpreter;
  if (strcasecmp(name.c_str(), "mixed") == 0) return Mode::kMixed;
  throw BadInput("--mode: expected jit, interp or mixed, got '" + name + "'");
}

// "4096", "96M", "96m", "96MiB", "1.5G"
std::uint64_t parse_size(const std::string& option_name, const char* text) {
  char* unit = nullptr;
  double bytes = std::strtod(text, &unit);
  while (*unit == ' ') ++unit;
  for (const std::string prefix : {"", "K", "M", "G", "T"}) {
    for (const char* suffix : {"", "B", "iB"}) {
      const bool matches = strcasecmp(unit, (prefix + suffix).c_str()) == 0;
      if (matches && bytes >= 1 && bytes < 0x1p56) return static_cast<std::uint64_t>(bytes);
    }
    bytes *= 1024;
  }
  throw BadInput(option_name + ": expected a size such as 96M, got '" + text + "'");
}

}  // namespace

std::optional<Options> parse_options(int argc, char** argv) {
  Options options;
  for (int key = 0; (key = getopt_long(argc, argv, ":h", kLongOptions, nullptr)) != -1;) {
    if (key == 'm') options.mode = parse_mode(optarg);
    if (key == 'c') options.heap.collector = weir::parse_collector(optarg);
    if (key == 'b') options.heap.barrier = weir::parse_barrier(optarg);
    if (key == 'H') options.heap.max_bytes = parse_size("--heap", optarg);
    if (key == 'S') options.stack_bytes = parse_size("--stack", optarg);
    if (key == 'j') options.code_bytes = parse_size("--jit-space", optarg);
    if (key == 'x') options.stress = true;
    if (key == 's') options.statistics = true;
    if (key == 'J') options.jit_statistics = true;
    if (key == ':') throw BadInput(std::string(argv[optind - 1]) + " needs a value");
    if (key == '?') {
      const bool is_long = std::string_view(argv[optind - 1]).starts_with("--");
      const std::string name =
          is_long ? argv[optind - 1] : std::string{'-', static_cast<char>(optopt)};
      throw BadInput("unknown option " + name + "; see --help");
    }
    if (key == 'h') {
      std::fputs(kHelp, stdout);
      return {};
    }
  }
  if (argc - optind != 1) throw BadInput("expected one FILE; see --help");
  options.file = argv[optind];

  if (options.stress) {
    options.heap.stress = weir::StressOptions::all();
    options.heap.verify = true;
  }
  return options;
}

}  // namespace scheme
