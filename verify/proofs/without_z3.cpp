// The prover, in a build that has no solver.
#include <ostream>

#include "verify/proofs/order/litmus.h"
#include "verify/proofs/suite.h"

namespace weir::testing {
namespace {

[[noreturn]] void lack_z3() {
  throw Error(
      "this build has no prover: install Z3 (Debian: libz3-dev), and build with WEIR_USE_Z3 on",
      Error::Kind::kSystem);
}

}  // namespace

std::string_view name_of(Proof::Verdict) { lack_z3(); }
std::string Proof::text() const { lack_z3(); }
std::ostream& operator<<(std::ostream&, const Proof&) { lack_z3(); }

Prover::Prover(const VmConfig& config) : config_(config) { lack_z3(); }
TypeInfo Prover::type(LayoutHelper, bool) const { lack_z3(); }
Proof Prover::prove(const Specimen&, const ProofOptions&) const { lack_z3(); }
Proof Prover::prove(const Stub&, Isa, std::span<const std::uint8_t>,
                    const std::optional<Convention>&, const ProofOptions&) const {
  lack_z3();
}

namespace proofs {

std::vector<Result> prove_recipes(const std::vector<VmConfig>&, const SuiteOptions&) { lack_z3(); }
std::vector<Result> prove_mutants(const std::optional<VmConfig>&, const SuiteOptions&) {
  lack_z3();
}
VmConfig with_free_entries(const VmConfig&) { lack_z3(); }
std::vector<LitmusFile> litmus_files(const std::vector<VmConfig>&, const std::vector<Isa>&,
                                     const Rewrite&) {
  lack_z3();
}

}  // namespace proofs
}  // namespace weir::testing
