#include "jit/llvm/expansion.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "jit/llvm/exit_call.h"
#include "jit/llvm/inference.h"
#include "jit/llvm/op_writer.h"
#include "jit/llvm/references.h"
#include "jit/llvm/thread_flow.h"
#include "jit/llvm/whole_bits.h"
#include "stubs/recipes.h"

namespace weir::ir {
namespace {

constexpr llvm::StringLiteral kBaseFunction = "weir.base";

llvm::Value* new_base(llvm::IRBuilder<>& b, llvm::Value* bits) {
  const llvm::FunctionCallee base = b.GetInsertBlock()->getModule()->getOrInsertFunction(
      kBaseFunction, reference_type(b.getContext()), b.getInt64Ty());
  llvm::CallInst* const call = b.CreateCall(base, bits);
  mark_as_leaf(*call);
  return call;
}

// A direct call passes its arguments as its callee's attributes say, but a statepoint heeds only
// those of the call.
void adopt_passing_attributes(llvm::CallBase& call) {
  const llvm::Function* const callee = call.getCalledFunction();
  if (callee == nullptr) return;
  using enum llvm::Attribute::AttrKind;
  for (unsigned i = 0; i < callee->arg_size(); i++) {
    for (const llvm::Attribute::AttrKind kind :
         {SExt, ZExt, InReg, ByVal, StructRet, Nest, SwiftSelf, SwiftAsync, SwiftError}) {
      const llvm::Attribute declared = callee->getAttributes().getParamAttr(i, kind);
      if (declared.isValid() && !call.getAttributes().hasParamAttr(i, kind))
        call.addParamAttr(i, declared);
    }
  }
}

Access access_for(const Operation& operation, Facts facts) {
  const bool is_private = (operation.allocates() && !operation.is(Recipe::kClone)) ||
                          (operation.is("store") && facts.any(kFresh));
  return is_private ? Access::kPrivate : Access::kShared;
}

class Expansion {
 public:
  Expansion(llvm::Function& function, Recorder& recorder)
      : function_(function),
        recorder_(recorder),
        tests_(number_tests(function, recorder.config()->refs,
                            recorder.builder().options().check_facts)),
        threads_(resolve_threads(
            function,
            llvm::map_to_vector(tests_, [](const NumberTest& test) { return test.before; }))),
        inferences_(infer(function, *recorder.config())) {}

  void run() {
    std::vector<llvm::CallBase*> calls;
    for (llvm::Instruction& instruction : llvm::instructions(function_)) {
      if (auto* const call = llvm::dyn_cast<llvm::CallBase>(&instruction)) calls.push_back(call);
    }
    // Backward, so that splitting a block moves each instruction only once.
    for (const NumberTest& test : llvm::reverse(tests_)) write_test(test);
    for (llvm::Instruction* const write : inferences_.last_writes) publish_after(*write);
    for (llvm::CallBase* const call : llvm::reverse(calls)) {
      const std::optional<Operation> operation = operation_of(*call);
      operation ? replace(*call, *operation) : ready(*call);
    }
    for (llvm::Argument& parameter : function_.args()) {
      if (is_declared_ref(parameter)) rebase(parameter);
    }

    llvm::EliminateUnreachableBlocks(function_);
    if (variables_.empty()) return;
    llvm::DominatorTree dominators(function_);
    llvm::PromoteMemToReg(variables_, dominators);
  }

 private:
  // ---- Refs under tags
  //
  // A stack map does not say whether a word has a tag. So every base is a Value, and a Ref is a
  // pointer that derives from one.

  std::uint64_t tag() const { return recorder_.config()->refs.tag_bits; }

  llvm::Value* new_ref(llvm::IRBuilder<>& b, llvm::Value* address, bool may_be_null) const {
    if (tag() == 0) return new_base(b, address);
    llvm::Value* distance = b.getInt64(tag());
    if (may_be_null) distance = b.CreateSelect(b.CreateIsNull(address), b.getInt64(0), distance);
    llvm::Value* const value = new_base(b, b.CreateAdd(address, distance));
    return b.CreatePtrAdd(value, b.CreateNeg(distance));
  }

  // For a Ref that comes from other code.
  void rebase(llvm::Value& ref) const {
    if (tag() == 0 || ref.use_empty()) return;
    llvm::IRBuilder<> b(place_after(ref));
    llvm::Value* const address = b.CreatePtrToInt(&ref, b.getInt64Ty());
    ref.replaceUsesWithIf(new_ref(b, address, true),
                          [&](const llvm::Use& use) { return use.getUser() != address; });
  }

  // ---- Numbers

