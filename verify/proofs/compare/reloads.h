// Another thread may store to a slot between two loads of it, so the second gives any value. Code
// that drops that value, or copies it whole, is still right. All other code then disagrees with the
// interpreter path, and only where the two loads differ.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "verify/proofs/compare/memory.h"

namespace weir::testing::proofs {

class Reloads {
 public:
  // What the code gets for a load of `current` from `place`, by the instruction at `pc`.
  Term load(const Area& area, Place place, Term current, std::uint64_t pc);
  // What a store of `value` to a slot or a new object amounts to.
  Term as_copied(Term value) const;
  // After a call, or an exclusive store that failed, each load is a first one again.
  void start_afresh() {
    loaded_.clear();
    latest_.clear();
  }

  // Holds if no slot changed between two loads.
  Term saw_current() const { return saw_current_; }

 private:
  std::set<Place> loaded_;
  std::map<std::pair<std::uint64_t, Place>, Term> latest_;  // the unknown that each load last gave
  std::unordered_map<Term, Term> current_;                  // by the unknown that a later load gave
  Term saw_current_ = truth(true);
};

}  // namespace weir::testing::proofs
