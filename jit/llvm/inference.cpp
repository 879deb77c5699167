#include "jit/llvm/inference.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include <algorithm>

#include "jit/llvm/constants.h"
#include "jit/llvm/references.h"

namespace weir::ir {
namespace {

// ---- Values

Facts facts_of(const llvm::Value& value, const RefCodec& codec) {
  if (const std::optional<std::uint64_t> bits = constant_bits(value)) {
    if (*bits == 0) return kNull;
    return codec.is_ref(Value(*bits)) ? Facts() : kNotRef;
  }
  // The checks have let through only those of a number.
  if (llvm::isa<llvm::IntToPtrInst>(value)) return kNotRef;

  const auto* const source = llvm::dyn_cast<llvm::Instruction>(&value);
  const std::optional<Operation> operation = source ? operation_of(*source) : std::nullopt;
  if (!operation) return {};
  if (operation->is("number")) return kNotRef;
  const bool is_object = (operation->is(Recipe::kBox) && codec.has_tags()) ||
                         (operation->allocates() && !operation->may_give_null());
  return is_object ? kNonNull : Facts();
}

// ---- New objects

// Follows one new object through the blocks that only its allocation leads to. It is fresh until a
// safepoint, or until a pointer to it goes where this cannot follow. It is also unwritten for as
// long as control runs straight on, and nothing can read it.
class NewObject {
 public:
  NewObject(llvm::CallBase& allocation, const Operation& operation, const VmSpec& vm,
            Inferences& inferences)
      : allocation_(allocation), inferences_(inferences), offsets_{{&allocation, 0}} {
    if (!operation.is(Recipe::kAllocate)) return;
    const LayoutHelper layout = type_of(*allocation.getArgOperand(0))->layout;
    first_field_ = std::max<std::int64_t>(sizeof(Value), vm.type_offset + vm.type_bytes);
    size_bytes_ = layout.is_instance() ? layout.instance_bytes() : 0;
    refs_ = vm.refs;
  }

  void follow() {
    if (auto* const invoke = llvm::dyn_cast<llvm::InvokeInst>(&allocation_)) {
      enter(invoke->getNormalDest(), true);
    } else {
      paths_.push_back({allocation_.getNextNode(), true});
    }
    while (!paths_.empty()) {
      Path path = paths_.pop_back_val();
      while (step(path)) path.next = path.next->getNextNode();
    }
    if (last_write_ != nullptr) inferences_.last_writes.push_back(last_write_);
  }

 private:
  struct Path {
    llvm::Instruction* next;
    bool is_unwritten;
  };

  void enter(llvm::BasicBlock* block, bool is_unwritten) {
    if (block->getSinglePredecessor() != nullptr) paths_.push_back({&block->front(), is_unwritten});
  }

  bool points_here(const llvm::Value* pointer) const { return offsets_.contains(pointer); }

  // Whether the object is still fresh after the path's next instruction.
  bool step(Path& path) {
    llvm::Instruction& instruction = *path.next;
    if (const auto* const branch = llvm::dyn_cast<llvm::BranchInst>(&instruction))
      take(*branch, path.is_unwritten);
    if (instruction.isTerminator() || is_safepoint(instruction)) return false;

    const std::optional<Operation> operation = operation_of(instruction);
    const auto uses = llvm::count_if(instruction.operand_values(),
                                     [&](const llvm::Value* value) { return points_here(value); });
    if (uses == 0) {
      // A call that left by an exception would leave garbage in the heap.
      if (!operation && !llvm::isGuaranteedToTransferExecutionToSuccessor(&instruction))
        path.is_unwritten = false;
      return true;
    }
    if (operation) return step_call(llvm::cast<llvm::CallBase>(instruction), *operation, path);
    if (const auto* const offset = llvm::dyn_cast<llvm::GetElementPtrInst>(&instruction))
      return derive(*offset);
    if (const auto* const store = llvm::dyn_cast<llvm::StoreInst>(&instruction)) {
      const llvm::Value* const data = store->getValueOperand();
      const auto* const constant = llvm::dyn_cast<llvm::Constant>(data);
      const bool is_whole = !data->getType()->isAggregateType() &&
                            !data->getType()->isScalableTy() &&
                            (!constant || llvm::isGuaranteedNotToBeUndefOrPoison(constant));
      if (is_whole) note_write(path, store->getPointerOperand(), size_of(data->getType()));
      return true;
    }
    if (llvm::isa<llvm::LoadInst>(instruction)) path.is_unwritten = false;
    return llvm::isa<llvm::LoadInst, llvm::ICmpInst>(instruction);
  }