  void write_test(const NumberTest& test) {
    llvm::IRBuilder<> b(test.before);
    llvm::Value* const word = test.word->getType()->isPointerTy()
                                  ? b.CreatePtrToInt(test.word, b.getInt64Ty())
                                  : b.CreateZExtOrTrunc(test.word, b.getInt64Ty());
    const RecordedOps ops = recorder_.record("number", [&] {
      detail::test_value_facts(recorder_.builder(), recorder_.config()->refs, Recorder::kInputs[0],
                               kNotRef);
    });
    write_ops(recorder_, ops,
              {.before = *test.before, .thread = threads_.lookup(test.before), .inputs = word},
              variables_);
  }

  // ---- Other calls

  void ready(llvm::CallBase& call) {
    if (!is_safepoint(call)) {
      // LLVM would make a statepoint of a musttail call, of inline assembly, and of an atomic
      // memcpy.
      mark_as_leaf(call);
    } else {
      adopt_passing_attributes(call);
    }
    if (gives_ref(call) && !call.isMustTailCall()) rebase(call);
    if (is_runtime_call(call)) detail::route_through_exit(call, threads_.lookup(&call));
  }

  // ---- Weir's functions

  void publish_after(llvm::Instruction& write) {
    const RecordedOps ops = recorder_.record("publish", [&] { recorder_.publish(); });
    write_ops(recorder_, ops, {.before = *write.getNextNode()}, variables_);
  }

  void replace(llvm::CallBase& call, const Operation& operation) {
    llvm::IRBuilder<> b(&call);
    llvm::SmallVector<llvm::Value*> inputs;
    for (unsigned i = 0; i < call.arg_size(); i++) {
      if (is_input(operation.parameter(i)))
        inputs.push_back(b.CreateBitOrPointerCast(call.getArgOperand(i), b.getInt64Ty()));
    }
    if (operation.is("keep_alive")) {
      auto* const type = llvm::FunctionType::get(b.getVoidTy(), {b.getInt64Ty()}, false);
      mark_as_leaf(*b.CreateCall(
          llvm::InlineAsm::get(type, "", "r,~{memory}", /*hasSideEffects=*/true), inputs));
      return erase_call(call);
    }

    llvm::Value* const bits =
        operation.is("number") ? inputs[0] : write_recipe(call, operation, inputs);
    if (bits != nullptr) {
      b.SetInsertPoint(&call);
      llvm::Value* const result = typed_result(b, call, operation, inputs, bits);
      if (!llvm::isa<llvm::Constant>(result)) result->takeName(&call);
      call.replaceAllUsesWith(result);
    }
    erase_call(call);
  }

  llvm::Value* write_recipe(llvm::CallBase& call, const Operation& operation,
                            llvm::ArrayRef<llvm::Value*> inputs) {
    const Circumstances circumstances = inferences_.circumstances.lookup(&call);
    return write_ops(recorder_, record_operation(recorder_, call, operation, circumstances),
                     {.before = call,
                      .thread = threads_.lookup(&call),
                      .inputs = inputs,
                      .access = access_for(operation, circumstances.facts),
                      .has_result = operation.result() != Role::kNone,
                      .original = &call},
                     variables_);
  }

  llvm::Value* typed_result(llvm::IRBuilder<>& b, llvm::CallBase& call, const Operation& operation,
                            llvm::ArrayRef<llvm::Value*> inputs, llvm::Value* bits) const {
    // A move keeps the tag, and so the distance from a Value to its object.
    if (operation.is(Recipe::kUnbox))
      return b.CreatePtrAdd(call.getArgOperand(0), b.CreateSub(bits, inputs[0]));
    if (operation.result() == Role::kValue) return new_base(b, bits);
    if (operation.result() == Role::kObject)
      return new_ref(b, bits, !operation.allocates() || operation.may_give_null());
    return operation.result() == Role::kTruth ? b.CreateIsNotNull(bits) : bits;
  }

  llvm::Function& function_;
  Recorder& recorder_;
  const std::vector<NumberTest> tests_;
  const ThreadByInstruction threads_;
  const Inferences inferences_;
  std::vector<llvm::AllocaInst*> variables_;
};

}  // namespace

void expand(llvm::Function& function, Recorder& recorder) { Expansion(function, recorder).run(); }

void reveal_bases(llvm::Module& module) {
  llvm::Function* const base = module.getFunction(kBaseFunction);
  if (base == nullptr) return;
  for (llvm::User* const user : llvm::make_early_inc_range(base->users())) {
    auto* const call = llvm::cast<llvm::CallInst>(user);
    llvm::Value* const cast =
        llvm::IRBuilder<>(call).CreateIntToPtr(call->getArgOperand(0), call->getType());
    if (!llvm::isa<llvm::Constant>(cast)) cast->takeName(call);
    call->replaceAllUsesWith(cast);
    call->eraseFromParent();
  }
  base->eraseFromParent();
}

}  // namespace weir::ir
