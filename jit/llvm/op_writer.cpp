#include "jit/llvm/op_writer.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/MDBuilder.h>

#include <algorithm>

#include "jit/llvm/exit_call.h"
#include "jit/llvm/references.h"
#include "stubs/builder.h"

namespace weir::ir {
namespace {

using detail::Cond;
using detail::EntryId;
using detail::Op;
using detail::OpCode;
using llvm::AtomicOrdering;

constexpr std::uint32_t kInnerShareableStores = 10;  // dmb ishst
constexpr std::uint32_t kHotToCold = 2000;           // as for __builtin_expect

llvm::CmpInst::Predicate predicate_of(Cond cond) {
  // clang-format off
  switch (cond) {
    case Cond::kEqual: case Cond::kNoBits: return llvm::CmpInst::ICMP_EQ;
    case Cond::kNotEqual: case Cond::kAnyBits: return llvm::CmpInst::ICMP_NE;
    case Cond::kBelow: return llvm::CmpInst::ICMP_ULT;
    case Cond::kAboveOrEqual: return llvm::CmpInst::ICMP_UGE;
    case Cond::kAbove: return llvm::CmpInst::ICMP_UGT;
    case Cond::kBelowOrEqual: return llvm::CmpInst::ICMP_ULE;
    case Cond::kSignedLess: return llvm::CmpInst::ICMP_SLT;
    case Cond::kSignedGreaterOrEqual: return llvm::CmpInst::ICMP_SGE;
  }
  // clang-format on
  detail::fatal("a recipe has an unknown condition");
}

class OpWriter {
 public:
  OpWriter(Recorder& recorder, const RecipeSite& site, std::vector<llvm::AllocaInst*>& variables)
      : recorder_(recorder), site_(site), variables_(variables), b_(&site.before) {}

  llvm::Value* write(const RecordedOps& ops) {
    for (std::size_t i = 0; i < site_.inputs.size(); i++)
      set(Recorder::kInputs[i], site_.inputs[i]);
    if (std::ranges::any_of(ops.hot, [](const Op& op) { return op.label.is_valid(); })) {
      write_with_branches(ops);
    } else {
      for (const Op& op : ops.hot) write(op);
    }
    return site_.has_result ? get(Recorder::kResult) : nullptr;
  }

 private:
  // ---- Blocks

  void write_with_branches(const RecordedOps& ops) {
    llvm::BasicBlock* const head = site_.before.getParent();
    rest_ = head->splitBasicBlock(&site_.before);
    head->getTerminator()->eraseFromParent();
    for (const Op& op : ops.cold) {
      if (op.code == OpCode::kBind) cold_labels_.insert(op.label.id());
    }

    b_.SetInsertPoint(head);
    for (const Op& op : ops.hot) write(op);
    end_block_with_jump(rest_);
    is_cold_ = true;
    for (const Op& op : ops.cold) write(op);
    b_.SetInsertPoint(&site_.before);
  }

  // Code generation without optimisation keeps this order, so cold blocks go last.
  llvm::BasicBlock* new_block(bool is_cold) {
    return llvm::BasicBlock::Create(b_.getContext(), is_cold ? "weir.cold" : "weir",
                                    rest_->getParent(), is_cold ? nullptr : rest_);
  }
  llvm::BasicBlock* block_of(Label label) {
    llvm::BasicBlock*& block = blocks_[label.id()];
    if (block == nullptr) block = new_block(cold_labels_.contains(label.id()));
    return block;
  }
  bool has_ended() { return b_.GetInsertBlock()->getTerminator() != nullptr; }
  void end_block_with_jump(llvm::BasicBlock* target) {
    if (!has_ended()) b_.CreateBr(target);
  }

  void branch(const Op& op, llvm::Value* left) {
    llvm::Type* const type = b_.getIntNTy(8 * op.bytes);
    left = b_.CreateTrunc(left, type);
    llvm::Value* right = b_.CreateTrunc(get(op.b), type);
    if (op.cond == Cond::kNoBits || op.cond == Cond::kAnyBits) {
      left = b_.CreateAnd(left, std::exchange(right, llvm::Constant::getNullValue(type)));
    }
    llvm::BasicBlock* const next = new_block(is_cold_);
    const bool is_rare = !is_cold_ && cold_labels_.contains(op.label.id());
    b_.CreateCondBr(
        b_.CreateICmp(predicate_of(op.cond), left, right), block_of(op.label), next,
        is_rare ? llvm::MDBuilder(b_.getContext()).createBranchWeights(1, kHotToCold) : nullptr);
    b_.SetInsertPoint(next);
  }

  // ---- Registers and memory

