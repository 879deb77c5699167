#include "weir/testing/checker.h"

#include <ostream>

#include "verify/generate/random_case.h"
#include "verify/report/describe_case.h"
#include "verify/report/describe_specimen.h"
#include "verify/run/ordering.h"
#include "verify/run/runner.h"
#include "verify/sandbox/calling_convention.h"
#include "verify/sandbox/containment.h"
#include "weir/detail/message.h"
#include "weir/testing/listing.h"

namespace weir::testing {
namespace {

using detail::concat;
using detail::refuse;

// Takes away each option that the mismatch does not depend on.
void shrink_options(Runner& runner, const Sandbox& sandbox, Specimen& specimen,
                    Runner::Finding& finding) {
  for (bool EmitterOptions::* option :
       {&EmitterOptions::far_branches, &EmitterOptions::trash_temps,
        &EmitterOptions::force_slow_paths, &EmitterOptions::check_facts}) {
    if (!(specimen.options.*option)) continue;
    Specimen simpler = specimen;
    simpler.options.*option = false;
    const Routine routine = build_routine(sandbox, runner.machine(), simpler);
    if (!is_legal(routine.setting, finding.failing)) continue;
    if (Difference difference = runner.compare(routine, finding.failing)) {
      specimen = simpler;
      finding.difference = std::move(*difference);
    }
  }
}

void check_request(const Sandbox& sandbox, const Stub& stub) {
  const Recipe recipe = info_of(stub.recipe).recipe;
  if (reads_weak_constant(recipe) && stub.constant != sandbox.weak_constant()) {
    refuse("Stub::constant must be this checker's weak_constant()");
  }
  if (uses_root(recipe) && stub.root != sandbox.root())
    refuse("Stub::root must be this checker's root()");
  const bool is_array = recipe == Recipe::kAllocateArray || recipe == Recipe::kAllocateFixedArray;
  if (!is_array && recipe != Recipe::kAllocate && recipe != Recipe::kIsInstance) return;

  const std::int32_t offset = stub.type.super_check_offset;
  if (stub.type.descriptor != sandbox.supertype ||
      (offset != sandbox.display_offset && offset != sandbox.spec().secondary_cache_offset)) {
    refuse("Stub::type must come from this checker's type()");
  }
  const LayoutHelper layout = stub.type.layout;
  if (recipe == Recipe::kIsInstance) return;
  if (const TailLayout tail = stub.type.tail; is_array && tail.element_bytes != 0) {
    if (tail.offset >= sandbox.header_bytes(true) && tail.offset <= kMaxTailOffset) return;
    refuse("Stub::type must have its tail from offset ", sandbox.header_bytes(true), " to ",
           kMaxTailOffset);
  }
  if (layout.is_array() != is_array) {
    refuse("Stub::type must ", is_array ? "" : "not ", "be an array for ", info_of(recipe).name);
  }
  const std::uint32_t size_bytes = is_array ? layout.header_bytes() : layout.instance_bytes();
  if (layout != LayoutHelper() && size_bytes < sandbox.header_bytes(is_array)) {
    refuse("Stub::type has no room for a header of ", sandbox.header_bytes(is_array), " bytes");
  }
  if (is_array && layout.element_shift() > 6) refuse("Stub::type has elements above 64 bytes");
}

void use_convention(Routine& routine, const Convention& convention) {
  check_convention(convention, routine.setting.stub.recipe, kHostIsa);
  routine.linkage = Linkage::kCalled;
  routine.thread = convention.thread;
  routine.setting.inputs = convention.inputs;
  routine.result = convention.result;
  routine.clobbers = convention.clobbers | kHostAbi.scratch | RegSet{kHostAbi.link};
}

}  // namespace

std::string Mismatch::text() const {
  std::string text = concat(difference, "\nin ", code, "\nwith seed ", seed, "\n");
  if (!state.empty()) text += "when\n" + indented(state);
  if (!listing.empty()) text += "listing\n" + indented(listing);
  return text + "config\n" + indented(config);
}

std::ostream& operator<<(std::ostream& out, const Report& report) {
  if (report.ok()) return out << "no mismatch in " << report.cases << " cases";
  return out << report.mismatch->text();
}

Report check_specimen(Runner& runner, const Specimen& specimen, const Routine& routine,
                      std::uint64_t seed, std::uint64_t count) {
  const Sandbox& sandbox = *routine.setting.sandbox;
  Report report;
  Specimen shown = specimen;
  Mismatch mismatch{.seed = seed};
  if (auto finding = runner.search(routine, seed, count, report.cases)) {
    finding = runner.shrink(routine, std::move(*finding));
    shrink_options(runner, sandbox, shown, *finding);
    mismatch.difference = finding->difference;
    mismatch.state = describe_case(routine.setting, finding->failing);
  } else if (auto fault = judge_ordering(sandbox.spec(), specimen.stub, *routine.sample)) {
    mismatch.difference = std::move(*fault);
  } else {
    return report;
  }

  shown.options.annotate = true;
  mismatch.code = describe(shown);
  mismatch.config = sandbox.config().to_json();
  mismatch.listing = listing(emit_sample(sandbox.config(), shown, runner.machine().epilogue(), {}));
  report.mismatch = std::move(mismatch);
  return report;
}

struct Checker::State {
  explicit State(const VmConfig& config) : sandbox(*config, WindowAt::kRegionBorder, machine) {}

