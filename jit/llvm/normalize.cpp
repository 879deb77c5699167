#include "jit/llvm/normalize.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include <algorithm>

#include "jit/llvm/flow.h"
#include "jit/llvm/references.h"
#include "weir/llvm.h"

namespace weir::ir {
namespace {

// ---- Writes

llvm::Value* call_weir(llvm::IRBuilder<>& b, std::string_view name,
                       llvm::ArrayRef<llvm::Value*> arguments) {
  return b.CreateCall(&declare(*b.GetInsertBlock()->getModule(), name), arguments);
}

// Each lane and each member has its own barriers.
void store_parts(llvm::IRBuilder<>& b, const llvm::StoreInst& whole, llvm::Value* value,
                 llvm::Value* place) {
  llvm::Type* const type = value->getType();
  if (!holds_reference(type)) {
    b.CreateAlignedStore(value, place, llvm::Align(1), whole.isVolatile());
  } else if (const auto* const vector = llvm::dyn_cast<llvm::FixedVectorType>(type)) {
    for (unsigned i = 0; i < vector->getNumElements(); i++) {
      llvm::Value* const lane = b.CreateExtractElement(value, i);
      store_parts(b, whole, lane, b.CreateConstGEP1_32(lane->getType(), place, i));
    }
  } else if (type->isAggregateType()) {
    for (unsigned i = 0; i < member_count(*type); i++) {
      llvm::Value* const member = b.CreateExtractValue(value, i);
      store_parts(b, whole, member, b.CreateConstGEP2_32(type, place, 0, i));
    }
  } else {
    b.CreateAlignedStore(value, place, std::min(whole.getAlign(), llvm::Align(sizeof(Value))),
                         whole.isVolatile());
  }
}

void split_stores(llvm::Function& function, bool (*matches)(const llvm::StoreInst&)) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    auto* const store = llvm::dyn_cast<llvm::StoreInst>(&instruction);
    if (store == nullptr || !holds_reference(store->getValueOperand()->getType()) ||
        !matches(*store)) {
      continue;
    }
    llvm::IRBuilder<> b(store);
    store_parts(b, *store, store->getValueOperand(), store->getPointerOperand());
    store->eraseFromParent();
  }
}

std::string_view store_with(llvm::AtomicOrdering order) {
  if (order == llvm::AtomicOrdering::SequentiallyConsistent) return "weir.exchange";
  return order == llvm::AtomicOrdering::Release ? "weir.store_release" : "weir.store";
}

llvm::Value* swap_if_equal(llvm::IRBuilder<>& b, llvm::AtomicCmpXchgInst& swap) {
  llvm::Value* const expected = swap.getCompareOperand();
  llvm::Value* const old = call_weir(b, "weir.compare_and_swap",
                                     {swap.getPointerOperand(), expected, swap.getNewValOperand()});
  llvm::Value* const pair = b.CreateInsertValue(llvm::PoisonValue::get(swap.getType()), old, 0);
  return b.CreateInsertValue(pair, b.CreateICmpEQ(old, expected), 1);
}

void replace_plain_write(llvm::Instruction& write) {
  llvm::IRBuilder<> b(&write);
  if (auto* const store = llvm::dyn_cast<llvm::StoreInst>(&write)) {
    call_weir(b, store_with(store->getOrdering()),
              {store->getPointerOperand(), store->getValueOperand()});
  } else if (auto* const swap = llvm::dyn_cast<llvm::AtomicCmpXchgInst>(&write)) {
    write.replaceAllUsesWith(swap_if_equal(b, *swap));
  } else {
    auto& exchange = llvm::cast<llvm::AtomicRMWInst>(write);
    write.replaceAllUsesWith(
        call_weir(b, "weir.exchange", {exchange.getPointerOperand(), exchange.getValOperand()}));
  }
  write.eraseFromParent();
}

// ---- Undefined references

llvm::Constant* with_null_for_undefined(llvm::Constant* constant) {
  llvm::Type* const type = constant->getType();
  if (!holds_reference(type)) return constant;
  if (llvm::isa<llvm::UndefValue>(constant)) return llvm::Constant::getNullValue(type);
  if (!llvm::isa<llvm::ConstantAggregate>(constant)) return constant;

  llvm::SmallVector<llvm::Constant*> parts;
  for (llvm::Value* const part : constant->operand_values())
    parts.push_back(with_null_for_undefined(llvm::cast<llvm::Constant>(part)));
  if (auto* const record = llvm::dyn_cast<llvm::StructType>(type))
    return llvm::ConstantStruct::get(record, parts);
  if (auto* const array = llvm::dyn_cast<llvm::ArrayType>(type))
    return llvm::ConstantArray::get(array, parts);
  return llvm::ConstantVector::get(parts);
}

// The collector reads every live reference, even one that the program never will.
void define_references(llvm::Instruction& instruction) {
  for (llvm::Use& operand : instruction.operands()) {
    if (auto* const constant = llvm::dyn_cast<llvm::Constant>(operand.get()))
      operand.set(with_null_for_undefined(constant));
  }
  auto* const shuffle = llvm::dyn_cast<llvm::ShuffleVectorInst>(&instruction);
  if (shuffle == nullptr || !is_reference(shuffle->getType())) return;
  llvm::SmallVector<int> lanes(shuffle->getShuffleMask());
  std::ranges::replace(lanes, llvm::PoisonMaskElem, 0);
  shuffle->setShuffleMask(lanes);
}

// ---- Comparisons

// Whether moving it down to its branch may take references past a safepoint.
bool may_carry_references(const llvm::Value& condition) {
  if (const auto* const phi = llvm::dyn_cast<llvm::PHINode>(&condition))
    return phi->getNumIncomingValues() == 1;  // which LLVM folds first
  const auto* const test = llvm::dyn_cast<llvm::ICmpInst>(&condition);
  return test != nullptr && is_reference(test->getOperand(0)->getType()) &&
         find_while_live(*test, is_safepoint) != nullptr;
}

// When it places statepoints, LLVM moves a comparison down to its branch. The references that it
// compares could then be live in a typed landing pad or across setjmp, unknown to the checks.
void pin_comparisons(llvm::Function& function) {
  if (!function.hasPersonalityFn() && !function.callsFunctionThatReturnsTwice()) return;
  for (llvm::BasicBlock& block : function) {
    auto* const branch = llvm::dyn_cast<llvm::BranchInst>(block.getTerminator());
    if (branch == nullptr || !branch->isConditional()) continue;
    llvm::Value* const condition = branch->getCondition();
    if (may_carry_references(*condition))
      branch->setCondition(llvm::IRBuilder<>(branch).CreateFreeze(condition));
  }
}

}  // namespace

void split_struct_stores(llvm::Function& function) {
  split_stores(function, [](const llvm::StoreInst& store) {
    // A local variable can leave its alloca only if it is stored whole.
    const auto* const variable = llvm::dyn_cast<llvm::AllocaInst>(store.getPointerOperand());
    return store.getValueOperand()->getType()->isAggregateType() &&
           (variable == nullptr || !llvm::isAllocaPromotable(variable));
  });
}

void normalize(llvm::Function& function) {
  split_stores(function, [](const llvm::StoreInst& store) {
    return !store.getValueOperand()->getType()->isPointerTy();
  });
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    const llvm::Value* const written = plainly_written_value(instruction);
    if (written != nullptr && holds_reference(written->getType())) replace_plain_write(instruction);
  }
  for (llvm::Instruction& instruction : llvm::instructions(function))
    define_references(instruction);
  pin_comparisons(function);
}

}  // namespace weir::ir
