#include "weir/testing/verify.h"

#include <algorithm>
#include <set>

#include "verify/generate/random_config.h"
#include "verify/generate/random_specimen.h"
#include "verify/report/describe_specimen.h"
#include "verify/run/exits.h"
#include "verify/sandbox/containment.h"
#include "weir/detail/message.h"

namespace weir::testing {
namespace {

constexpr int kSpecimensPerSandbox = 4;
constexpr std::size_t kMaxExamples = 3;

WindowAt generate_window(Random& random) {
  return random.pick(
      {WindowAt::kRegionBorder, WindowAt::kRegionBorder, WindowAt::kHeapStart, WindowAt::kHeapEnd});
}

// The roles of the registers, as text.
std::string assignment_of(const Routine& routine, const Specimen& specimen) {
  std::string ids;
  const auto add = [&ids](Reg reg) { ids += static_cast<char>(reg.id()); };
  add(routine.thread);
  add(routine.result);
  std::ranges::for_each(routine.setting.inputs, add);
  if (!specimen.is_callable) std::ranges::for_each(specimen.options.temps, add);
  return ids;
}

class Campaign {
 public:
  explicit Campaign(const VerifyOptions& options) : options_(options), random_(options.seed) {}

  Verdict run() {
    // Many pieces of code with few cases each, but enough that emitting does not dominate.
    const std::uint64_t cases_each = std::clamp<std::uint64_t>(options_.cases / 2500, 8, 100);
    while (verdict_.cases < options_.cases) {
      const VmSpec spec = options_.config ? **options_.config : random_spec(random_);
      const Sandbox sandbox(spec, generate_window(random_), machine_);
      for (int i = 0; i < kSpecimensPerSandbox && verdict_.cases < options_.cases; ++i) {
        check_next(sandbox, std::min(cases_each, options_.cases - verdict_.cases));
      }
      if (options_.on_progress) options_.on_progress(verdict_.cases, options_.cases);
    }
    if (verdict_.mismatches == 0) {
      for (const ExitLedger::Entry* entry : ledger_.missed()) pursue(*entry);
    }

    verdict_.configs = configs_.size();
    verdict_.mutator_cases = runner_.heap_form_cases();
    verdict_.pairs = pairs_.size();
    verdict_.exits = ledger_.exits();
    return verdict_;
  }

 private:
  // Recipes and back ends take turns, so even a short run meets them all.
  void check_next(const Sandbox& sandbox, std::uint64_t count) {
    const auto recipes = all_recipes();
    const Recipe recipe = recipes[turn_ % recipes.size()].recipe;
    const Assembler assembler = assemblers_[turn_ / recipes.size() % assemblers_.size()];
    ++turn_;
    const Specimen specimen = generate_specimen(sandbox, recipe, assembler, random_);

    BranchNames names;
    const auto routine = build(sandbox, specimen, names);
    if (!routine) {
      verdict_.cases += count;
      return;
    }
    // Two sandboxes of one spec differ at most in where they had to move it.
    const std::uint64_t config = options_.config ? 0 : sandbox.config().fingerprint();
    configs_.insert(config);
    pairs_.emplace(config, assignment_of(*routine, specimen));
    ledger_.require(sandbox, specimen, names);
    verdict_.cases += check(specimen, *routine, names, count);
  }

  // All that is generated is valid, so a refusal is a fault too.
  std::optional<Routine> build(const Sandbox& sandbox, const Specimen& specimen,
                               BranchNames& names) {
    try {
      return build_routine(sandbox, machine_, specimen, collect_branches(names));
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::kSystem) throw;
      record({.difference = detail::concat("the Emitter refuses: ", error.what()),
              .code = describe(specimen),
              .config = sandbox.config().to_json()});
      return {};
    }
  }

  std::uint64_t check(const Specimen& specimen, const Routine& routine, const BranchNames& names,
                      std::uint64_t count) {
    const Sandbox& sandbox = *routine.setting.sandbox;
    const std::uint64_t seed = random_.bits();
    Report report = check_specimen(runner_, specimen, routine, seed, count);
    if (report.mismatch) {
      record(std::move(*report.mismatch));
    } else if (ledger_.misses_any(sandbox, specimen, names)) {
      ledger_.probe(runner_, sandbox, specimen, names, seed, count);
    }
    return report.cases;
  }

  void record(Mismatch mismatch) {
    ++verdict_.mismatches;
    mismatch.seed = options_.seed;
    if (verdict_.examples.size() < kMaxExamples) verdict_.examples.push_back(std::move(mismatch));
  }

  // A config like that of the code that had the exit.
  VmSpec similar_spec(const ExitLedger::Entry& entry, int attempt) {
    if (options_.config) return **options_.config;
    if (attempt % 2 == 0) return entry.spec;
    for (;;) {
      const VmSpec spec = random_spec(random_);
      if (spec.barrier == entry.spec.barrier && spec.refs.encoding == entry.spec.refs.encoding)
        return spec;
    }
  }

  // An exit may be rare, or out of reach in the code that had it: with the facts claimed there, or
  // with a heap of one region. So try more cases, on other code that has it.
  void pursue(const ExitLedger::Entry& entry) {
    constexpr int kAttempts = 300;
    constexpr std::uint64_t kCasesEach = 100;
    constexpr std::uint64_t kMostCases = 8000;
    const Exit& exit = entry.exit;
    for (int attempt = 0; attempt < kAttempts && !exit.was_reached && verdict_.mismatches == 0;
         ++attempt) {
      if (entry.cases_probed >= kMostCases) return;
      const Sandbox sandbox(similar_spec(entry, attempt), generate_window(random_), machine_);
      Specimen specimen = generate_specimen(sandbox, exit.recipe, exit.assembler, random_, false);
      specimen.options.check_facts = entry.specimen.options.check_facts;
      specimen.options.force_slow_paths = false;
      // The index was drawn for its own kind of slot, which may be half as wide.
      if (specimen.stub.kind != entry.specimen.stub.kind) specimen.stub.index /= 2;
      specimen.stub.kind = entry.specimen.stub.kind;
      if (attempt % 4 < 2) specimen.stub.facts = entry.specimen.stub.facts;

      BranchNames names;
      const auto routine = build(sandbox, specimen, names);
      if (!routine || std::ranges::count(names, exit.branch) == 0) continue;
      verdict_.extra_cases += check(specimen, *routine, names, kCasesEach);
    }
  }

  const VerifyOptions& options_;
  const std::vector<Assembler> assemblers_ = assemblers_for(kHostIsa);
  Random random_;
  Machine machine_;
  Containment containment_{machine_};
  Runner runner_{machine_, Runner::Scope::kEveryForm};
  ExitLedger ledger_;
  std::size_t turn_ = 0;
  std::set<std::uint64_t> configs_;
  std::set<std::pair<std::uint64_t, std::string>> pairs_;
  Verdict verdict_;
};

}  // namespace

std::vector<Exit> Verdict::missed_exits() const {
  std::vector<Exit> missed;
  std::ranges::copy_if(exits, std::back_inserter(missed),
                       [](const Exit& exit) { return !exit.was_reached; });
  return missed;
}

Verdict verify(const VerifyOptions& options) { return std::make_unique<Campaign>(options)->run(); }

}  // namespace weir::testing
