// Uses weir::testing.
#include <weir/testing/checker.h>
#include <weir/testing/listing.h>
#include <weir/testing/specimen.h>
#include <weir/testing/verify.h>

#include "gives.h"

namespace frozen {
using namespace weir;
using namespace weir::testing;

static_assert(kMoves<Checker>);

void use_checker(const VmConfig& config, const Code& code, const Convention& registers,
                 const Specimen& specimen, Value (*function)(Thread, Ref)) {
  Checker checker(config);
  Checker moved(std::move(checker));
  checker = std::move(moved);
  gives<const VmConfig&>(std::as_const(checker).config());
  gives<TypeInfo>(std::as_const(checker).type(LayoutHelper()));
  gives<TypeInfo>(std::as_const(checker).type(LayoutHelper(), true));
  gives<Report>(checker.check(Stub(), function));
  gives<Report>(checker.check(Stub(), code));
  gives<Report>(checker.check(Stub(), {code, registers}, {.cases = 1}));
  gives<Report>(checker.check(Stub(), Candidate(code.start())));
  gives<Report>(checker.check(specimen));
  gives<Report>(checker.check(specimen, {.cases = 1}));

  Candidate candidate(code.start(), 64, registers);
  gives<Address&>(candidate.entry);
  gives<std::uint32_t&>(candidate.size_bytes);
  gives<std::optional<Convention>&>(candidate.convention);
}

void use_results(std::ostream& out, const Report& report, const Mismatch& mismatch,
                 const Verdict& verdict) {
  gives<std::ostream&>(out << report);
  gives<bool>(report.ok());
  gives<std::string>(mismatch.text());
  gives<std::vector<Exit>>(verdict.missed_exits());
  gives<bool>(verdict.ok());
  gives<Verdict>(verify());
  gives<Verdict>(verify({.cases = 1}));
  gives<std::vector<Mutant>>(run_mutants());
  gives<std::vector<Mutant>>(run_mutants({.one_in = 2}));
}

void use_listings(const VmConfig& config, const Sample& sample) {
  gives<std::string_view>(name_of(Assembler::kAsmjit));
  gives<std::vector<Assembler>>(assemblers_for(Isa::kX64));
  gives<Specimen>(Specimen::of(Stub(), Isa::kX64, Assembler::kXbyak));
  gives<Sample>(emit_sample(config, Specimen::of(Stub())));
  gives<std::vector<Instruction>>(disassemble(sample.bytes, Isa::kX64));
  gives<std::vector<Instruction>>(disassemble(sample.bytes, Isa::kX64, 64));
  gives<std::string>(listing(sample.bytes, sample.info));
  gives<std::string>(listing(sample));
  gives<std::string>(listing(sample, Thunks::kShow));
}

}  // namespace frozen
