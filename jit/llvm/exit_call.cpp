// The trampoline passes on only what is in registers, and puts the thread first. Any other call is
// made by an adapter, to which LLVM applies the C convention:
//
//   caller --> trampoline --> callee(thread, words..., floats...)
//   caller --> trampoline --> adapter(thread, buffer) --> callee(anything)
//
// To a stack walk, the adapter is C++.
#include "jit/llvm/exit_call.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <array>

#include "jit/llvm/object_format.h"

namespace weir::detail {
namespace {

// What the trampoline passes on after the thread.
constexpr unsigned kMaxExitWords = 4;
constexpr unsigned kMaxExitFloats = 8;

bool is_exit_word(const llvm::Type& type) {
  return type.isPointerTy() || (type.isIntegerTy() && type.getIntegerBitWidth() <= 64);
}
bool is_exit_float(const llvm::Type& type) { return type.isFloatTy() || type.isDoubleTy(); }
bool is_exit_result(const llvm::Type& type) {
  return type.isVoidTy() || is_exit_word(type) || is_exit_float(type);
}

bool has_a_place_of_its_own(const llvm::CallBase& call, unsigned index) {
  using enum llvm::Attribute::AttrKind;
  return std::ranges::any_of(
      std::array{ByVal, StructRet, InReg, Nest, SwiftSelf, SwiftAsync, SwiftError},
      [&](llvm::Attribute::AttrKind kind) { return call.paramHasAttr(index, kind); });
}

bool fits_trampoline(const llvm::CallBase& call, const llvm::Value* thread) {
  if (call.getCallingConv() != llvm::CallingConv::C || call.getFunctionType()->isVarArg() ||
      call.arg_empty() || call.getArgOperand(0) != thread || !is_exit_result(*call.getType()))
    return false;
  unsigned words = 0;
  unsigned floats = 0;
  for (unsigned i = 0; i < call.arg_size(); ++i) {
    const llvm::Type& type = *call.getArgOperand(i)->getType();
    if (has_a_place_of_its_own(call, i) || !(is_exit_word(type) || is_exit_float(type)))
      return false;
    ++(is_exit_word(type) ? words : floats);
  }
  return words <= 1 + kMaxExitWords && floats <= kMaxExitFloats;
}

// With those of the callee's declaration, which say how narrow integers are extended.
llvm::AttributeSet argument_attributes(const llvm::CallBase& call, unsigned index) {
  const llvm::AttributeSet own = call.getAttributes().getParamAttrs(index);
  const llvm::Function* const callee = call.getCalledFunction();
  if (callee == nullptr) return own;
  return callee->getAttributes().getParamAttrs(index).addAttributes(call.getContext(), own);
}

// A call of the trampoline just before `call`, which goes on to where that does.
llvm::CallBase* call_trampoline(llvm::CallBase& call, llvm::Type* result,
                                llvm::ArrayRef<llvm::Value*> arguments,
                                llvm::ArrayRef<llvm::AttributeSet> attributes) {
  llvm::IRBuilder<> b(&call);
  llvm::SmallVector<llvm::Type*> types;
  for (const llvm::Value* argument : arguments) types.push_back(argument->getType());
  const llvm::FunctionCallee trampoline = call.getModule()->getOrInsertFunction(
      kExitSymbol, llvm::FunctionType::get(result, types, false));
  llvm::SmallVector<llvm::OperandBundleDef> bundles;
  call.getOperandBundlesAsDefs(bundles);

  llvm::CallBase* exit = nullptr;
  if (const auto* invoke = llvm::dyn_cast<llvm::InvokeInst>(&call)) {
    exit = b.CreateInvoke(trampoline, invoke->getNormalDest(), invoke->getUnwindDest(), arguments,
                          bundles);
  } else {
    exit = b.CreateCall(trampoline, arguments, bundles);
  }
  const llvm::AttributeList old = call.getAttributes();
  exit->setAttributes(llvm::AttributeList::get(
      b.getContext(), old.getFnAttrs().removeAttribute(b.getContext(), llvm::Attribute::AllocSize),
      result == call.getType() ? old.getRetAttrs() : llvm::AttributeSet(), attributes));
  return exit;
}

// A call that goes through an adapter. Its buffer holds the callee, the arguments, and the result
// unless that fits a register.
class AdaptedCall {
 public:
  explicit AdaptedCall(llvm::CallBase& call)
      : call_(call), has_result_in_buffer_(!is_exit_result(*call.getType())) {
    operands_.push_back(call.getCalledOperand());
    operands_.append(call.arg_begin(), call.arg_end());
    llvm::SmallVector<llvm::Type*> members;
    for (const llvm::Value* operand : operands_) members.push_back(operand->getType());
    if (has_result_in_buffer_) members.push_back(call.getType());
    buffer_type_ = llvm::StructType::get(call.getContext(), members);
  }

