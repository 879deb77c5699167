#include "jit/llvm/frame_marks.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Statepoint.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include <optional>
#include <vector>

#include "jit/llvm/object_format.h"
#include "jit/llvm/references.h"

namespace weir::detail {
namespace {

static_assert(kNoSiteWord == llvm::StatepointDirectives::DefaultStatepointID);

constexpr const char* kMovableThread = "weir-movable-thread";

// LLVM copies the thread, and addresses within it, to places that no stack map shows. So a movable
// thread is kept in one word of the frame, and each use computes what it needs from there.
class ThreadHome {
 public:
  // Changes nothing, and refuses a thread that cannot be followed.
  explicit ThreadHome(llvm::Argument& thread) : thread_(thread) { find_final_uses(); }

  llvm::AllocaInst* make() {
    llvm::BasicBlock& entry = thread_.getParent()->getEntryBlock();
    llvm::IRBuilder<> b(&entry, entry.begin());
    home_ = b.CreateAlloca(thread_.getType(), nullptr, "thread.home");
    b.CreateStore(&thread_, home_, /*isVolatile=*/true);
    for (llvm::Use* use : final_uses_) {
      b.SetInsertPoint(llvm::cast<llvm::Instruction>(use->getUser()));
      use->set(recompute(b, use->get()));
    }
    return home_;
  }

 private:
  void find_final_uses() {
    computed_.insert(&thread_);
    for (std::size_t i = 0; i < computed_.size(); ++i) {
      for (llvm::Use& use : computed_[i]->uses()) {
        auto* const user = llvm::cast<llvm::Instruction>(use.getUser());
        if (is_arithmetic(*user)) {
          computed_.insert(user);
        } else if (llvm::isa<llvm::PHINode>(user)) {
          ir::refuse_at(*user, "a phi would keep a movable thread where it is not updated");
        } else if (sets_local_variable(*user)) {
          ir::refuse_at(*user, "a variable would keep a movable thread stale: run mem2reg first");
        } else {
          final_uses_.push_back(&use);
        }
      }
    }
  }

  static bool sets_local_variable(const llvm::Instruction& instruction) {
    const auto* const store = llvm::dyn_cast<llvm::StoreInst>(&instruction);
    const auto* const variable =
        store != nullptr ? llvm::dyn_cast<llvm::AllocaInst>(store->getPointerOperand()) : nullptr;
    return variable != nullptr && llvm::isAllocaPromotable(variable);
  }

  static bool is_arithmetic(const llvm::Instruction& instruction) {
    if (const auto* phi = llvm::dyn_cast<llvm::PHINode>(&instruction))
      return phi->hasConstantValue() != nullptr;
    return llvm::isa<llvm::GetElementPtrInst, llvm::CastInst, llvm::BinaryOperator,
                     llvm::SelectInst, llvm::FreezeInst>(instruction);
  }

  llvm::Value* recompute(llvm::IRBuilder<>& b, llvm::Value* value) const {
    if (value == &thread_) return b.CreateLoad(value->getType(), home_, /*isVolatile=*/true);
    if (!computed_.contains(value)) return value;
    if (const auto* phi = llvm::dyn_cast<llvm::PHINode>(value))
      return recompute(b, phi->hasConstantValue());
    llvm::Instruction* const copy = llvm::cast<llvm::Instruction>(value)->clone();
    for (llvm::Use& operand : copy->operands()) operand.set(recompute(b, operand.get()));
    return b.Insert(copy);
  }