  // After a test for null, only one side has an object.
  void take(const llvm::BranchInst& branch, bool is_unwritten) {
    if (branch.isUnconditional()) return enter(branch.getSuccessor(0), is_unwritten);
    const auto* const test = llvm::dyn_cast<llvm::ICmpInst>(branch.getCondition());
    if (test != nullptr && test->isEquality() && test->getOperand(0) == &allocation_ &&
        llvm::isa<llvm::ConstantPointerNull>(test->getOperand(1))) {
      const bool is_first = test->getPredicate() == llvm::CmpInst::ICMP_NE;
      return enter(branch.getSuccessor(is_first ? 0 : 1), is_unwritten);
    }
    for (unsigned i = 0; i < branch.getNumSuccessors(); i++) enter(branch.getSuccessor(i), false);
  }

  bool derive(const llvm::GetElementPtrInst& derived) {
    if (derived.getType()->isVectorTy()) return false;
    const std::optional<std::int64_t> base = offsets_.lookup(derived.getPointerOperand());
    llvm::APInt distance(64, 0);
    const bool is_known =
        base && derived.accumulateConstantOffset(layout(), distance) && distance.isSignedIntN(32);
    offsets_[&derived] = is_known ? std::optional(*base + distance.getSExtValue()) : std::nullopt;
    return true;
  }

  bool step_call(const llvm::CallBase& call, const Operation& operation, Path& path) {
    if (operation.is(Recipe::kBox) || operation.is(Recipe::kUnbox)) {
      const bool is_object = operation.is(Recipe::kUnbox);
      offsets_[&call] = is_object ? std::optional<std::int64_t>(0) : std::nullopt;
      return true;
    }
    const llvm::Value* const target = call.getArgOperand(0);
    if (operation.is("store") && points_here(target)) {
      note_write(path, target, refs_.of(operation.kind).slot_bytes());
    } else {
      path.is_unwritten = false;
    }
    if (operation.is("store_root")) return false;
    if (!operation.writes_heap()) return true;

    // A slot of a trace callback may lie in memory that another thread can see.
    if (points_here(target) && !operation.is(Recipe::kStoreOwned)) {
      Facts& facts = inferences_.circumstances[&call].facts;
      facts = facts | kFresh;
    }
    return !points_here(operation.written_value(call));
  }

  void note_write(const Path& path, const llvm::Value* place, std::uint32_t bytes) {
    const std::optional<std::int64_t> offset = offsets_.lookup(place);
    if (!path.is_unwritten || !offset || *offset < first_field_ || *offset + bytes > size_bytes_)
      return;
    inferences_.circumstances[&allocation_].written_next.push_back(
        {.offset = static_cast<std::int32_t>(*offset), .size_bytes = bytes});
    last_write_ = path.next;
  }

  const llvm::DataLayout& layout() const { return allocation_.getModule()->getDataLayout(); }
  std::uint32_t size_of(llvm::Type* type) const {
    return static_cast<std::uint32_t>(layout().getTypeStoreSize(type).getFixedValue());
  }

  llvm::CallBase& allocation_;
  Inferences& inferences_;
  // The pointers into the object, each with its offset if that is constant.
  llvm::DenseMap<const llvm::Value*, std::optional<std::int64_t>> offsets_;
  llvm::SmallVector<Path> paths_;
  llvm::Instruction* last_write_ = nullptr;
  // Only an instance can be left unzeroed, between these offsets.
  std::int64_t first_field_ = 0;
  std::int64_t size_bytes_ = 0;
  RefCodec refs_;
};

}  // namespace

Inferences infer(llvm::Function& function, const VmSpec& vm) {
  Inferences inferences;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    const std::optional<Operation> operation = operation_of(instruction);
    if (!operation) continue;
    auto& call = llvm::cast<llvm::CallBase>(instruction);
    if (operation->allocates()) NewObject(call, *operation, vm, inferences).follow();
    if (const llvm::Value* const value = operation->written_value(call)) {
      Facts& facts = inferences.circumstances[&call].facts;
      facts = facts | facts_of(*value, vm.refs.of(operation->kind));
    }
  }
  return inferences;
}

}  // namespace weir::ir
