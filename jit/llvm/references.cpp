#include "jit/llvm/references.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Support/raw_ostream.h>

#include "jit/llvm/vocabulary.h"

namespace weir::ir {
namespace {

std::string printed(const auto& thing) {
  std::string text;
  llvm::raw_string_ostream(text) << thing;
  return llvm::StringRef(text).trim().str();
}

// Whether `has` is true of the attributes of the call, or of those of its callee.
bool either_has(const llvm::CallBase& call, const auto& has) {
  const llvm::Function* const callee = call.getCalledFunction();
  return has(call.getAttributes()) || (callee != nullptr && has(callee->getAttributes()));
}

}  // namespace

llvm::PointerType* reference_type(llvm::LLVMContext& context) {
  return llvm::PointerType::get(context, kHeapAddressSpace);
}

bool is_reference(const llvm::Type* type) {
  return type->isPtrOrPtrVectorTy() && type->getPointerAddressSpace() == kHeapAddressSpace;
}

bool holds_reference(const llvm::Type* type) {
  return type->isAggregateType() ? llvm::any_of(type->subtypes(), holds_reference)
                                 : is_reference(type);
}

std::uint64_t member_count(const llvm::Type& type) {
  return type.isStructTy() ? type.getStructNumElements() : type.getArrayNumElements();
}

const llvm::Value* plainly_written_value(const llvm::Instruction& instruction) {
  if (const auto* const store = llvm::dyn_cast<llvm::StoreInst>(&instruction))
    return store->getValueOperand();
  if (const auto* const update = llvm::dyn_cast<llvm::AtomicRMWInst>(&instruction))
    return update->getValOperand();
  const auto* const swap = llvm::dyn_cast<llvm::AtomicCmpXchgInst>(&instruction);
  return swap != nullptr ? swap->getNewValOperand() : nullptr;
}

const llvm::Value& place_of(const llvm::Instruction& access) {
  return *access.getOperand(llvm::isa<llvm::StoreInst>(access) ? 1 : 0);
}

bool is_cast_of_reference(const llvm::Instruction& instruction) {
  return instruction.isCast() && is_reference(instruction.getOperand(0)->getType()) &&
         !is_reference(instruction.getType());
}

bool is_declared_ref(const llvm::Argument& parameter) {
  return parameter.getParent()
      ->getAttributes()
      .getParamAttrs(parameter.getArgNo())
      .hasAttribute(kRefAttribute);
}

bool takes_ref(const llvm::CallBase& call, unsigned index) {
  return either_has(call, [&](const llvm::AttributeList& attributes) {
    return attributes.getParamAttrs(index).hasAttribute(kRefAttribute);
  });
}

bool gives_ref(const llvm::CallBase& call) {
  if (const auto operation = operation_of(call)) return operation->result() == Role::kObject;
  return is_reference(call.getType()) &&
         either_has(call, [](const llvm::AttributeList& attributes) {
           return attributes.hasRetAttr(kRefAttribute);
         });
}

bool is_runtime_call(const llvm::CallBase& call) { return call.hasFnAttr(kRuntimeAttribute); }

bool may_collect(const llvm::CallBase& call) {
  if (const auto operation = operation_of(call)) return operation->may_collect();
  const llvm::Function* const callee = call.getCalledFunction();
  return !call.isInlineAsm() && (callee == nullptr || !callee->isIntrinsic()) &&
         !call.hasFnAttr(kLeafAttribute);
}

bool is_safepoint(const llvm::Instruction& instruction) {
  const auto* const call = llvm::dyn_cast<llvm::CallBase>(&instruction);
  return call != nullptr && may_collect(*call) && !call->isMustTailCall();
}

void mark_as_leaf(llvm::CallBase& call) {
  call.addFnAttr(llvm::Attribute::get(call.getContext(), kLeafAttribute));
}

llvm::Instruction* place_after(llvm::Value& value) {
  if (auto* const parameter = llvm::dyn_cast<llvm::Argument>(&value))
    return &parameter->getParent()->getEntryBlock().front();
  if (auto* const phi = llvm::dyn_cast<llvm::PHINode>(&value))
    return &*phi->getParent()->getFirstInsertionPt();
  auto* const invoke = llvm::dyn_cast<llvm::InvokeInst>(&value);
  if (invoke == nullptr) return llvm::cast<llvm::Instruction>(value).getNextNode();

  llvm::BasicBlock* const next = invoke->getNormalDest();
  llvm::BasicBlock* const between =
      llvm::BasicBlock::Create(value.getContext(), "", invoke->getFunction(), next);
  next->replacePhiUsesWith(invoke->getParent(), between);
  invoke->setNormalDest(between);
  return llvm::IRBuilder<>(between).CreateBr(next);
}

void erase_call(llvm::CallBase& call) {
  if (auto* const invoke = llvm::dyn_cast<llvm::InvokeInst>(&call)) {
    invoke->getUnwindDest()->removePredecessor(invoke->getParent(), /*KeepOneInputPHIs=*/true);
    llvm::IRBuilder<>(invoke).CreateBr(invoke->getNormalDest());
  }
  call.eraseFromParent();
}

llvm::AllocaInst* new_variable(llvm::Function& function, llvm::Type* type) {
  llvm::BasicBlock& entry = function.getEntryBlock();
  return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
}

std::string text_of(const llvm::Type& type) { return printed(type); }
std::string text_of(const llvm::Instruction& instruction) {
  // An invoke and a landing pad take several lines.
  std::string text = printed(instruction);
  for (std::size_t at = text.find('\n'); at != std::string::npos; at = text.find('\n'))
    text.replace(at, text.find_first_not_of(' ', at + 1) - at, " ");
  return text;
}

void refuse_at(const llvm::Instruction& instruction, std::string_view why) {
  detail::refuse("in @", instruction.getFunction()->getName().str(), ", at `", text_of(instruction),
                 "`: ", why);
}

}  // namespace weir::ir
