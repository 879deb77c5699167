#include <asmjit/arm/a64assembler.h>
#include <asmjit/x86.h>

#include "verify/run/routine.h"
#include "weir/asmjit.h"

namespace weir::testing {
namespace {

template <class AssemblerType>
void with_assembler(asmjit::Arch arch, const VmConfig& config, const EmitterOptions& options,
                    const std::function<void(Emitter&)>& use) {
  asmjit::CodeHolder code;
  code.init(asmjit::Environment(arch));
  AssemblerType assembler(&code);
  AsmjitEmitter emitter(assembler, config, options);
  use(emitter);
}

}  // namespace

void with_asmjit_emitter(Isa isa, const VmConfig& config, const EmitterOptions& options,
                         const std::function<void(Emitter&)>& use) {
  isa == Isa::kX64
      ? with_assembler<asmjit::x86::Assembler>(asmjit::Arch::kX64, config, options, use)
      : with_assembler<asmjit::a64::Assembler>(asmjit::Arch::kAArch64, config, options, use);
}

}  // namespace weir::testing
