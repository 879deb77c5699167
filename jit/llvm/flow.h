// Where values flow within a function, for the checks.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/ADT/SetVector.h>

#include <cstdint>
#include <vector>

namespace llvm {
class AllocaInst;
class Function;
class Instruction;
class Use;
class Value;
}  // namespace llvm

namespace weir::ir {

// What each ptr addrspace(1) of a function may be, on one path or another. A constant is none.
class Origins {
 public:
  enum Origin : std::uint8_t { kValue = 1, kRef = 2, kInterior = 4 };

  explicit Origins(const llvm::Function& function);
  bool may_be(const llvm::Value& pointer, Origin origin) const {
    return (origins_.lookup(&pointer) & origin) != 0;
  }

 private:
  void spread(const llvm::Value& source, Origin origin);

  llvm::DenseMap<const llvm::Value*, std::uint8_t> origins_;
};

using Instructions = llvm::SetVector<const llvm::Instruction*>;

// The integers and native pointers that depend on where an object lies, starting from those casts
// of references that `is_address` accepts.
Instructions bare_addresses(const llvm::Function& function,
                            llvm::function_ref<bool(const llvm::Instruction&)> is_address);
// The variables that such integers and pointers may be kept in, and that mem2reg could promote.
std::vector<llvm::AllocaInst*> address_variables(llvm::Function& function);

// An instruction that `matches`, and that lies between the definition of `value` and a use of it.
// Null if there is none.
const llvm::Instruction* find_while_live(
    const llvm::Value& value, llvm::function_ref<bool(const llvm::Instruction&)> matches);
// The same for one use.
const llvm::Instruction* find_before_use(
    const llvm::Use& use, llvm::function_ref<bool(const llvm::Instruction&)> matches);

}  // namespace weir::ir
