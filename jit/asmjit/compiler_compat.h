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

// kUInt64, kFloat32 or kFloat64 for a virtual register that holds one of those, and otherwise
// kVoid.
inline asmjit::TypeId scalar_type(const asmjit::BaseCompiler& cc, Isa isa, Reg reg) {
  using enum asmjit::TypeId;
  const asmjit::VirtReg* found = virtual_register(cc, reg);
  const auto type = found != nullptr ? found->WEIR_ASMJIT(typeId, type_id)() : kVoid;
  if (type == kInt64 || type == kUInt64) return kUInt64;
  // On x86-64, asmjit 1.9 spills 16 bytes of a plain kFloat32 or kFloat64, into a smaller slot.
  const bool is_a64 = isa == Isa::kA64;
  if (type == kFloat32x1 || (is_a64 && type == kFloat32)) return kFloat32;
  if (type == kFloat64x1 || (is_a64 && type == kFloat64)) return kFloat64;
  return kVoid;
}

// The operand for a register of such a type.
inline AnyReg scalar(Isa isa, Reg reg, asmjit::TypeId type) {
  if (type == asmjit::TypeId::kUInt64) return gp(isa, reg);
  if (isa == Isa::kX64) return asmjit::x86::xmm(reg.id());
  if (type == asmjit::TypeId::kFloat32) return asmjit::a64::s(reg.id());
  return asmjit::a64::d(reg.id());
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
