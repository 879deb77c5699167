#include "jit/llvm/operation_ops.h"

#include <llvm/IR/InstrTypes.h>

#include "jit/llvm/constants.h"

namespace weir::ir {
namespace {

// A slot is given by its own address, so each offset is 0.
Stub stub_for(const llvm::CallBase& call, const Operation& operation, Facts facts) {
  Stub stub{.recipe = *operation.verb->recipe, .offset = 0, .kind = operation.kind, .facts = facts};
  if (operation.is_on_root()) stub.facts = stub.facts | kRoot;
  if (operation.is_weak) stub.facts = stub.facts | kWeakSlot;
  if (operation.is_weak && stub.recipe == Recipe::kLoad) stub.recipe = Recipe::kLoadWeak;

  for (unsigned i = 0; i < call.arg_size(); i++) {
    const llvm::Value& argument = *call.getArgOperand(i);
    const Role role = operation.parameter(i);
    if (role == Role::kType) stub.type = *type_of(argument);
    if (role == Role::kCell) stub.constant = WeakConstant(Address(*constant_bits(argument)));
    if (role == Role::kTag) stub.tag = *constant_bits(argument);
  }
  if (stub.recipe != Recipe::kAllocateArray) return stub;
  if (const std::optional<std::uint64_t> length = constant_bits(*call.getArgOperand(1))) {
    stub.recipe = Recipe::kAllocateFixedArray;
    stub.length = *length;
  }
  return stub;
}

void emit_allocation(Emitter& e, const Stub& stub, const std::vector<Field>& written_next,
                     const Safepoint& at) {
  const Reg result = Recorder::kResult;
  const Reg input = Recorder::kInputs[0];
  if (stub.recipe == Recipe::kClone) return e.clone(result, input, at);
  if (stub.recipe == Recipe::kAllocateArray) return e.allocate_array(result, stub.type, input, at);
  if (stub.recipe == Recipe::kAllocateFixedArray)
    return e.allocate_array(result, stub.type, stub.length, at);
  written_next.empty() ? e.allocate(result, stub.type, at)
                       : e.allocate_unpublished(result, stub.type, written_next, at);
}

}  // namespace

RecordedOps record_operation(Recorder& recorder, const llvm::CallBase& call,
                             const Operation& operation, const Circumstances& circumstances) {
  const Stub stub = stub_for(call, operation, circumstances.facts);
  const auto inputs = std::span(Recorder::kInputs).first(info_of(stub.recipe).input_count);
  return recorder.record(std::string(operation.verb->name).c_str(), [&] {
    if (!operation.allocates()) return recorder.emit(stub, Recorder::kResult, inputs);
    const Safepoint at{.on_failure = operation.may_give_null() ? recorder.new_label() : Label()};
    emit_allocation(recorder, stub, circumstances.written_next, at);
    if (at.on_failure.is_valid()) recorder.bind(at.on_failure);
  });
}

}  // namespace weir::ir
