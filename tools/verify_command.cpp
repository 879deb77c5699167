#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "tools/commands.h"
#include "tools/config_options.h"
#include "tools/progress.h"
#include "weir/testing/verify.h"

namespace weir::tools {
namespace {

using Fate = testing::Mutant::Fate;
using Mutants = std::vector<testing::Mutant>;

struct VerifyArguments {
  ConfigOptions config;
  std::uint64_t cases = 100'000;
  std::uint64_t seed = 1;
  bool mutants = false;
  bool exits = false;
  bool json = false;
};

std::size_t count_of(const Mutants& mutants, Fate fate) {
  return static_cast<std::size_t>(std::ranges::count(mutants, fate, &testing::Mutant::fate));
}

std::string exit_in_words(const testing::Exit& exit) {
  return fmt::format("{} ({}, {}): {}{}", info_of(exit.recipe).name, name_of(exit.barrier),
                     name_of(exit.assembler), exit.is_taken_side ? "" : "not ", exit.branch);
}

nlohmann::ordered_json mutants_as_json(const Mutants& mutants, Fate fate) {
  auto list = nlohmann::ordered_json::array();
  for (const testing::Mutant& mutant : mutants) {
    if (mutant.fate != fate) continue;
    list.push_back({{"code", mutant.code}, {"change", mutant.change}, {"reason", mutant.reason}});
  }
  return list;
}

void print_verdict_json(const VerifyArguments& arguments, const testing::Verdict& verdict,
                        const Mutants& mutants) {
  std::vector<std::string> missed;
  for (const testing::Exit& exit : verdict.missed_exits()) missed.push_back(exit_in_words(exit));
  nlohmann::ordered_json json{
      {"cases", verdict.cases},        {"mismatches", verdict.mismatches},
      {"seed", arguments.seed},        {"configs", verdict.configs},
      {"pairs", verdict.pairs},        {"extra_cases", verdict.extra_cases},
      {"exits", verdict.exits.size()}, {"exits_taken", verdict.exits.size() - missed.size()},
      {"exits_missed", missed},        {"examples", nlohmann::ordered_json::array()}};
  json["mutator_cases"] = verdict.mutator_cases;
  for (const testing::Mismatch& example : verdict.examples)
    json["examples"].push_back(example.text());
  if (arguments.mutants) {
    json["mutants"] = mutants.size() - count_of(mutants, Fate::kEquivalent);
    json["mutants_caught"] = count_of(mutants, Fate::kCaught);
    json["mutants_survived"] = mutants_as_json(mutants, Fate::kSurvived);
    json["mutants_equivalent"] = mutants_as_json(mutants, Fate::kEquivalent);
  }
  fmt::print("{}\n", json.dump(2));
}

void print_exits(const std::vector<testing::Exit>& exits, bool one_by_one) {
  std::map<Recipe, std::pair<int, int>> reached_and_all;
  for (const testing::Exit& exit : exits) {
    auto& [reached, all] = reached_and_all[exit.recipe];
    reached += exit.was_reached ? 1 : 0;
    ++all;
    if (one_by_one || !exit.was_reached) {
      fmt::print("{:<12} {}\n", exit.was_reached ? "taken" : "NEVER TAKEN", exit_in_words(exit));
    }
  }
  if (!exits.empty()) fmt::print("exits taken, over presets and back ends\n");
  for (const auto& [recipe, counts] : reached_and_all) {
    fmt::print("  {:<18} {:>3} of {}\n", info_of(recipe).name, counts.first, counts.second);
  }
}

void print_mutants(const Mutants& mutants) {
  std::map<std::string, std::vector<const testing::Mutant*>> by_reason;
  for (const testing::Mutant& mutant : mutants) {
    if (mutant.fate == Fate::kEquivalent) by_reason[mutant.reason].push_back(&mutant);
  }
  for (const auto& [reason, group] : by_reason) {
    fmt::print("equivalent, since {}:\n", reason);
    for (const testing::Mutant* mutant : group)
      fmt::print("  {}: {}\n", mutant->code, mutant->change);
  }
  for (const testing::Mutant& mutant : mutants) {
    if (mutant.fate == Fate::kSurvived) fmt::print("SURVIVED {}: {}\n", mutant.code, mutant.change);
  }
  const std::size_t equivalent = count_of(mutants, Fate::kEquivalent);
  fmt::print("{} of {} mutants caught; {} more are equivalent\n", count_of(mutants, Fate::kCaught),
             mutants.size() - equivalent, equivalent);
}

void print_verdict(const VerifyArguments& arguments, const testing::Verdict& verdict,
                   const Mutants& mutants) {
  for (const testing::Mismatch& example : verdict.examples)
    fmt::print("MISMATCH: {}\n", example.text());
  print_exits(verdict.exits, arguments.exits);
  if (arguments.mutants) print_mutants(mutants);
  fmt::print("{} cases on {} pairs of config and registers, seed {}: {} mismatches\n",
             verdict.cases, verdict.pairs, arguments.seed, verdict.mismatches);
}

Exit run_verify(const VerifyArguments& arguments) {
  std::optional<VmConfig> config;
  if (arguments.config.is_given()) config = arguments.config.load();

  Progress progress("verify");
  const auto show = [&progress](const char* note) {
    return [&progress, note](std::uint64_t done, std::uint64_t total) {
      progress.update(done, total, note);
    };
  };
  const testing::Verdict verdict =
      testing::verify({config, arguments.cases, arguments.seed, show("of the cases")});
  Mutants mutants;
  if (arguments.mutants && verdict.mismatches == 0) {
    mutants = testing::run_mutants({config, arguments.seed, 1, show("of the mutants")});
  }
  progress.clear();

  (arguments.json ? print_verdict_json : print_verdict)(arguments, verdict, mutants);
  if (verdict.mismatches != 0) return fail(Exit::kFailed, verdict.examples.front().difference);
  if (!verdict.ok()) return fail(Exit::kFailed, "an exit was never taken");
  if (count_of(mutants, Fate::kSurvived) != 0) return fail(Exit::kFailed, "a mutant survived");
  return Exit::kSuccess;
}

}  // namespace

void add_verify_command(Command& weir) {
  Command& command = weir.subcommand(
      "verify",
      "Check emitted code against the interpreter path; without a config, for random ones");
  auto& arguments = command.state<VerifyArguments>();
  arguments.config.add_to(command);
  command.number("--cases", "How many machine states to try", arguments.cases, 1);
  command.number("--seed", "Decides all that is generated", arguments.seed);
  command.flag("--mutants", "Also check that each faulty recipe is caught", arguments.mutants);
  command.flag("--exits", "List every exit of every recipe", arguments.exits);
  command.flag("--json", "Print the result as JSON", arguments.json);
  command.on_run([&arguments] { return run_verify(arguments); });
}

}  // namespace weir::tools
