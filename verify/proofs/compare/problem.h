// What all paths of one proof share.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "verify/proofs/compare/memory.h"
#include "verify/proofs/spec/specification.h"
#include "verify/proofs/subject.h"

namespace weir::testing::proofs {

struct Problem {
  Problem(const VmConfig& config, const Subject& subject, const ProofOptions& options);

  const VmSpec& spec;
  const Subject& subject;
  const ProofOptions& options;
  // It calls an entry by its EntryId plus one, since two entries may have one address.
  const Specification specification;
};

// Ends a path on which the code is wrong. Its numbers are known once a state has been chosen.
struct Disagreement {
  struct Number {
    Term term;
    Content content = Content::kNumber;
  };
  using Words = std::vector<std::variant<std::string, Number>>;

  Words words;
};

}  // namespace weir::testing::proofs
