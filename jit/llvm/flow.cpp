#include "jit/llvm/flow.h"

#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "jit/llvm/references.h"

namespace weir::ir {
namespace {

constexpr unsigned kAlignmentBits = 3;  // no move changes these

// Whether its result is one of its operands, or lanes of them.
bool only_chooses(const llvm::Value& value) {
  if (const auto* const offset = llvm::dyn_cast<llvm::GetElementPtrInst>(&value))
    return offset->hasAllZeroIndices();
  return llvm::isa<llvm::PHINode, llvm::SelectInst, llvm::FreezeInst, llvm::BitCastInst,
                   llvm::InsertElementInst, llvm::ExtractElementInst, llvm::ShuffleVectorInst>(
      value);
}

Origins::Origin origin_of(const llvm::Instruction& source) {
  if (llvm::isa<llvm::GetElementPtrInst>(source)) return Origins::kInterior;
  const auto* const call = llvm::dyn_cast<llvm::CallBase>(&source);
  return call != nullptr && gives_ref(*call) ? Origins::kRef : Origins::kValue;
}

// Whether its result depends on where an object lies, given that an operand does.
bool keeps_address(const llvm::Instruction& user) {
  namespace pm = llvm::PatternMatch;
  const llvm::Type* const type = user.getType();
  if (type->isVoidTy() || is_reference(type)) return false;
  if (type->isIntOrIntVectorTy() && type->getScalarSizeInBits() <= kAlignmentBits) return false;
  if (const llvm::APInt* mask = nullptr;
      pm::match(&user, pm::m_c_And(pm::m_Value(), pm::m_APInt(mask)))) {
    return mask->getActiveBits() > kAlignmentBits;
  }
  return only_chooses(user) ||
         llvm::isa<llvm::CastInst, llvm::BinaryOperator, llvm::GetElementPtrInst,
                   llvm::InsertValueInst, llvm::ExtractValueInst>(user) ||
         (llvm::isa<llvm::IntrinsicInst>(user) && !user.mayReadOrWriteMemory());
}

Instructions spread_addresses(Instructions found,
                              llvm::function_ref<bool(const llvm::Instruction&)> is_exempt) {
  for (std::size_t i = 0; i < found.size(); i++) {
    for (const llvm::User* const user : found[i]->users()) {
      const auto* const instruction = llvm::cast<llvm::Instruction>(user);
      if (keeps_address(*instruction) && !is_exempt(*instruction)) found.insert(instruction);
    }
  }
  return found;
}

const llvm::Instruction* find_before_uses(
    const llvm::Value& value, const auto& uses,
    llvm::function_ref<bool(const llvm::Instruction&)> matches) {
  // Each walks backward from an instruction after which the value is live, to its definition.
  llvm::SmallVector<const llvm::Instruction*> walks;
  llvm::SmallPtrSet<const llvm::Instruction*, 16> seen;
  const auto is_live_before = [&](const llvm::Instruction& instruction) {
    if (instruction.getPrevNode() != nullptr) return walks.push_back(instruction.getPrevNode());
    for (const llvm::BasicBlock* const block : llvm::predecessors(instruction.getParent()))
      walks.push_back(block->getTerminator());
  };
  for (const llvm::Use& use : uses) {
    if (const auto* const phi = llvm::dyn_cast<llvm::PHINode>(use.getUser())) {
      walks.push_back(phi->getIncomingBlock(use)->getTerminator());
    } else {
      is_live_before(*llvm::cast<llvm::Instruction>(use.getUser()));
    }
  }
  while (!walks.empty()) {
    const llvm::Instruction* const instruction = walks.pop_back_val();
    if (instruction == &value || !seen.insert(instruction).second) continue;
    if (matches(*instruction)) return instruction;
    is_live_before(*instruction);
  }
  return nullptr;
}

}  // namespace

Origins::Origins(const llvm::Function& function) {
  for (const llvm::Argument& parameter : function.args()) {
    if (is_reference(parameter.getType()))
      spread(parameter, is_declared_ref(parameter) ? kRef : kValue);
  }
  for (const llvm::Instruction& instruction : llvm::instructions(function)) {
    if (is_reference(instruction.getType()) && !only_chooses(instruction))
      spread(instruction, origin_of(instruction));
  }
}

void Origins::spread(const llvm::Value& source, Origin origin) {
  llvm::SmallVector<const llvm::Value*> waiting{&source};
  while (!waiting.empty()) {
    const llvm::Value* const pointer = waiting.pop_back_val();
    if (may_be(*pointer, origin)) continue;
    origins_[pointer] |= origin;
    for (const llvm::User* const user : pointer->users()) {
      if (only_chooses(*user)) waiting.push_back(user);
    }
  }
}

Instructions bare_addresses(const llvm::Function& function,
                            llvm::function_ref<bool(const llvm::Instruction&)> is_address) {
  Instructions casts;
  for (const llvm::Instruction& cast : llvm::instructions(function)) {
    if (is_cast_of_reference(cast) && keeps_address(cast) && is_address(cast)) casts.insert(&cast);
  }
  // The distance between two places in an object is the same wherever that lies.
  const Instructions all = spread_addresses(casts, [](const llvm::Instruction&) { return false; });
  return spread_addresses(casts, [&](const llvm::Instruction& user) {
    return user.getOpcode() == llvm::Instruction::Sub &&
           llvm::all_of(user.operand_values(), [&](const llvm::Value* operand) {
             return all.contains(llvm::dyn_cast<llvm::Instruction>(operand));
           });
  });
}

std::vector<llvm::AllocaInst*> address_variables(llvm::Function& function) {
  llvm::SetVector<llvm::Instruction*> holders;
  for (llvm::Instruction& cast : llvm::instructions(function)) {
    if (is_cast_of_reference(cast)) holders.insert(&cast);
  }
  std::vector<llvm::AllocaInst*> variables;
  for (std::size_t i = 0; i < holders.size(); i++) {
    auto* const variable = llvm::dyn_cast<llvm::AllocaInst>(holders[i]);
    if (variable != nullptr) {
      if (!variable->getParent()->isEntryBlock() || !llvm::isAllocaPromotable(variable)) continue;
      variables.push_back(variable);
    }
    for (llvm::User* const user : holders[i]->users()) {
      auto* const next = llvm::cast<llvm::Instruction>(user);
      if (variable != nullptr ? llvm::isa<llvm::LoadInst>(next) : keeps_address(*next)) {
        holders.insert(next);
      } else if (llvm::isa<llvm::StoreInst>(next) &&
                 llvm::isa<llvm::AllocaInst>(next->getOperand(1))) {
        holders.insert(llvm::cast<llvm::AllocaInst>(next->getOperand(1)));
      }
    }
  }
  return variables;
}

const llvm::Instruction* find_while_live(
    const llvm::Value& value, llvm::function_ref<bool(const llvm::Instruction&)> matches) {
  return find_before_uses(value, value.uses(), matches);
}

const llvm::Instruction* find_before_use(
    const llvm::Use& use, llvm::function_ref<bool(const llvm::Instruction&)> matches) {
  return find_before_uses(*use, llvm::ArrayRef<llvm::Use>(use), matches);
}

}  // namespace weir::ir
