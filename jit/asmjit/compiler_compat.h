// The calls of asmjit's Compiler that differ between 1.9 and 1.21 by more than their spelling.
#pragma once

#include <asmjit/arm/a64assembler.h>
#include <asmjit/arm/a64compiler.h>
#include <asmjit/core.h>
#include <asmjit/x86.h>

#include <span>

#include "jit/asmjit/encoder.h"

namespace weir::detail::compat {

#if ASMJIT_LIBRARY_VERSION >= 0x011100
using AnyReg = asmjit::Reg;
#else
using AnyReg = asmjit::BaseReg;
#endif

#if ASMJIT_LIBRARY_VERSION >= 0x010d00
using Signature = asmjit::FuncSignature;
#else
using Signature = asmjit::FuncSignatureBuilder;
#endif

// An output parameter.
template <class T>
auto out(T& result) {
#if ASMJIT_LIBRARY_VERSION >= 0x011200
  return asmjit::Out<T>(result);
#else
  return &result;
#endif
}

inline std::span<const asmjit::Operand> operands_of(const asmjit::InstNode& node) {
#if ASMJIT_LIBRARY_VERSION >= 0x011200
  return {node.operands().data(), node.operands().size()};
#else
  return {node.operands(), node.opCount()};
#endif
}

inline asmjit::InstId id_of(const asmjit::InstNode& node) {
  return node.WEIR_ASMJIT(id, inst_id)();
}

inline AnyReg gp(Isa isa, Reg reg) {
  if (isa == Isa::kX64) return asmjit::x86::gpq(reg.id());
  return asmjit::a64::x(reg.id());
}

// The most arguments that every version's signatures hold.
inline constexpr std::size_t kMaxArguments = 16;

inline asmjit::LabelNode* node_of(asmjit::BaseCompiler& cc, Label label) {
  asmjit::LabelNode* node = nullptr;
  check(cc.WEIR_ASMJIT(labelNodeOf, label_node_of)(out(node), to_asmjit(label)));
  return node;
}

// Null if the compiler has made no such register.
inline const asmjit::VirtReg* virtual_register(const asmjit::BaseCompiler& cc, Reg reg) {
  if (!reg.is_virtual() || !cc.WEIR_ASMJIT(isVirtIdValid, is_virt_id_valid)(reg.id()))
    return nullptr;
  return cc.WEIR_ASMJIT(virtRegById, virt_reg_by_id)(reg.id());
}

// What is emitted next goes after `node`.
inline void emit_after(asmjit::BaseCompiler& cc, asmjit::BaseNode* node) {
  cc.WEIR_ASMJIT(setCursor, set_cursor)(node);
}

inline bool is_invoke(const asmjit::BaseNode& node) {
  return node.type() == asmjit::NodeType::kInvoke;
}

// False once the allocator has dropped the node as unreachable.
inline bool is_in_code(const asmjit::BaseNode& node) {
  return node.WEIR_ASMJIT(isActive, is_active)();
}

}  // namespace weir::detail::compat