  // Leaves the old call without uses.
  llvm::CallBase* make(llvm::Value* thread) {
    llvm::Value* const buffer = shared_buffer();
    llvm::IRBuilder<> b(&call_);
    for (unsigned i = 0; i < operands_.size(); ++i)
      b.CreateStore(operands_[i], b.CreateStructGEP(buffer_type_, buffer, i));

    if (auto* invoke = llvm::dyn_cast<llvm::InvokeInst>(&call_); invoke && has_result_in_buffer_) {
      llvm::BasicBlock* const next = invoke->getNormalDest();
      llvm::BasicBlock* const between =
          llvm::BasicBlock::Create(b.getContext(), "", call_.getFunction(), next);
      b.SetInsertPoint(between);
      b.SetInsertPoint(b.CreateBr(next));
      next->replacePhiUsesWith(invoke->getParent(), between);
      invoke->setNormalDest(between);
    }
    llvm::Function* const adapter = make_adapter(thread->getType());
    llvm::CallBase* const exit =
        call_trampoline(call_, adapter->getReturnType(), {adapter, thread, buffer}, {});
    llvm::Value* result = exit;
    if (has_result_in_buffer_) result = b.CreateLoad(call_.getType(), result_place(b, buffer));
    call_.replaceAllUsesWith(result);
    return exit;
  }

 private:
  static constexpr const char* kBufferTag = "weir.exit_buffer";

  llvm::Value* result_place(llvm::IRBuilder<>& b, llvm::Value* buffer) const {
    return b.CreateStructGEP(buffer_type_, buffer, buffer_type_->getNumElements() - 1);
  }

  // One serves all of a function's calls, and grows to fit each.
  llvm::AllocaInst* shared_buffer() const {
    llvm::BasicBlock& entry = call_.getFunction()->getEntryBlock();
    const auto found = llvm::find_if(entry, [](const llvm::Instruction& candidate) {
      return candidate.hasMetadata(kBufferTag);
    });
    llvm::IRBuilder<> b(&entry, entry.begin());
    llvm::AllocaInst* const buffer = found != entry.end()
                                         ? llvm::cast<llvm::AllocaInst>(&*found)
                                         : b.CreateAlloca(b.getInt8Ty(), b.getInt64(0));
    buffer->setMetadata(kBufferTag, llvm::MDNode::get(b.getContext(), {}));

    const llvm::DataLayout& layout = call_.getModule()->getDataLayout();
    const std::uint64_t bytes = layout.getTypeAllocSize(buffer_type_);
    const std::uint64_t had = llvm::cast<llvm::ConstantInt>(buffer->getArraySize())->getZExtValue();
    buffer->setOperand(0, b.getInt64(std::max(bytes, had)));
    buffer->setAlignment(std::max(buffer->getAlign(), layout.getABITypeAlign(buffer_type_)));
    return buffer;
  }

  llvm::Function* make_adapter(llvm::Type* thread_type) const {
    llvm::IRBuilder<> b(call_.getContext());
    auto* const type =
        llvm::FunctionType::get(has_result_in_buffer_ ? b.getVoidTy() : call_.getType(),
                                {thread_type, b.getPtrTy()}, false);
    llvm::Function* const adapter = llvm::Function::Create(type, llvm::GlobalValue::InternalLinkage,
                                                           "weir_exit_adapter", call_.getModule());
    // These decide which registers carry a vector.
    for (const char* name : {"target-cpu", "target-features"}) {
      if (call_.getFunction()->hasFnAttribute(name))
        adapter->addFnAttr(call_.getFunction()->getFnAttribute(name));
    }
    const llvm::AttributeSet result_attributes = call_.getAttributes().getRetAttrs();
    if (!has_result_in_buffer_)
      adapter->addRetAttrs(llvm::AttrBuilder(b.getContext(), result_attributes));

    b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "", adapter));
    llvm::Value* const buffer = adapter->getArg(1);
    const auto operand = [&](unsigned i) {
      return b.CreateLoad(operands_[i]->getType(), b.CreateStructGEP(buffer_type_, buffer, i));
    };
    llvm::SmallVector<llvm::Value*> arguments;
    llvm::SmallVector<llvm::AttributeSet> attributes;
    for (unsigned i = 0; i < call_.arg_size(); ++i) {
      arguments.push_back(operand(1 + i));
      attributes.push_back(argument_attributes(call_, i));
    }
    llvm::CallInst* const inner = b.CreateCall(call_.getFunctionType(), operand(0), arguments);
    inner->setCallingConv(call_.getCallingConv());
    inner->setAttributes(
        llvm::AttributeList::get(b.getContext(), {}, result_attributes, attributes));

    if (has_result_in_buffer_) b.CreateStore(inner, result_place(b, buffer));
    type->getReturnType()->isVoidTy() ? b.CreateRetVoid() : b.CreateRet(inner);
    return adapter;
  }

  llvm::CallBase& call_;
  bool has_result_in_buffer_;
  llvm::SmallVector<llvm::Value*> operands_;
  llvm::StructType* buffer_type_ = nullptr;
};

llvm::CallBase* make_direct_exit(llvm::CallBase& call) {
  llvm::SmallVector<llvm::Value*> arguments{call.getCalledOperand()};
  llvm::SmallVector<llvm::AttributeSet> attributes(1);
  for (unsigned i = 0; i < call.arg_size(); ++i) {
    arguments.push_back(call.getArgOperand(i));
    attributes.push_back(argument_attributes(call, i));
  }
  llvm::CallBase* const exit = call_trampoline(call, call.getType(), arguments, attributes);
  call.replaceAllUsesWith(exit);
  return exit;
}

}  // namespace

llvm::CallBase* route_through_exit(llvm::CallBase& call, llvm::Value* thread) {
  llvm::CallBase* const exit =
      fits_trampoline(call, thread) ? make_direct_exit(call) : AdaptedCall(call).make(thread);
  if (!exit->getType()->isVoidTy()) exit->takeName(&call);
  call.eraseFromParent();
  return exit;
}

}  // namespace weir::detail