  llvm::AllocaInst* variable(Reg reg) {
    llvm::AllocaInst*& variable = registers_[reg.id()];
    if (variable != nullptr) return variable;
    if (variables_.size() < registers_.size())
      variables_.push_back(new_variable(*site_.before.getFunction(), b_.getInt64Ty()));
    return variable = variables_[registers_.size() - 1];
  }
  llvm::Value* get(const detail::Operand& operand) {
    if (!operand.is_reg()) return b_.getInt64(operand.imm);
    return b_.CreateLoad(b_.getInt64Ty(), variable(operand.reg));
  }
  void set(Reg reg, llvm::Value* value) {
    b_.CreateStore(b_.CreateZExt(value, b_.getInt64Ty()), variable(reg));
  }

  // All in integers: a biased card base points into no object that a GEP could start from.
  llvm::Value* address(const Mem& mem) {
    llvm::Value* sum = get(mem.base);
    if (mem.index.is_valid()) sum = b_.CreateAdd(sum, b_.CreateShl(get(mem.index), mem.shift));
    return mem.displacement == 0 ? sum : b_.CreateAdd(sum, get(mem.displacement));
  }
  llvm::Value* pointer(const Mem& mem) {
    if (mem.base != Recorder::kThread) return b_.CreateIntToPtr(address(mem), b_.getPtrTy());
    return b_.CreatePtrAdd(site_.thread, get(mem.displacement));
  }
  llvm::Value* narrow(const detail::Operand& operand, const Op& op) {
    return b_.CreateTrunc(get(operand), b_.getIntNTy(8 * op.bytes));
  }

  llvm::Value* load(const Op& op, AtomicOrdering order = AtomicOrdering::NotAtomic) {
    llvm::LoadInst* const load =
        b_.CreateAlignedLoad(b_.getIntNTy(8 * op.bytes), pointer(op.mem), llvm::Align(op.bytes),
                             site_.access == Access::kShared);
    load->setOrdering(order);
    return load;
  }
  void store(const Op& op, AtomicOrdering order = AtomicOrdering::NotAtomic) {
    llvm::Value* const bits = narrow(op.b, op);
    b_.CreateAlignedStore(bits, pointer(op.mem), llvm::Align(op.bytes),
                          site_.access == Access::kShared)
        ->setOrdering(order);
  }

  void exchange(const Op& op) {
    llvm::Value* const bits = narrow(op.b, op);
    llvm::AtomicRMWInst* const old =
        b_.CreateAtomicRMW(llvm::AtomicRMWInst::Xchg, pointer(op.mem), bits, llvm::Align(op.bytes),
                           AtomicOrdering::SequentiallyConsistent);
    old->setVolatile(true);
    set(op.dst, old);
  }
  void compare_and_swap(const Op& op) {
    llvm::Value* const expected = narrow(op.a, op);
    llvm::Value* const desired = narrow(op.b, op);
    llvm::AtomicCmpXchgInst* const outcome = b_.CreateAtomicCmpXchg(
        pointer(op.mem), expected, desired, llvm::Align(op.bytes),
        AtomicOrdering::SequentiallyConsistent, AtomicOrdering::SequentiallyConsistent);
    outcome->setVolatile(true);
    set(op.dst, b_.CreateExtractValue(outcome, 0));
  }

  // LLVM has no such fence, and its `fence release` also waits for loads. So one fence holds back
  // the compiler, and another the processor if it needs that.
  void store_store_fence() {
    b_.CreateFence(AtomicOrdering::Release, llvm::SyncScope::SingleThread);
    if (recorder_.isa() != Isa::kA64) return;
    b_.CreateIntrinsic(b_.getVoidTy(), llvm::Intrinsic::aarch64_dmb,
                       {b_.getInt32(kInnerShareableStores)});
  }

  // ---- Calls

  void call_entry(const Op& op) {
    const auto id = static_cast<EntryId>(op.index);
    if (id == EntryId::kFail && site_.thread == nullptr) return;  // a trap follows
    const Entry& entry = recorder_.builder().entry(id);
    llvm::SmallVector<llvm::Value*> arguments;
    if (detail::argument_count(id) >= 1) arguments.push_back(get(op.b));
    if (detail::argument_count(id) >= 2) arguments.push_back(get(op.a));
    arguments.insert(entry.thread_first ? arguments.begin() : arguments.end(), site_.thread);

    llvm::SmallVector<llvm::Type*> parameters;
    for (const llvm::Value* argument : arguments) parameters.push_back(argument->getType());
    const llvm::FunctionCallee callee(
        llvm::FunctionType::get(op.dst.is_valid() ? b_.getInt64Ty() : b_.getVoidTy(), parameters,
                                false),
        b_.CreateIntToPtr(get(entry.address), b_.getPtrTy()));

    const bool may_collect = op.mark != Op::kNoMark;
    llvm::Value* const result =
        may_collect ? collecting_call(callee, arguments) : leaf_call(callee, arguments);
    if (op.dst.is_valid()) set(op.dst, result);
  }

  llvm::Value* leaf_call(llvm::FunctionCallee callee, llvm::ArrayRef<llvm::Value*> arguments) {
    llvm::CallInst* const call = b_.CreateCall(callee, arguments);
    call->setDoesNotThrow();
    mark_as_leaf(*call);
    return call;
  }

