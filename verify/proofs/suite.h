// Proves all of Weir's recipes, and refutes their mutants, on several threads.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "weir/testing/prover.h"

namespace weir::testing::proofs {

// "g1, compressed"
inline std::string preset_and_encoding(const VmSpec& spec) {
  return std::string(name_of(spec.barrier)) + ", " + std::string(name_of(spec.refs.encoding));
}

struct SuiteOptions {
  std::optional<Recipe> recipe = {};  // none: all
  std::vector<Isa> isas = {Isa::kX64, Isa::kA64};
  ProofOptions proof = {};
  std::uint32_t threads = 1;
  // Called by one thread at a time.
  std::function<void(std::uint64_t done, std::uint64_t total, const char* of_what)> on_progress =
      {};
};

struct Result {
  std::string config;  // its preset and encoding
  Recipe recipe = Recipe::kStore;
  Isa isa = kHostIsa;
  Proof proof = {};
  std::string change = {};  // that made a mutant
};

// With each assembler, whose bytes are proved once if they are another's too. The order of the
// results does not depend on the threads.
std::vector<Result> prove_recipes(const std::vector<VmConfig>& configs,
                                  const SuiteOptions& options);

// One result for each mutant that the checker catches, of its own configs if none is given.
std::vector<Result> prove_mutants(const std::optional<VmConfig>& config,
                                  const SuiteOptions& options);

// `config` with entries at addresses that a replay can map, in place of this process's own.
VmConfig with_free_entries(const VmConfig& config);

}  // namespace weir::testing::proofs
