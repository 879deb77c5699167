#include "jit/llvm/constants.h"

#include <llvm/IR/Constants.h>
#include <llvm/IR/GlobalVariable.h>

#include <array>

namespace weir::ir {
namespace {

// The members of a TypeInfo, in its order.
llvm::StructType* type_info_struct(llvm::LLVMContext& context) {
  const auto bits = [&](unsigned count) { return llvm::Type::getIntNTy(context, count); };
  return llvm::StructType::get(context, {bits(64), bits(32), bits(32), bits(16), bits(8), bits(8)});
}

}  // namespace

llvm::Constant* type_constant(llvm::LLVMContext& context, const TypeInfo& type) {
  const std::array<std::uint64_t, 6> members = {type.descriptor.bits(),
                                                static_cast<std::uint32_t>(type.layout.bits()),
                                                static_cast<std::uint32_t>(type.super_check_offset),
                                                type.tail.offset,
                                                type.tail.element_bytes,
                                                type.tail.needs_slow_path};
  llvm::StructType* const layout = type_info_struct(context);
  llvm::SmallVector<llvm::Constant*> constants;
  for (unsigned i = 0; i < members.size(); i++)
    constants.push_back(llvm::ConstantInt::get(layout->getElementType(i), members[i]));
  return llvm::ConstantStruct::get(layout, constants);
}

std::optional<TypeInfo> type_of(const llvm::Value& global) {
  const auto* const variable = llvm::dyn_cast<llvm::GlobalVariable>(&global);
  if (variable == nullptr || !variable->isConstant() || !variable->hasInitializer() ||
      variable->getValueType() != type_info_struct(global.getContext())) {
    return {};
  }
  std::array<std::uint64_t, 6> members{};
  for (unsigned i = 0; i < members.size(); i++) {
    const auto bits = constant_bits(*variable->getInitializer()->getAggregateElement(i));
    if (!bits) return {};
    members[i] = *bits;
  }
  return TypeInfo{Address(members[0]),
                  LayoutHelper(static_cast<std::int32_t>(members[1])),
                  static_cast<std::int32_t>(members[2]),
                  {static_cast<std::uint16_t>(members[3]), static_cast<std::uint8_t>(members[4]),
                   members[5] != 0}};
}

std::optional<std::uint64_t> constant_bits(const llvm::Value& value) {
  if (llvm::isa<llvm::ConstantPointerNull>(value)) return 0;
  if (const auto* const number = llvm::dyn_cast<llvm::ConstantInt>(&value))
    return number->getValue().tryZExtValue();
  const auto* const cast = llvm::dyn_cast<llvm::ConstantExpr>(&value);
  if (cast == nullptr || cast->getOpcode() != llvm::Instruction::IntToPtr) return {};
  return constant_bits(*cast->getOperand(0));
}

}  // namespace weir::ir