  llvm::Value* collecting_call(llvm::FunctionCallee callee,
                               llvm::ArrayRef<llvm::Value*> arguments) {
    llvm::SmallVector<llvm::OperandBundleDef> bundles;
    site_.original->getOperandBundlesAsDefs(bundles);
    llvm::CallBase* call = nullptr;
    if (auto* const invoke = llvm::dyn_cast<llvm::InvokeInst>(site_.original)) {
      llvm::BasicBlock* const pad = invoke->getUnwindDest();
      for (llvm::PHINode& phi : pad->phis())
        phi.addIncoming(phi.getIncomingValueForBlock(invoke->getParent()), b_.GetInsertBlock());
      llvm::BasicBlock* const next = new_block(is_cold_);
      call = b_.CreateInvoke(callee, next, pad, arguments, bundles);
      b_.SetInsertPoint(next);
    } else {
      call = b_.CreateCall(callee, arguments, bundles);
    }
    const llvm::Attribute id = site_.original->getAttributes().getFnAttr("statepoint-id");
    if (id.isValid()) call->addFnAttr(id);
    return detail::route_through_exit(*call, site_.thread);
  }

  // ---- Ops

  void compute(const Op& op, llvm::Instruction::BinaryOps code) {
    llvm::Value* const left = get(op.a);
    llvm::Value* const right = get(op.b);
    set(op.dst, b_.CreateBinOp(code, left,
                               llvm::Instruction::isShift(code) ? b_.CreateAnd(right, 63) : right));
  }

  void write(const Op& op) {
    if (op.code == OpCode::kBind) {
      end_block_with_jump(block_of(op.label));
      return b_.SetInsertPoint(block_of(op.label));
    }
    // Nothing reaches an op between a jump and the next label.
    if (rest_ != nullptr && has_ended()) return;

    using llvm::Instruction;
    // clang-format off
    switch (op.code) {
      case OpCode::kMove: return set(op.dst, get(op.b));
      case OpCode::kAddress: return set(op.dst, address(op.mem));
      case OpCode::kLoad: return set(op.dst, load(op));
      case OpCode::kLoadAcquire: return set(op.dst, load(op, AtomicOrdering::Acquire));
      case OpCode::kStore: return store(op);
      case OpCode::kStoreRelease: return store(op, AtomicOrdering::Release);
      case OpCode::kAdd: return compute(op, Instruction::Add);
      case OpCode::kSub: return compute(op, Instruction::Sub);
      case OpCode::kMul: return compute(op, Instruction::Mul);
      case OpCode::kAnd: return compute(op, Instruction::And);
      case OpCode::kOr: return compute(op, Instruction::Or);
      case OpCode::kXor: return compute(op, Instruction::Xor);
      case OpCode::kShiftLeft: return compute(op, Instruction::Shl);
      case OpCode::kShiftRight: return compute(op, Instruction::LShr);
      case OpCode::kAddMem: {
        llvm::Value* const addend = load(op);
        return set(op.dst, b_.CreateAdd(get(op.dst), addend));
      }
      case OpCode::kExchange: return exchange(op);
      case OpCode::kCompareAndSwap: return compare_and_swap(op);
      case OpCode::kStoreStoreFence: return store_store_fence();
      case OpCode::kStoreLoadFence: b_.CreateFence(AtomicOrdering::SequentiallyConsistent); return;
      case OpCode::kJump: return end_block_with_jump(block_of(op.label));
      case OpCode::kBranch: return branch(op, get(op.a));
      case OpCode::kBranchMem: return branch(op, load(op));
      case OpCode::kTrap:
        b_.CreateIntrinsic(b_.getVoidTy(), llvm::Intrinsic::trap, {});
        if (rest_ != nullptr) b_.CreateUnreachable();
        return;
      case OpCode::kSlowCall: return call_entry(op);
      default: detail::fatal("a recipe for LLVM has an op of frames or calls, which are LLVM's own");
    }
    // clang-format on
  }

  Recorder& recorder_;
  const RecipeSite& site_;
  std::vector<llvm::AllocaInst*>& variables_;
  llvm::IRBuilder<> b_;
  llvm::DenseMap<std::uint32_t, llvm::AllocaInst*> registers_;
  llvm::DenseMap<std::uint64_t, llvm::BasicBlock*> blocks_;  // by label
  llvm::DenseSet<std::uint64_t> cold_labels_;
  llvm::BasicBlock* rest_ = nullptr;  // what follows the recipe, if that has branches
  bool is_cold_ = false;
};

}  // namespace

llvm::Value* write_ops(Recorder& recorder, const RecordedOps& ops, const RecipeSite& site,
                       std::vector<llvm::AllocaInst*>& variables) {
  return OpWriter(recorder, site, variables).write(ops);
}

}  // namespace weir::ir
