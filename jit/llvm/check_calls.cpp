// Calls that no statepoint could describe, and misuse of Weir's functions.
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include <cstddef>

#include "jit/llvm/checks.h"
#include "jit/llvm/constants.h"
#include "jit/llvm/operation_ops.h"
#include "jit/llvm/references.h"
#include "jit/llvm/thread_flow.h"
#include "weir/detail/thread_block.h"

namespace weir::ir {
namespace {

// These hold references, or call code, behind the lowering's back.
constexpr std::array<llvm::StringLiteral, 5> kForeignIntrinsics = {
    "llvm.experimental.gc.", "llvm.experimental.deoptimize", "llvm.experimental.patchpoint",
    "llvm.gc", "llvm.coro."};

const llvm::Instruction* first_collecting_call(const llvm::Function& function) {
  for (const llvm::Instruction& instruction : llvm::instructions(function)) {
    const auto* const call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    if (call != nullptr && may_collect(*call)) return call;
  }
  return nullptr;
}

void check_function_attributes(const llvm::Function& function) {
  const llvm::Instruction& first = function.getEntryBlock().front();
  if (function.hasGC() && function.getGC() != kStrategy)
    refuse_at(first, detail::concat("the function has the gc \"", function.getGC(), "\""));
  if (function.hasFnAttribute(kRuntimeAttribute))
    refuse_at(first, "\"weir-runtime\" is for C++, and not for a function of the module");
  for (const llvm::Argument& parameter : function.args()) {
    if (is_declared_ref(parameter) && parameter.getType() != reference_type(first.getContext()))
      refuse_at(first, "\"weir-ref\" is only for a parameter of ptr addrspace(1)");
  }
  const llvm::Instruction* const call = first_collecting_call(function);
  if (call != nullptr && function.hasFnAttribute(kLeafAttribute))
    refuse_at(*call, "this may collect, but the function is a \"gc-leaf-function\"");
}

// The frame of a caller is described as it is during the call, and such a callee changes it.
bool pops_arguments(const llvm::CallBase& call, Isa isa) {
  if (call.getCallingConv() != llvm::CallingConv::Tail &&
      call.getCallingConv() != llvm::CallingConv::SwiftTail) {
    return false;
  }
  constexpr unsigned kFloatRegisters = 8;
  const unsigned word_registers = isa == Isa::kX64 ? 6 : 8;
  unsigned words = 0;
  unsigned floats = 0;
  for (const llvm::Use& argument : call.args()) {
    const llvm::Type* const type = argument->getType();
    if (type->isFloatTy() || type->isDoubleTy()) {
      floats++;
    } else if (type->isIntOrPtrTy() && type->getScalarSizeInBits() <= 64 &&
               !call.isByValArgument(argument.getOperandNo())) {
      words++;
    } else {
      return true;
    }
  }
  return words > word_registers || floats > kFloatRegisters;
}

struct RegisterCounts {
  std::uint64_t words = 0;
  std::uint64_t vectors = 0;  // floats too
};

RegisterCounts registers_for(llvm::Type* type, const llvm::DataLayout& layout) {
  if (type->isVoidTy()) return {};
  if (!type->isAggregateType()) {
    const std::uint64_t bits = layout.getTypeSizeInBits(type).getKnownMinValue();
    if (type->isIntOrPtrTy()) return {.words = llvm::divideCeil(bits, 64)};
    return {.vectors = llvm::divideCeil(bits, 128)};
  }
  const std::uint64_t repeats = type->isArrayTy() ? type->getArrayNumElements() : 1;
  RegisterCounts sum;
  for (llvm::Type* const member : type->subtypes()) {
    const RegisterCounts counts = registers_for(member, layout);
    sum.words += repeats * counts.words;
    sum.vectors += repeats * counts.vectors;
  }
  return sum;
}

// LLVM would return it through a hidden pointer, and its code generator aborts on such a
// statepoint.
bool has_result_in_memory(const llvm::CallBase& call, Isa isa) {
  const RegisterCounts counts = registers_for(call.getType(), call.getModule()->getDataLayout());
  return isa == Isa::kX64 ? counts.words > 3 || counts.vectors > 4
                          : counts.words > 8 || counts.vectors > 8;
}

void check_plain_call(const llvm::CallBase& call, Isa isa) {
  const llvm::Function* const callee = call.getCalledFunction();
  if (callee != nullptr && llvm::any_of(kForeignIntrinsics, [&](llvm::StringRef prefix) {
        return callee->getName().starts_with(prefix);
      })) {
    refuse_at(call, "Weir cannot lower a function that has this intrinsic");
  }
  if (is_runtime_call(call)) {
    if (!may_collect(call)) refuse_at(call, "a \"weir-runtime\" call cannot be a leaf");
    if (call.isMustTailCall()) refuse_at(call, "a \"weir-runtime\" call cannot be musttail");
    return;
  }
  if (!may_collect(call)) {
    if (callee != nullptr && !call.isMustTailCall() && first_collecting_call(*callee) != nullptr)
      refuse_at(call, "the callee may collect, but is called as a \"gc-leaf-function\"");
    return;
  }
  if (pops_arguments(call, isa))
    refuse_at(call, "a frame cannot be described if its callee pops arguments from the stack");
  if (is_safepoint(call) && has_result_in_memory(call, isa))
    refuse_at(call, "a statepoint's result must fit in registers: return data through a pointer");
  if (is_safepoint(call) && call.getFunctionType()->isVarArg() && !call.getType()->isVoidTy()) {
    refuse_at(call,
              "a statepoint cannot have both variable arguments and a result: mark the callee "
              "\"gc-leaf-function\" or \"weir-runtime\"");
  }
}

// Calls of the runtime go through one trampoline, which knows the thread of Weir's own heap.
void check_runtime_is_reachable(const llvm::CallBase& call, const VmSpec& vm) {
  if (vm.frame_link_offset == offsetof(detail::ThreadBlock, frame_link) && !vm.anchor_sp_offset &&
      !vm.anchor_pc_offset && !vm.anchor_fp_offset && !vm.result_offset) {
    return;
  }
  refuse_at(call,
            "this may collect, which needs a config with the frame_link_offset of Weir's heap, "
            "and with no anchor and no result_offset");
}

void check_operation(const llvm::CallBase& call, const Operation& operation, Recorder& recorder) {
  for (unsigned i = 0; i < call.arg_size(); i++) {
    const Role role = operation.parameter(i);
    const llvm::Value& argument = *call.getArgOperand(i);
    if (role == Role::kType && !type_of(argument))
      refuse_at(call, "the type must be a global that define_type has defined");
    if ((role == Role::kCell || role == Role::kTag) && !constant_bits(argument))
      refuse_at(call, role == Role::kTag ? "the tag must be a constant"
                                         : "the cell must be a constant address");
  }
  if (operation.is("number") && !recorder.config()->refs.has_tags())
    refuse_at(call, "a Value can be a number only under an encoding with tags");
  if (operation.is("use_thread") &&
      llvm::isa<llvm::ConstantPointerNull, llvm::UndefValue>(call.getArgOperand(0))) {
    refuse_at(call, "the thread is null or undefined");
  }
  if (!operation.verb->recipe) return;
  try {
    record_operation(recorder, call, operation, {});
  } catch (const Error& error) {
    refuse_at(call, error.what());
  }
}

}  // namespace

void check_calls(llvm::Function& function, Recorder& recorder) {
  check_function_attributes(function);
  for (const llvm::Instruction& instruction : llvm::instructions(function)) {
    const auto* const call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    if (call == nullptr) continue;
    const std::optional<Operation> operation = operation_of(*call);
    operation ? check_operation(*call, *operation, recorder)
              : check_plain_call(*call, recorder.isa());
    if (operation ? operation->may_collect() : is_runtime_call(*call))
      check_runtime_is_reachable(*call, *recorder.config());
  }
  check_thread_is_known(function);
}

}  // namespace weir::ir
