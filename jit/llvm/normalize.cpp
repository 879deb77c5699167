#include "jit/llvm/normalize.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>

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
  } else if (whole.getOrdering() == llvm::AtomicOrdering::SequentiallyConsistent) {
    call_weir(b, "weir.exchange", {place, value});
  } else {
    const bool releases = whole.getOrdering() == llvm::AtomicOrdering::Release;
    call_weir(b, releases ? "weir.store_release" : "weir.store", {place, value});
  }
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
    store_parts(b, *store, store->getValueOperand(), store->getPointerOperand());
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

// The collector reads every live reference, even one that the program never will.
void define_references(llvm::Instruction& instruction) {
  for (llvm::Use& operand : instruction.operands()) {
    auto* const constant = llvm::dyn_cast<llvm::Constant>(operand.get());
    if (constant == nullptr || !holds_reference(constant->getType())) continue;
    if (llvm::isa<llvm::UndefValue>(constant)) {
      operand.set(llvm::Constant::getNullValue(constant->getType()));
    } else if (constant->getType()->isVectorTy()) {
      llvm::Constant* const null =
          llvm::Constant::getNullValue(constant->getType()->getScalarType());
      operand.set(llvm::Constant::replaceUndefsWith(constant, null));
    }
  }
  auto* const shuffle = llvm::dyn_cast<llvm::ShuffleVectorInst>(&instruction);
  if (shuffle == nullptr || !is_reference(shuffle->getType())) return;
  llvm::SmallVector<int> lanes(shuffle->getShuffleMask());
  std::ranges::replace(lanes, llvm::PoisonMaskElem, 0);
  shuffle->setShuffleMask(lanes);
}

}  // namespace

void normalize(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    const llvm::Value* const written = plainly_written_value(instruction);
    if (written != nullptr && holds_reference(written->getType())) replace_plain_write(instruction);
  }
  for (llvm::Instruction& instruction : llvm::instructions(function))
    define_references(instruction);
}

}  // namespace weir::ir
