// Tracks which way each branch of each recipe has gone.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "verify/run/runner.h"
#include "weir/testing/verify.h"

namespace weir::testing {

// The names of a routine's branches, in the order of its ops.
using BranchNames = std::vector<std::string_view>;
// A Rewrite that changes nothing, and fills `names`.
Rewrite collect_branches(BranchNames& names);

class ExitLedger {
 public:
  struct Entry {
    Exit exit;
    VmSpec spec;  // of the first code that had it
    Specimen specimen;
    std::uint64_t cases_probed = 0;  // on code that has it
  };

  // From now on, each exit of these branches must be reached.
  void require(const Sandbox& sandbox, const Specimen& specimen, const BranchNames& names);
  bool misses_any(const Sandbox& sandbox, const Specimen& specimen, const BranchNames& names) const;
  // Runs the first `count` cases of `seed` again, through a copy of the code with a probe on each
  // exit. Probes change the code, so it is the copy without them that is compared.
  void probe(Runner& runner, const Sandbox& sandbox, const Specimen& specimen,
             const BranchNames& names, std::uint64_t seed, std::uint64_t count);

  // The entries stay in place, and follow later probes.
  std::vector<const Entry*> missed() const;
  std::vector<Exit> exits() const;

 private:
  using Key = std::tuple<Recipe, Assembler, Barrier, std::string_view, bool>;
  static Key key(const Sandbox& sandbox, const Specimen& specimen, std::string_view name,
                 bool is_taken_side);

  std::map<Key, Entry> entries_;
};

}  // namespace weir::testing
