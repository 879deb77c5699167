#include "jit/llvm/thread_flow.h"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "jit/llvm/references.h"
#include "jit/llvm/vocabulary.h"

namespace weir::ir {
namespace {

bool needs_thread(const llvm::Instruction& instruction) {
  if (const llvm::Value* const written = plainly_written_value(instruction))
    return holds_reference(written->getType());
  if (const auto operation = operation_of(instruction)) return operation->needs_thread();
  const auto* const call = llvm::dyn_cast<llvm::CallBase>(&instruction);
  return call != nullptr && is_runtime_call(*call);
}

std::vector<llvm::CallBase*> namings_in(llvm::Function& function) {
  std::vector<llvm::CallBase*> namings;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    if (const auto operation = operation_of(instruction); operation && operation->is("use_thread"))
      namings.push_back(llvm::cast<llvm::CallBase>(&instruction));
  }
  return namings;
}

// A thread that is a parameter or a constant holds from the function's start, since LLVM may have
// moved a plain store to where an inlined naming does not reach.
llvm::Value* thread_at_start(llvm::ArrayRef<llvm::CallBase*> namings) {
  for (const llvm::CallBase* const naming : namings) {
    if (!llvm::isa<llvm::Instruction>(naming->getArgOperand(0))) return naming->getArgOperand(0);
  }
  return nullptr;
}

bool follows_a_naming(const llvm::Instruction& instruction, llvm::ArrayRef<llvm::CallBase*> namings,
                      const llvm::DominatorTree& dominators) {
  return llvm::any_of(namings, [&](const llvm::Instruction* naming) {
    return dominators.dominates(naming, &instruction);
  });
}

}  // namespace

void check_thread_is_known(llvm::Function& function) {
  const std::vector<llvm::CallBase*> namings = namings_in(function);
  if (thread_at_start(namings) != nullptr) return;
  const llvm::DominatorTree dominators(function);
  for (const llvm::Instruction& instruction : llvm::instructions(function)) {
    if (needs_thread(instruction) && !follows_a_naming(instruction, namings, dominators))
      refuse_at(instruction, "this needs the thread: call weir.use_thread at the function's start");
  }
}

ThreadByInstruction resolve_threads(llvm::Function& function,
                                    llvm::ArrayRef<llvm::Instruction*> others) {
  const std::vector<llvm::CallBase*> namings = namings_in(function);
  if (namings.empty()) return ThreadByInstruction();
  llvm::Value* const first = thread_at_start(namings);
  llvm::DominatorTree dominators(function);
  std::vector<llvm::Instruction*> users;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    if (needs_thread(instruction)) users.push_back(&instruction);
  }
  for (llvm::Instruction* const other : others) {
    if (first != nullptr || follows_a_naming(*other, namings, dominators)) users.push_back(other);
  }

  // The thread is a variable that each naming sets.
  llvm::AllocaInst* const variable =
      new_variable(function, llvm::PointerType::get(function.getContext(), 0));
  llvm::IRBuilder<> b(variable->getNextNode());
  if (first != nullptr) b.CreateStore(first, variable);
  for (llvm::CallBase* const naming : namings) {
    b.SetInsertPoint(naming);
    b.CreateStore(naming->getArgOperand(0), variable);
    erase_call(*naming);
  }
  ThreadByInstruction threads;
  for (llvm::Instruction* const user : users) {
    b.SetInsertPoint(user);
    threads[user] = b.CreateLoad(variable->getAllocatedType(), variable);
  }
  dominators.recalculate(function);  // a naming may have been an invoke
  llvm::PromoteMemToReg(variable, dominators);
  return threads;
}

}  // namespace weir::ir