  llvm::Argument& thread_;
  llvm::AllocaInst* home_ = nullptr;
  llvm::SetVector<llvm::Value*> computed_;  // the thread, and what is computed from it
  std::vector<llvm::Use*> final_uses_;      // of those, by anything else
};

std::optional<ThreadHome> plan_thread_home(llvm::Function& function) {
  for (llvm::Argument& argument : function.args()) {
    if (function.getAttributes().hasParamAttr(argument.getArgNo(), kMovableThread))
      return ThreadHome(argument);
  }
  return std::nullopt;
}

bool fits_a_word(const llvm::Type& type) {
  return type.isPointerTy() ||
         ((type.isIntegerTy() || type.isFloatingPointTy()) && type.getScalarSizeInBits() <= 64);
}

// A stack map gives no place for a constant, and a narrow one for a narrow value. This gives a
// whole word whose value LLVM does not know.
llvm::Value* as_opaque_word(llvm::CallBase& statepoint, llvm::Value* value) {
  llvm::IRBuilder<> b(&statepoint);
  llvm::Value* word = value;
  if (const llvm::Type& type = *value->getType(); !type.isPointerTy()) {
    word = b.CreateZExt(b.CreateBitCast(value, b.getIntNTy(type.getScalarSizeInBits())),
                        b.getInt64Ty());
  }
  auto* const identity = llvm::FunctionType::get(word->getType(), {word->getType()}, false);
  llvm::CallInst* const opaque =
      b.CreateCall(llvm::InlineAsm::get(identity, "", "=r,0", /*hasSideEffects=*/false), {word});
  // A reference stays in one place, which the collector updates.
  if (word == value) statepoint.replaceUsesOfWith(value, opaque);
  return opaque;
}

// If the callee was taken from a struct, such as a closure, LLVM would call its first member.
void hide_indirect_callee(llvm::GCStatepointInst& statepoint) {
  llvm::Value* const callee = statepoint.getActualCalledOperand();
  if (!llvm::isa<llvm::Constant>(callee)) as_opaque_word(statepoint, callee);
}

void mark_statepoint(llvm::GCStatepointInst& statepoint, llvm::AllocaInst* thread_home) {
  hide_indirect_callee(statepoint);
  llvm::IRBuilder<> b(&statepoint);
  std::vector<llvm::Value*> operands{b.getInt32(kStatepointMark), b.getInt32(0)};
  if (thread_home != nullptr) operands.back() = thread_home;
  if (const auto deopt = statepoint.getOperandBundle(llvm::LLVMContext::OB_deopt)) {
    llvm::SmallPtrSet<llvm::Value*, 8> opaque;
    for (const llvm::Use& operand : deopt->Inputs) {
      operands.push_back(opaque.contains(operand) ? operand : as_opaque_word(statepoint, operand));
      opaque.insert(operands.back());
    }
  }

  llvm::SmallVector<llvm::OperandBundleDef> bundles;
  statepoint.getOperandBundlesAsDefs(bundles);
  llvm::erase_if(bundles, [](const auto& bundle) { return bundle.getTag() == "deopt"; });
  bundles.emplace_back("deopt", operands);
  llvm::CallBase* const marked =
      llvm::CallBase::Create(&statepoint, bundles, statepoint.getIterator());
  marked->copyMetadata(statepoint);
  marked->takeName(&statepoint);
  statepoint.replaceAllUsesWith(marked);
  statepoint.eraseFromParent();
}

void mark_function(llvm::Function& function) {
  // Otherwise a nounwind function has no unwind rows, and those are what describe its frame.
  if (!function.hasUWTable()) function.setUWTableKind(llvm::UWTableKind::Default);

  std::vector<llvm::GCStatepointInst*> statepoints;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    if (auto* statepoint = llvm::dyn_cast<llvm::GCStatepointInst>(&instruction))
      statepoints.push_back(statepoint);
  }
  if (statepoints.empty()) return;

  // A private function has no symbol, and so its frames would have no name.
  if (function.hasPrivateLinkage()) function.setLinkage(llvm::GlobalValue::InternalLinkage);
  std::optional<ThreadHome> plan = plan_thread_home(function);
  llvm::AllocaInst* const thread_home = plan ? plan->make() : nullptr;
  for (llvm::GCStatepointInst* statepoint : statepoints) mark_statepoint(*statepoint, thread_home);
}

void stamp_fingerprint(llvm::Module& module, const VmConfig& config) {
  llvm::IntegerType* const word = llvm::Type::getInt64Ty(module.getContext());
  auto* const stamp =
      new llvm::GlobalVariable(module, word, /*isConstant=*/true, llvm::GlobalValue::PrivateLinkage,
                               llvm::ConstantInt::get(word, config.fingerprint()), "weir_config");
  stamp->setSection(kFingerprintSection);
  llvm::appendToCompilerUsed(module, {stamp});
}

}  // namespace

void check_frame_marks(llvm::Function& function) {
  plan_thread_home(function);
  for (const llvm::Instruction& instruction : llvm::instructions(function)) {
    const auto* const call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    const auto deopt = call ? call->getOperandBundle(llvm::LLVMContext::OB_deopt) : std::nullopt;
    if (!deopt) continue;
    for (const llvm::Use& operand : deopt->Inputs) {
      if (!fits_a_word(*operand->getType()))
        ir::refuse_at(*call, "a deopt operand must be a pointer, or a number of up to 64 bits");
    }
  }
}

void mark_frames(llvm::Module& module, const VmConfig& config) {
  for (llvm::Function& function : module) {
    if (!function.isDeclaration()) mark_function(function);
  }
  stamp_fingerprint(module, config);
}

}  // namespace weir::detail
