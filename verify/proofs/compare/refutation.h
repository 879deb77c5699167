// Turns a path on which the code is wrong into a counterexample, in numbers and in words.
#pragma once

#include "verify/proofs/compare/interpretation.h"
#include "verify/proofs/compare/scenario.h"
#include "verify/proofs/machine/executor.h"

namespace weir::testing::proofs {

// What makes a state easy to read: clean cards, queues with room, and no marking.
std::vector<Term> wishes_for_plain_state(const VmSpec& spec, const Areas& areas);

struct Refutation {
  const Problem& problem;
  const Scenario& scenario;
  const Expected& expected;
  const Cpu& entry_cpu;
  const Model& model;

  Witness witness() const;
  std::string describe(const Disagreement& disagreement) const;
  // One fact a line.
  std::string describe_state() const;

 private:
  std::uint64_t value_of(Term term) const { return evaluate(term, model); }
  std::string describe(const Disagreement::Number& number) const;
};

}  // namespace weir::testing::proofs
