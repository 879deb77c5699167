#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "src/base/cores.h"
#include "tools/commands.h"
#include "tools/config_options.h"
#include "tools/progress.h"
#include "verify/proofs/order/litmus.h"
#include "verify/proofs/subject.h"
#include "verify/proofs/suite.h"
#include "weir/detail/barrier_traits.h"
#include "weir/detail/isa_traits.h"
#include "weir/detail/message.h"

namespace weir::tools {
namespace {

namespace proofs = testing::proofs;
using Verdict = testing::Proof::Verdict;
using Results = std::vector<proofs::Result>;

struct ProveArguments {
  ConfigOptions config;
  proofs::SuiteOptions suite;
  std::string isa;
  std::optional<std::filesystem::path> litmus;
  bool mutants = false;
  bool json = false;
};

struct Findings {
  Results proofs;
  Results mutants;
  std::size_t litmus_files = 0;
};

std::size_t count_of(const Results& results, Verdict verdict) {
  return static_cast<std::size_t>(std::ranges::count(
      results, verdict, [](const proofs::Result& one) { return one.proof.verdict; }));
}

bool was_confirmed(const proofs::Result& result) {
  const auto& found = result.proof.counterexample;
  return found && found->replay == testing::Counterexample::Replay::kConfirmed;
}

// ---- What to prove

// The one that is given, or else each preset with each encoding.
std::vector<VmConfig> configs_to_prove(const ConfigOptions& options) {
  if (options.file) return {options.load()};
  if (options.is_given()) return {proofs::with_free_entries(options.load())};
  std::vector<VmConfig> configs;
  for (const detail::BarrierTraits& preset : detail::kBarrierTraits) {
    using enum RefEncoding;
    for (const RefEncoding refs : {kRaw, kCompressed, kTagged, kNanBox, kTagged32}) {
      configs.push_back(proofs::with_free_entries(ConfigOptions{{}, preset.barrier, refs}.load()));
    }
  }
  return configs;
}

std::size_t write_litmus_files(const std::filesystem::path& folder,
                               const std::vector<proofs::LitmusFile>& files) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error)
    throw Error(fmt::format("--litmus: {}: {}", folder.string(), error.message()),
                Error::Kind::kSystem);
  for (const proofs::LitmusFile& file : files) {
    const std::filesystem::path path = folder / (file.name + ".litmus");
    if (!(std::ofstream(path) << file.text << std::flush))
      throw Error("--litmus: cannot write " + path.string(), Error::Kind::kSystem);
  }
  return files.size();
}

// ---- Reports

// Each once, with the recipes that it is assumed for.
std::map<std::string, std::vector<Recipe>> preconditions_of(const Results& results) {
  std::map<std::string, std::vector<Recipe>> found;
  for (const proofs::Result& result : results) {
    for (const std::string& precondition : result.proof.preconditions) {
      std::vector<Recipe>& recipes = found[precondition];
      if (std::ranges::count(recipes, result.recipe) == 0) recipes.push_back(result.recipe);
    }
  }
  return found;
}

void print_preconditions(const Results& results) {
  std::map<std::vector<Recipe>, std::string> by_recipes;
  for (auto& [precondition, recipes] : preconditions_of(results)) {
    std::ranges::sort(recipes);
    by_recipes[recipes] += fmt::format("  {}\n", precondition);
  }
  for (const auto& [recipes, lines] : by_recipes) {
    std::string names;
    for (const Recipe recipe : recipes)
      names += fmt::format("{}{}", names.empty() ? "" : ", ", info_of(recipe).name);
    fmt::print("preconditions of {}\n{}",
               recipes.size() == all_recipes().size() ? "every recipe" : names, lines);
  }
}

void print_verdicts(const Results& results) {
  std::map<Recipe, std::map<std::string, int>> tallies;
  for (const auto& [config, recipe, isa, proof, change] : results) {
    ++tallies[recipe][proof.verdict == Verdict::kProvedBounded
                          ? "proved for " + proof.bound
                          : std::string(name_of(proof.verdict))];
  }
  fmt::print("verdicts, over configs, variants and back ends\n");
  for (const auto& [recipe, tally] : tallies) {
    for (const auto& [verdict, count] : tally)
      fmt::print("  {:<19} {:>4} {}\n", info_of(recipe).name, count, verdict);
  }
}

void print_findings(const ProveArguments& arguments, const Findings& findings) {
  const auto& [results, mutants, litmus_files] = findings;
  for (const proofs::Result& result : results) {
    if (!result.proof.ok()) fmt::print("{}: {}\n", result.config, result.proof.text());
  }
  print_preconditions(results);
  print_verdicts(results);
  for (const auto& [config, recipe, isa, proof, change] : mutants) {
    if (proof.verdict == Verdict::kRefuted) continue;
    fmt::print("NOT REFUTED {}: {}: {}: {} {}{}\n", config, proof.code, change,
               name_of(proof.verdict), proof.bound, proof.reason);
  }
  if (arguments.mutants) {
    fmt::print(
        "{} of the {} mutants that the checker catches are refuted; {} counterexamples replay on "
        "this CPU\n",
        count_of(mutants, Verdict::kRefuted), mutants.size(),
        std::ranges::count_if(mutants, was_confirmed));
  }
  if (arguments.litmus)
    fmt::print("{} litmus tests are in {}\n", litmus_files, arguments.litmus->string());
  fmt::print("{} proved, {} proved up to a bound, {} refuted, {} unknown\n",
             count_of(results, Verdict::kProved), count_of(results, Verdict::kProvedBounded),
             count_of(results, Verdict::kRefuted), count_of(results, Verdict::kUnknown));
}

