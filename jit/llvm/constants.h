// The arguments that a recipe folds, as constants of the IR.
#pragma once

#include <cstdint>
#include <optional>

#include "weir/layout.h"

namespace llvm {
class Constant;
class LLVMContext;
class Value;
}  // namespace llvm

namespace weir::ir {

// A type, as the initializer of the global that stands for it, and back.
llvm::Constant* type_constant(llvm::LLVMContext& context, const TypeInfo& type);
std::optional<TypeInfo> type_of(const llvm::Value& global);
// The bits of an integer constant, or of a pointer that is made of one.
std::optional<std::uint64_t> constant_bits(const llvm::Value& value);

}  // namespace weir::ir
