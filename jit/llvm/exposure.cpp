#include "jit/llvm/exposure.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Scalar/ScalarizeMaskedMemIntrin.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "jit/llvm/analyses.h"
#include "jit/llvm/flow.h"
#include "jit/llvm/references.h"

namespace weir::ir {
namespace {

bool is_reference_variable(const llvm::Instruction& instruction) {
  const auto* const variable = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
  return variable != nullptr && holds_reference(variable->getAllocatedType()) &&
         llvm::isAllocaPromotable(variable);
}

bool is_masked_reference_access(const llvm::Instruction& instruction) {
  const auto* const call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
  if (call == nullptr || !call->getCalledFunction()->getName().starts_with("llvm.masked."))
    return false;
  const llvm::Value* const data = call->getType()->isVoidTy() ? call->getArgOperand(0) : call;
  return is_reference(data->getType());
}

std::vector<llvm::AllocaInst*> reference_variables(llvm::Function& function) {
  std::vector<llvm::AllocaInst*> variables;
  for (llvm::Instruction& instruction : function.getEntryBlock()) {
    if (is_reference_variable(instruction))
      variables.push_back(llvm::cast<llvm::AllocaInst>(&instruction));
  }
  return variables;
}

void promote(llvm::Function& function, llvm::ArrayRef<llvm::AllocaInst*> variables) {
  if (variables.empty()) return;
  llvm::DominatorTree dominators(function);
  llvm::PromoteMemToReg(variables, dominators);
}

// ---- Structs
//
// An optimiser makes these live across safepoints by itself, as when it sinks the extractvalue of a
// cmpxchg. So each is taken apart where it is made, and put together again where it is used.

std::vector<llvm::Value*> structs_across_safepoints(llvm::Function& function) {
  std::vector<llvm::Value*> structs;
  const auto consider = [&](llvm::Value& value) {
    if (value.getType()->isAggregateType() && holds_reference(value.getType()) &&
        !llvm::isa<llvm::CallBrInst>(value) && find_while_live(value, is_safepoint) != nullptr) {
      structs.push_back(&value);
    }
  };
  llvm::for_each(function.args(), consider);
  llvm::for_each(llvm::instructions(function), consider);
  return structs;
}

using Members = llvm::SmallVector<llvm::ExtractValueInst*>;

void extract_members(llvm::IRBuilder<>& b, llvm::Value& whole, llvm::SmallVector<unsigned>& path,
                     Members& members) {
  llvm::Type* const type = llvm::ExtractValueInst::getIndexedType(whole.getType(), path);
  if (!type->isAggregateType() || !holds_reference(type))
    return members.push_back(b.Insert(llvm::ExtractValueInst::Create(&whole, path)));
  for (path.push_back(0); path.back() < member_count(*type); path.back()++)
    extract_members(b, whole, path, members);
  path.pop_back();
}

// A phi takes its value before the edge, and so before an invoke that ends that block.
llvm::Instruction* place_of_use(const llvm::Use& use) {
  auto* const phi = llvm::dyn_cast<llvm::PHINode>(use.getUser());
  if (phi == nullptr) return llvm::cast<llvm::Instruction>(use.getUser());
  llvm::Instruction* const end = phi->getIncomingBlock(use)->getTerminator();
  const bool is_return = llvm::isa<llvm::InvokeInst>(end) && !phi->getParent()->isLandingPad();
  return is_return ? place_after(*end) : end;
}

void take_apart(llvm::Value& whole) {
  const llvm::SmallVector<llvm::Use*> uses(llvm::make_pointer_range(whole.uses()));
  llvm::IRBuilder<> b(place_after(whole));
  llvm::SmallVector<unsigned> path;
  Members members;
  extract_members(b, whole, path, members);

  for (llvm::Use* const use : uses) {
    if (use->get() != &whole) continue;  // a phi's second edge from one block
    b.SetInsertPoint(place_of_use(*use));
    llvm::Value* copy = llvm::PoisonValue::get(whole.getType());
    for (llvm::ExtractValueInst* const member : members)
      copy = b.CreateInsertValue(copy, member, member->getIndices(), whole.getName());
    auto* const phi = llvm::dyn_cast<llvm::PHINode>(use->getUser());
    phi != nullptr ? phi->setIncomingValueForBlock(b.GetInsertBlock(), copy) : use->set(copy);
  }
}

}  // namespace

bool hides_references(llvm::Function& function) {
  return !reference_variables(function).empty() || !address_variables(function).empty() ||
         llvm::any_of(llvm::instructions(function), is_masked_reference_access) ||
         !structs_across_safepoints(function).empty();
}

void expose_references(llvm::Function& function) {
  llvm::EliminateUnreachableBlocks(function);
  if (llvm::any_of(llvm::instructions(function), is_masked_reference_access)) {
    Analyses analyses(*function.getParent());
    llvm::ScalarizeMaskedMemIntrinPass().run(function, analyses.of_functions);
  }
  promote(function, reference_variables(function));
  promote(function, address_variables(function));
  for (llvm::Value* const whole : structs_across_safepoints(function)) take_apart(*whole);
}

}  // namespace weir::ir
