#include "weir/testing/specimen.h"

#include <algorithm>

#include "jit/host/owning_emitter.h"
#include "stubs/builder.h"
#include "verify/run/routine.h"
#include "verify/sandbox/calling_convention.h"
#include "weir/detail/message.h"

namespace weir::testing {
namespace {

void emit_inline(Emitter& e, const Specimen& specimen, std::span<const std::uint8_t> epilogue,
                 Sample& sample) {
  detail::Builder& builder = e.builder();
  Safepoint at;
  for (const Reg reg : members_of(specimen.live)) at.live_refs.emplace_back(reg);
  const bool marks_failure = !epilogue.empty() && is_allocation(specimen.stub.recipe);
  if (marks_failure) at.on_failure = e.new_label();

  const Label hot_end = e.new_label();
  e.emit(specimen.stub, specimen.result, specimen.inputs, at);
  sample.clobbers = e.clobbers();
  e.bind(hot_end);
  if (!epilogue.empty()) builder.backend().encoder().embed(epilogue);
  if (marks_failure) {
    e.bind(at.on_failure);
    builder.add(specimen.result, specimen.result, kFailureMark);
    builder.jump(hot_end);
  }

  const Label cold_start = e.new_label();
  e.bind(cold_start);
  e.flush_cold_paths();
  sample.hot_bytes = e.offset_of(hot_end);
  sample.cold_offset = e.offset_of(cold_start);
}

void emit_as_function(Emitter& e, const Specimen& specimen, Sample& sample) {
  if (const Label entry = e.emit_callable(specimen.stub); e.offset_of(entry) != 0) {
    detail::fatal("a callable stub does not start at the start of its empty buffer");
  }
  e.flush_cold_paths();
  sample.clobbers = c_convention(specimen.isa).caller_saved;
  const CodeInfo info = e.info();
  sample.hot_bytes = sample.cold_offset = info.ranges.front().end;
}

std::unique_ptr<Emitter> emitter_for(const VmConfig& config, const Specimen& specimen) {
#if defined(WEIR_TESTING_HAS_XBYAK)
  if (specimen.assembler == Assembler::kXbyak)
    return detail::make_xbyak_emitter(config, specimen.options);
#endif
  return detail::make_asmjit_emitter(specimen.isa, config, specimen.options);
}

}  // namespace

std::string_view name_of(Assembler assembler) {
  return assembler == Assembler::kAsmjit ? "asmjit" : "xbyak";
}

std::vector<Assembler> assemblers_for([[maybe_unused]] Isa isa) {
#if defined(WEIR_TESTING_HAS_XBYAK)
  if (isa == Isa::kX64) return {Assembler::kAsmjit, Assembler::kXbyak};
#endif
  return {Assembler::kAsmjit};
}

Specimen Specimen::of(const Stub& stub, Isa isa, Assembler assembler) {
  const RecipeInfo& info = info_of(stub.recipe);
  const CallingConvention& abi = c_convention(isa);
  Specimen specimen{.stub = stub, .isa = isa, .assembler = assembler};
  if (info.has_result) specimen.result = abi.result;
  specimen.inputs.assign(abi.usual_inputs.begin(), abi.usual_inputs.begin() + info.input_count);
  specimen.options.thread = abi.usual_thread;
  specimen.options.temps.assign(abi.usual_temps.begin(), abi.usual_temps.begin() + info.temp_count);
  return specimen;
}

Sample emit_sample(const VmConfig& config, const Specimen& specimen,
                   std::span<const std::uint8_t> epilogue, const Rewrite& rewrite) {
  if (std::ranges::count(assemblers_for(specimen.isa), specimen.assembler) == 0) {
    detail::refuse("xbyak emits only for x64, and only in a build for x86-64 that has it");
  }
  const std::unique_ptr<Emitter> emitter = emitter_for(config, specimen);
  Emitter& e = *emitter;
  if (rewrite) {
    e.builder().set_filter([&](auto& hot, auto& cold) { rewrite(e.builder(), hot, cold); });
  }
  Sample sample;
  specimen.is_callable ? emit_as_function(e, specimen, sample)
                       : emit_inline(e, specimen, epilogue, sample);
  sample.bytes = e.bytes();
  sample.info = e.info();
  return sample;
}

Sample emit_sample(const VmConfig& config, const Specimen& specimen) {
  return emit_sample(config, specimen, {}, {});
}

void check_convention(const Convention& convention, Recipe recipe, Isa isa) {
  const RecipeInfo& info = info_of(recipe);
  const CallingConvention& abi = c_convention(isa);
  if (convention.inputs.size() != info.input_count) {
    detail::refuse("Convention::inputs: ", info.name, " takes ", info.input_count, ", not ",
                   convention.inputs.size());
  }
  const auto check_register = [&](const char* role, Reg reg) {
    if (reg.id() >= abi.general_count || abi.reserved.contains(reg) || reg == abi.link) {
      detail::refuse("Convention::", role, " cannot be ", name_of(isa, reg));
    }
  };
  check_register("thread", convention.thread);
  if (info.has_result) check_register("result", convention.result);
  for (const Reg input : convention.inputs) {
    check_register("inputs", input);
    if (input == convention.thread)
      detail::refuse("Convention::inputs holds the thread's register");
  }
}

void check_inputs(const Specimen& specimen) {
  const auto is_not_an_object = [&](Reg reg) {
    return reg == specimen.options.thread || reg == c_convention(specimen.isa).sp;
  };
  if (!specimen.is_callable && std::ranges::any_of(specimen.inputs, is_not_an_object)) {
    detail::refuse("the checker cannot put an input in the thread register or the stack pointer");
  }
}

// Whatever the Emitter declares, it may change no more than its temporaries.
RegSet allowed_clobbers(const Specimen& specimen, const Sample& sample) {
  RegSet allowed = c_convention(specimen.isa).scratch;
  for (const Reg temp : specimen.options.temps) allowed.add(temp);
  return RegSet::from_mask(sample.clobbers.mask() & allowed.mask());
}

void use_c_convention(Routine& routine) {
  const auto inputs =
      std::span(kHostAbi.arguments).subspan(1, info_of(routine.setting.stub.recipe).input_count);
  routine.linkage = Linkage::kCFunction;
  routine.thread = kHostAbi.arguments[0];
  routine.setting.inputs.assign(inputs.begin(), inputs.end());
  routine.result = kHostAbi.result;
  routine.clobbers = kHostAbi.caller_saved;
  routine.live = {};
}

Routine build_routine(const Sandbox& sandbox, const Machine& machine, const Specimen& specimen,
                      const Rewrite& rewrite) {
  if (specimen.isa != kHostIsa) detail::refuse("this machine cannot run code for the other ISA");
  const EmitterOptions& options = specimen.options;
  Routine routine{
      .setting = {&sandbox, specimen.stub, specimen.inputs, options.force_slow_paths,
                  options.check_facts},
      .thread = options.thread,
      .result = specimen.result,
      .sample = emit_sample(sandbox.config(), specimen, machine.epilogue(), rewrite),
      .live = specimen.live,
  };
  check_inputs(specimen);
  routine.code = load_bare(routine.sample->bytes);
  routine.entry = routine.code.start();
  routine.clobbers = allowed_clobbers(specimen, *routine.sample);
  if (specimen.is_callable) use_c_convention(routine);
  return routine;
}

}  // namespace weir::testing
