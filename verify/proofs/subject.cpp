#include "verify/proofs/subject.h"

#include "verify/report/describe_specimen.h"
#include "verify/sandbox/calling_convention.h"
#include "weir/detail/message.h"

namespace weir::testing::proofs {
namespace {

// With room for the jump that a replay puts there.
std::vector<std::uint8_t> traps_of(Isa isa) {
  if (isa == Isa::kX64) return {0x0f, 0x0b, 0x0f, 0x0b, 0x0f, 0x0b, 0x0f, 0x0b};  // ud2
  return {0x00, 0x00, 0x20, 0xd4, 0x00, 0x00, 0x20, 0xd4};                        // brk #0
}

void make_c_function(Subject& subject) {
  const CallingConvention& abi = c_convention(subject.isa);
  const auto inputs = std::span(abi.arguments).subspan(1, info_of(subject.stub.recipe).input_count);
  subject.linkage = Linkage::kCFunction;
  subject.thread = abi.arguments[0];
  subject.inputs.assign(inputs.begin(), inputs.end());
  subject.result = abi.result;
  subject.clobbers = abi.caller_saved;
  subject.live = {};
}

}  // namespace

Subject subject_of(const VmConfig& config, const Specimen& specimen, const Rewrite& rewrite) {
  const EmitterOptions& options = specimen.options;
  if (options.space != nullptr)
    detail::refuse("EmitterOptions::space: a proof needs the thunks in the code's own bytes");
  Subject subject{.stub = specimen.stub,
                  .isa = specimen.isa,
                  .sample = emit_sample(config, specimen, traps_of(specimen.isa), rewrite),
                  .is_weirs = true,
                  .description = describe(specimen),
                  .thread = options.thread,
                  .inputs = specimen.inputs,
                  .result = specimen.result,
                  .live = specimen.live,
                  .force_slow_paths = options.force_slow_paths,
                  .check_facts = options.check_facts};
  check_inputs(specimen);
  subject.clobbers = allowed_clobbers(specimen, subject.sample);
  if (specimen.is_callable) make_c_function(subject);
  return subject;
}

Subject subject_of(const VmConfig& config, const Stub& stub, Isa isa,
                   std::span<const std::uint8_t> bytes,
                   const std::optional<Convention>& registers) {
  if (bytes.empty()) detail::refuse("the candidate has no bytes");
  if (isa == Isa::kA64 && bytes.size() % 4 != 0) {
    detail::refuse("the candidate has ", bytes.size(),
                   " bytes, but AArch64's instructions have 4 each: is it for x86-64?");
  }
  // The Emitter knows which stubs make sense.
  emit_sample(config, Specimen::of(stub, isa));

  const auto size_bytes = static_cast<std::uint32_t>(bytes.size());
  Subject subject{.stub = stub,
                  .isa = isa,
                  .sample = {.bytes = {bytes.begin(), bytes.end()},
                             .hot_bytes = size_bytes,
                             .cold_offset = size_bytes,
                             .info = {.isa = isa, .size_bytes = size_bytes}},
                  .description = "the candidate for " + describe(stub)};
  if (!registers) {
    make_c_function(subject);
    return subject;
  }
  check_convention(*registers, stub.recipe, isa);
  const CallingConvention& abi = c_convention(isa);
  subject.linkage = Linkage::kCalled;
  subject.thread = registers->thread;
  subject.inputs = registers->inputs;
  subject.result = registers->result;
  subject.clobbers = registers->clobbers | abi.scratch | RegSet{abi.link};
  return subject;
}

}  // namespace weir::testing::proofs
