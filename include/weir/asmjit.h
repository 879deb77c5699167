// Emitting through an asmjit Assembler, for x86-64 or AArch64. Link weir::asmjit.
#pragma once

#include <asmjit/arm/a64assembler.h>
#include <asmjit/core.h>
#include <asmjit/x86.h>

#include <concepts>

#include "weir/emitter.h"

namespace weir {

namespace detail {

template <class T>
  requires std::derived_from<T, asmjit::x86::Gp> || std::derived_from<T, asmjit::a64::Gp>
struct Foreign<T> {
  static std::uint32_t register_id(const T& reg) { return reg.id(); }
};

template <>
struct Foreign<asmjit::Label> {
  static std::uint64_t label_id(const asmjit::Label& label) { return label.id(); }
};

}  // namespace detail

// The assembler must be attached to a CodeHolder, emit into its text section, and outlive the
// emitter. Its architecture need not be this machine's. asmjit's registers and labels convert to
// Reg and Label; a register stands for all of its 64 bits.
class AsmjitEmitter : public Emitter {
 public:
  AsmjitEmitter(asmjit::BaseAssembler& assembler, const VmConfig& config,
                const EmitterOptions& options);
};

}  // namespace weir
