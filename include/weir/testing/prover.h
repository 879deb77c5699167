// Proves that a piece of machine code, Weir's or yours, does what the interpreter path does.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weir/recipe.h"
#include "weir/testing/checker.h"
#include "weir/testing/specimen.h"
#include "weir/vm_config.h"

namespace weir::testing {

// A state that meets the preconditions, and from which code and interpreter path disagree.
struct Counterexample {
  enum class Replay : std::uint8_t {
    kNotRun,       // this machine cannot run the code, or cannot map the state's addresses
    kConfirmed,    // the two also disagree on the real CPU
    kUnconfirmed,  // it ran, and the checker saw no difference
  };

  std::string difference;  // the first one, in words
  std::string state;       // one fact a line; empty if only another thread could see the fault
  Replay replay = Replay::kNotRun;
  std::string replay_note;  // what the CPU did, or why it was not asked
  std::string listing;
};

struct Proof {
  enum class Verdict : std::uint8_t {
    kProved,         // for every state that meets the preconditions
    kProvedBounded,  // for every such state within `bound`
    kRefuted,        // see `counterexample`
    kUnknown,        // see `reason`
  };

  Verdict verdict = Verdict::kUnknown;
  std::string code;                        // what it is about
  std::vector<std::string> preconditions;  // in words
  std::string bound;                       // as in "at most 2 slots"; empty if there is no loop
  std::string reason;                      // why the verdict is unknown
  std::optional<Counterexample> counterexample;
  std::uint64_t paths = 0;  // that were followed to their end

  // Proved, outright or up to the bound.
  bool ok() const { return verdict == Verdict::kProved || verdict == Verdict::kProvedBounded; }
  // All of the above, for a person.
  std::string text() const;
};
// "proved", "proved up to a bound", "refuted", "unknown"
std::string_view name_of(Proof::Verdict verdict);
std::ostream& operator<<(std::ostream& out, const Proof& proof);

struct ProofOptions {
  // The bounds, for the recipes that loop. Each is at least 1, and at most 64, 4096 and 64.
  std::uint32_t max_slots = 2;        // that are copied or filled
  std::uint32_t max_body_bytes = 32;  // after the header of an array or a clone, if made inline
  std::uint32_t max_supertypes = 3;   // in a list of secondary supertypes

  // A proof that reaches a limit is unknown. They count work, so a busy machine changes no verdict.
  std::uint32_t solver_limit = 50'000'000;  // for one question, in Z3's units of resource
  std::uint32_t path_limit = 100'000;
};

// Needs no Heap, and takes either ISA on any host. Several threads may prove at once.
class Prover {
 public:
  // Accepts the config of any runtime.
  explicit Prover(const VmConfig& config);

  // Generate your code for this config. It is the given one, with an address for each entry that
  // recipes need and it lacks.
  const VmConfig& config() const { return config_; }
  // A type for Stub::type, if you have none of your own.
  TypeInfo type(LayoutHelper layout, bool is_secondary = false) const;

  // Both throw an Error for a request that makes no sense. A Specimen that lacks Stub::constant or
  // Stub::root is given one.
  Proof prove(const Specimen& specimen, const ProofOptions& options = {}) const;
  // The code is called at its first byte, and returns. With no convention it is a C function of
  // (Thread, inputs...). It may lie anywhere, so it must call an entry by its whole address.
  Proof prove(const Stub& stub, Isa isa, std::span<const std::uint8_t> bytes,
              const std::optional<Convention>& convention = {},
              const ProofOptions& options = {}) const;

 private:
  VmConfig config_;
};

}  // namespace weir::testing
