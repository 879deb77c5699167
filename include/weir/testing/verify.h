// Checks all of Weir's recipes against the interpreter path, and the checker against mutants.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "weir/recipe.h"
#include "weir/testing/checker.h"
#include "weir/vm_config.h"

namespace weir::testing {

struct VerifyOptions {
  std::optional<VmConfig> config = {};  // none: random ones
  std::uint64_t cases = 100'000;
  std::uint64_t seed = 1;
  std::function<void(std::uint64_t done, std::uint64_t total)> on_progress = {};
};

// One way out of one branch of a recipe.
struct Exit {
  Recipe recipe;
  Assembler assembler;
  Barrier barrier;
  std::string branch;  // what taking it means
  bool is_taken_side = false;
  bool was_reached = false;
};

struct Verdict {
  std::uint64_t cases = 0;
  std::uint64_t extra_cases = 0;  // generated afterwards, for exits that the others had not reached
  std::uint64_t configs = 0;      // distinct
  std::uint64_t pairs = 0;        // distinct pairs of config and register assignment
  std::uint64_t mismatches = 0;   // pieces of code; each is left at its first
  std::vector<Mismatch> examples;  // the first few
  std::vector<Exit> exits;
  // Those that also ran through Mutator and MutatorFor, which need the layout of Weir's heap.
  std::uint64_t mutator_cases = 0;

  std::vector<Exit> missed_exits() const;
  bool ok() const { return mismatches == 0 && missed_exits().empty(); }
};

// Generates configs, recipes, back ends, registers, facts, options and states.
Verdict verify(const VerifyOptions& options = {});

struct Mutant {
  enum class Fate : std::uint8_t { kCaught, kSurvived, kEquivalent };

  Recipe recipe;
  std::string code;    // what it was made from
  std::string change;  // "invert the branch 'same region'"
  Fate fate = Fate::kSurvived;
  std::string reason;  // the first difference, or why there can be none
};

struct MutationOptions {
  std::optional<VmConfig> config = {};  // none: one for each preset and encoding
  std::uint64_t seed = 1;
  std::uint32_t one_in = 1;  // tries only this share of the mutants
  std::function<void(std::uint64_t done, std::uint64_t total)> on_progress = {};
};

// Changes each operation of each recipe in turn, and checks the result as verify() would.
std::vector<Mutant> run_mutants(const MutationOptions& options = {});

}  // namespace weir::testing