  Machine machine;
  Sandbox sandbox;
  Runner runner{machine};
};

Checker::Checker(const VmConfig& config) : state_(std::make_unique<State>(config)) {}
Checker::Checker(Checker&&) noexcept = default;
Checker& Checker::operator=(Checker&&) noexcept = default;
Checker::~Checker() = default;

const VmConfig& Checker::config() const { return state_->sandbox.config(); }

TypeInfo Checker::type(LayoutHelper layout, bool is_secondary) const {
  return state_->sandbox.type(layout, is_secondary);
}

WeakConstant Checker::weak_constant() const { return state_->sandbox.weak_constant(); }
Address Checker::root() const { return state_->sandbox.root(); }

Report Checker::check(const Specimen& specimen, const CheckOptions& options) {
  Specimen complete = specimen;
  if (!complete.stub.constant.cell()) complete.stub.constant = weak_constant();
  if (!complete.stub.root) complete.stub.root = root();
  check_request(state_->sandbox, complete.stub);
  const Routine routine = build_routine(state_->sandbox, state_->machine, complete);
  const Containment containment(state_->machine);
  return check_specimen(state_->runner, complete, routine, options.seed, options.cases);
}

Report Checker::check(const Stub& stub, const Candidate& candidate, const CheckOptions& options) {
  const Sandbox& sandbox = state_->sandbox;
  check_request(sandbox, stub);
  if (!candidate.entry) refuse("the candidate's entry is null");
  Routine routine{.setting = {&sandbox, stub}, .entry = candidate.entry};
  candidate.convention ? use_convention(routine, *candidate.convention) : use_c_convention(routine);
  const std::span<const std::uint8_t> bytes(candidate.entry.as<std::uint8_t>(),
                                            candidate.size_bytes);

  const Containment containment(state_->machine);
  Report report;
  Mismatch mismatch{.seed = options.seed, .code = "the candidate for " + describe(stub)};
  if (auto finding = state_->runner.search(routine, options.seed, options.cases, report.cases)) {
    finding = state_->runner.shrink(routine, std::move(*finding));
    mismatch.difference = finding->difference;
    mismatch.state = describe_case(routine.setting, finding->failing);
  } else if (!bytes.empty()) {
    mismatch.difference =
        judge_ordering(sandbox.spec(), stub, kHostIsa, disassemble(bytes, kHostIsa)).value_or("");
  }
  if (mismatch.difference.empty()) return report;

  mismatch.config = sandbox.config().to_json();
  mismatch.listing = listing(bytes, CodeInfo());
  report.mismatch = std::move(mismatch);
  return report;
}

}  // namespace weir::testing
