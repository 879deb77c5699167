#include "jit/host/owning_emitter.h"

#include "weir/asmjit.h"

namespace weir::detail {
namespace {

template <class IsaAssembler>
struct AsmjitBuffer {
  explicit AsmjitBuffer(asmjit::Arch arch) {
    code.init(asmjit::Environment(arch));
    code.attach(&assembler);
  }

  asmjit::CodeHolder code;
  IsaAssembler assembler;
};

// The buffer is the first base, so it outlives the emitter.
template <class IsaAssembler, asmjit::Arch kArch>
struct OwningAsmjitEmitter final : AsmjitBuffer<IsaAssembler>, AsmjitEmitter {
  OwningAsmjitEmitter(const VmConfig& config, const EmitterOptions& options)
      : AsmjitBuffer<IsaAssembler>(kArch), AsmjitEmitter(this->assembler, config, options) {}
};

}  // namespace

std::unique_ptr<Emitter> make_asmjit_emitter(Isa isa, const VmConfig& config,
                                             const EmitterOptions& options) {
  using ForX64 = OwningAsmjitEmitter<asmjit::x86::Assembler, asmjit::Arch::kX64>;
  using ForA64 = OwningAsmjitEmitter<asmjit::a64::Assembler, asmjit::Arch::kAArch64>;
  if (isa == Isa::kX64) return std::make_unique<ForX64>(config, options);
  return std::make_unique<ForA64>(config, options);
}

}  // namespace weir::detail