nlohmann::ordered_json result_as_json(const proofs::Result& result) {
  constexpr std::array kVerdicts = {"proved", "proved_bounded", "refuted", "unknown"};
  constexpr std::array kReplays = {"not_run", "confirmed", "unconfirmed"};
  const testing::Proof& proof = result.proof;
  nlohmann::ordered_json json{{"config", result.config},
                              {"stub", info_of(result.recipe).name},
                              {"isa", detail::traits_of(result.isa).name},
                              {"code", proof.code},
                              {"verdict", kVerdicts.at(static_cast<std::size_t>(proof.verdict))},
                              {"paths", proof.paths}};
  if (!result.change.empty()) json["change"] = result.change;
  if (!proof.bound.empty()) json["bound"] = proof.bound;
  if (!proof.reason.empty()) json["reason"] = proof.reason;
  if (const auto& found = proof.counterexample) {
    json["counterexample"] = {{"difference", found->difference},
                              {"state", found->state},
                              {"replay", kReplays.at(static_cast<std::size_t>(found->replay))},
                              {"replay_note", found->replay_note}};
  }
  return json;
}

void print_findings_json(const ProveArguments& arguments, const Findings& findings) {
  const auto& [results, mutants, litmus_files] = findings;
  nlohmann::ordered_json json{{"proved", count_of(results, Verdict::kProved)},
                              {"proved_bounded", count_of(results, Verdict::kProvedBounded)},
                              {"refuted", count_of(results, Verdict::kRefuted)},
                              {"unknown", count_of(results, Verdict::kUnknown)}};
  if (arguments.mutants) {
    json["mutants"] = mutants.size();
    json["mutants_refuted"] = count_of(mutants, Verdict::kRefuted);
    json["mutants_replayed"] = std::ranges::count_if(mutants, was_confirmed);
  }
  if (arguments.litmus) json["litmus_files"] = litmus_files;
  for (const auto& [precondition, recipes] : preconditions_of(results)) {
    for (const Recipe recipe : recipes)
      json["preconditions"][std::string(info_of(recipe).name)].push_back(precondition);
  }
  for (const proofs::Result& result : results) json["proofs"].push_back(result_as_json(result));
  for (const proofs::Result& mutant : mutants)
    json["mutant_proofs"].push_back(result_as_json(mutant));
  fmt::print("{}\n", json.dump(2));
}

Exit run_prove(ProveArguments& arguments) {
  proofs::SuiteOptions& suite = arguments.suite;
  std::erase_if(suite.isas, [&](Isa isa) {
    return !arguments.isa.empty() && detail::traits_of(isa).name != arguments.isa;
  });
  const std::vector<VmConfig> configs = configs_to_prove(arguments.config);

  Findings findings;
  if (arguments.litmus)
    findings.litmus_files =
        write_litmus_files(*arguments.litmus, proofs::litmus_files(configs, suite.isas));
  Progress progress("prove");
  suite.on_progress = [&](std::uint64_t done, std::uint64_t total, const char* note) {
    progress.update(done, total, note);
  };
  findings.proofs = proofs::prove_recipes(configs, suite);
  const std::size_t refuted = count_of(findings.proofs, Verdict::kRefuted);
  // If an original failed, each of its mutants would seem refuted.
  if (arguments.mutants && refuted == 0) {
    findings.mutants = proofs::prove_mutants(
        arguments.config.is_given() ? std::optional(configs.front()) : std::nullopt, suite);
  }
  progress.clear();

  (arguments.json ? print_findings_json : print_findings)(arguments, findings);
  if (refuted != 0) return fail(Exit::kFailed, "a recipe is refuted");
  if (count_of(findings.proofs, Verdict::kUnknown) != 0)
    return fail(Exit::kFailed, "a proof was not finished");
  if (count_of(findings.mutants, Verdict::kRefuted) != findings.mutants.size())
    return fail(Exit::kFailed, "a mutant was not refuted");
  return Exit::kSuccess;
}

}  // namespace

void add_prove_command(Command& weir) {
  Command& command = weir.subcommand("prove",
                                     "Prove emitted code equal to the interpreter path; without a "
                                     "config, for every preset and encoding");
  auto& arguments = command.state<ProveArguments>();
  arguments.config.add_to(command);
  command.option(
      "--stub", "Only this recipe, such as store", "NAME",
      [&arguments](const std::string& name) { arguments.suite.recipe = parse_recipe(name); });
  command.choice("--isa", "Only this instruction set", arguments.isa, isa_names());
  command.flag("--mutants", "Also refute each faulty recipe that `weir verify` catches",
               arguments.mutants);
  command.flag("--json", "Print the result as JSON", arguments.json);
  command.option("--litmus", "Also write tests of memory order for herd7", "DIR",
                 [&arguments](const std::string& folder) {
                   if (folder.empty()) detail::refuse("the folder's name is empty");
                   arguments.litmus = folder;
                 });

  testing::ProofOptions& proof = arguments.suite.proof;
  command.number("--max-slots", "The bound on a copy or a fill", proof.max_slots, 1,
                 proofs::kMaxSlots);
  command.number("--max-body-bytes", "The bound on an array or a clone, after its header",
                 proof.max_body_bytes, 1, proofs::kMaxBodyBytes);
  command.number("--max-supertypes", "The bound on a list of secondary supertypes",
                 proof.max_supertypes, 1, proofs::kMaxSupertypes);
  command.number("--solver-limit", "For one question, in Z3's units of resource",
                 proof.solver_limit, 1);
  arguments.suite.threads = detail::usable_cores();
  command.number("--threads", "How many proofs run at once", arguments.suite.threads, 1, 1024);
  command.on_run([&arguments] { return run_prove(arguments); });
}

}  // namespace weir::tools
