#include "verify/proofs/suite.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>

#include "verify/mutants/mutants.h"
#include "verify/proofs/examples.h"
#include "verify/proofs/replay.h"
#include "verify/proofs/subject.h"

namespace weir::testing::proofs {
namespace {

// A job's proofs ask the solver much the same, and a thread remembers its answers.
using Job = std::function<std::vector<Result>()>;

std::vector<Result> run_jobs(const std::vector<Job>& jobs, const SuiteOptions& options,
                             const char* of_what) {
  std::vector<std::vector<Result>> results(jobs.size());
  std::atomic<std::size_t> next = 0;
  std::mutex progress;
  std::uint64_t done = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < jobs.size(); i = next++) {
      try {
        results[i] = jobs[i]();
      } catch (...) {
        next = jobs.size();
        throw;
      }
      const std::scoped_lock lock(progress);
      if (options.on_progress) options.on_progress(++done, jobs.size(), of_what);
    }
  };
  std::vector<std::future<void>> workers(
      std::min<std::size_t>(std::max(options.threads, 1U), jobs.size()));
  for (std::future<void>& worker : workers) worker = std::async(std::launch::async, work);
  for (std::future<void>& worker : workers) worker.get();

  std::vector<Result> all;
  for (std::vector<Result>& some : results) std::ranges::move(some, std::back_inserter(all));
  return all;
}

Result result_of(const VmConfig& config, const Subject& subject, const ProofOptions& options) {
  return {preset_and_encoding(*config), subject.stub.recipe, subject.isa,
          prove_and_replay(config, subject, options)};
}

// In all that a proof reads of them.
bool are_alike(const Sample& a, const Sample& b) {
  const auto is_same_map = [](const StackMap& x, const StackMap& y) {
    return x.return_offset == y.return_offset &&
           std::ranges::equal(x.refs, y.refs, {}, &Location::reg, &Location::reg);
  };
  return a.bytes == b.bytes && a.hot_bytes == b.hot_bytes && a.clobbers == b.clobbers &&
         std::ranges::equal(a.info.stack_maps, b.info.stack_maps, is_same_map);
}

std::vector<Result> prove_recipe(const Prover& prover, Recipe recipe, const SuiteOptions& options) {
  std::vector<Result> results;
  for (const Stub& stub : example_stubs(prover, recipe)) {
    for (const Isa isa : options.isas) {
      Sample proved;
      for (const Assembler assembler : assemblers_for(isa)) {
        const Subject subject = subject_of(prover.config(), Specimen::of(stub, isa, assembler));
        if (are_alike(subject.sample, proved)) continue;
        proved = subject.sample;
        results.push_back(result_of(prover.config(), subject, options.proof));
      }
    }
  }
  return results;
}

// Most mutants fail on the smallest input, and need no hard question. A few fail only beyond the
// usual bounds.
Result refute_mutant(const VmConfig& config, const Subject& subject, ProofOptions options) {
  constexpr int kMaxDoublings = 3;
  const ProofOptions least{.max_slots = 1,
                           .max_body_bytes = 8,
                           .max_supertypes = 1,
                           .solver_limit = options.solver_limit / 50 + 1};
  Result result = result_of(config, subject, least);
  if (result.proof.verdict != Proof::Verdict::kRefuted)
    result = result_of(config, subject, options);
  for (int i = 0; i < kMaxDoublings && result.proof.verdict == Proof::Verdict::kProvedBounded;
       i++) {
    options.max_slots = std::min(2 * options.max_slots, kMaxSlots);
    options.max_body_bytes = std::min(2 * options.max_body_bytes, kMaxBodyBytes);
    options.max_supertypes = std::min(2 * options.max_supertypes, kMaxSupertypes);
    result = result_of(config, subject, options);
  }
  return result;
}

std::vector<Result> refute_mutants(std::span<const Trial> trials, const ProofOptions& options) {
  const VmConfig config = with_free_entries(VmConfig(trials.front().spec));
  std::vector<Result> results;
  for (const Trial& trial : trials) {
    results.push_back(refute_mutant(
        config, subject_of(config, trial.specimen, rewrite_of(trial.mutation)), options));
    results.back().change = trial.mutant.change;
  }
  return results;
}

}  // namespace

std::vector<Result> prove_recipes(const std::vector<VmConfig>& configs,
                                  const SuiteOptions& options) {
  std::vector<Job> jobs;
  for (const VmConfig& config : configs) {
    for (const RecipeInfo& info : all_recipes()) {
      if (options.recipe && info.recipe != options.recipe) continue;
      jobs.emplace_back(
          [&, recipe = info.recipe] { return prove_recipe(Prover(config), recipe, options); });
    }
  }
  return run_jobs(jobs, options, "of the recipes");
}

std::vector<Result> prove_mutants(const std::optional<VmConfig>& config,
                                  const SuiteOptions& options) {
  const auto on_progress = [&](std::uint64_t done, std::uint64_t total) {
    if (options.on_progress) options.on_progress(done, total, "of the checker's mutants");
  };
  std::vector<Trial> trials =
      try_mutants({.config = config, .on_progress = on_progress}, options.recipe);
  std::erase_if(trials, [&](const Trial& trial) {
    return trial.mutant.fate != Mutant::Fate::kCaught ||
           std::ranges::count(options.isas, trial.specimen.isa) == 0;
  });

  std::vector<Job> jobs;
  for (auto first = trials.begin(); first != trials.end();) {
    const auto end = std::find_if(first, trials.end(), [&](const Trial& trial) {
      return trial.mutant.recipe != first->mutant.recipe || trial.spec != first->spec;
    });
    jobs.emplace_back(
        [&options, first, end] { return refute_mutants({first, end}, options.proof); });
    first = end;
  }
  return run_jobs(jobs, options, "of the mutants");
}

VmConfig with_free_entries(const VmConfig& config) {
  VmSpec spec = *config;
  Address free(0x2f00'0000'0000);
  for (const EntryInfo& info : kEntryInfos) {
    Address& address = (spec.entries.*info.entry).address;
    if (address) address = free;
    free += 4096;
  }
  return VmConfig(spec);
}

}  // namespace weir::testing::proofs
