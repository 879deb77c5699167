// weir bench: what each stub of a config costs on this machine.
#include <fmt/core.h>

#include <algorithm>
#include <ctime>

#include "tools/commands.h"
#include "tools/config_options.h"
#include "tools/costs/cases.h"
#include "tools/progress.h"

namespace weir::tools {
namespace {

struct BenchArguments {
  ConfigOptions config;
  std::string assembler = "asmjit";
  std::uint32_t runs = 9;
  bool json = false;
};

struct Cost {
  std::string name;
  std::optional<costs::EmittedLoop> loop;
  std::string refusal;  // why there is no loop
  std::uint64_t laps = 16;
  std::vector<double> samples_ns;

  // CPU time, which leaves out the time that other processes run.
  double sample_ns() const {
    const std::clock_t start = std::clock();
    loop->run(laps);
    return 1e9 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  }
  double median_ns() const { return samples_ns[samples_ns.size() / 2]; }
};

std::vector<Cost> measure_costs(const BenchArguments& arguments) {
  constexpr double kSampleNs = 1e6;
  const auto assembler =
      arguments.assembler == "xbyak" ? detail::Assembler::kXbyak : detail::Assembler::kAsmjit;
  costs::Rig rig(*arguments.config.load());
  detail::make_host_emitter(assembler, rig.config());  // a missing assembler is no stub's fault

  const std::vector<costs::Case> cases = costs::cases_of(rig);
  std::vector<Cost> all(cases.size());
  for (std::size_t i = 0; i < cases.size(); ++i) {
    all[i].name = cases[i].name;
    try {
      all[i].loop.emplace(rig, cases[i], assembler);
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::kInvalid) throw;
      all[i].refusal = error.what();
    }
  }

  // The cases take turns, so that a busy moment spoils one sample of each at most.
  Progress progress("timing");
  for (std::uint32_t run = 0; run < arguments.runs; ++run) {
    progress.update(run, arguments.runs);
    for (std::size_t i = 0; i < cases.size(); ++i) {
      Cost& cost = all[i];
      if (!cost.loop) continue;
      rig.prepare(cases[i].path);
      cost.sample_ns();  // warms the caches
      while (cost.sample_ns() < kSampleNs / 2) cost.laps *= 2;
      cost.samples_ns.push_back(cost.sample_ns() / static_cast<double>(cost.laps * costs::kUnroll));
    }
  }
  for (Cost& cost : all) std::ranges::sort(cost.samples_ns);
  return all;
}

void print_cost_table(const std::vector<Cost>& all) {
  fmt::print("{:<24}{:>8}\n", "stub", "ns");
  for (const Cost& cost : all) {
    if (cost.loop) {
      fmt::print("{:<24}{:>8.2f}\n", cost.name, cost.median_ns());
    } else {
      fmt::print("{:<24}{:>8}  {}\n", cost.name, "-", cost.refusal);
    }
  }
}

void print_cost_json(const std::vector<Cost>& all) {
  for (const Cost& cost : all) {
    fmt::print("{}\n  \"{}\": {}", &cost == &all.front() ? "{" : ",", cost.name,
               cost.loop ? fmt::format("{:.3f}", cost.median_ns()) : "null");
  }
  fmt::print("\n}}\n");
}

}  // namespace

void add_bench_command(Command& weir) {
  Command& bench = weir.subcommand("bench", "Time each stub of a config, inline in a loop");
  auto& arguments = bench.state<BenchArguments>();
  arguments.config.add_to(bench);
  bench.choice("--assembler", "What emits the code", arguments.assembler, {"asmjit", "xbyak"});
  bench.number("--runs", "The samples behind each median", arguments.runs, 1, 10'000);
  bench.flag("--json", "Print nanoseconds by stub as JSON; null if the config lacks it",
             arguments.json);
  bench.on_run([&arguments] {
    (arguments.json ? print_cost_json : print_cost_table)(measure_costs(arguments));
    return Exit::kSuccess;
  });
}

}  // namespace weir::tools
