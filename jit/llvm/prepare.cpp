// What happens to a module before it is optimised.
#include <llvm-c/Core.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/Triple.h>

#include "jit/llvm/constants.h"
#include "jit/llvm/normalize.h"
#include "jit/llvm/references.h"
#include "jit/llvm/vocabulary.h"
#include "weir/llvm.h"

namespace weir::ir {
namespace {

// Through LLVM's C API, which is the same in every version.
void give_data_layout(llvm::Module& module) {
  [[maybe_unused]] static const bool has_native_target = LLVMInitializeNativeTarget() == 0;
  std::string triple = llvm::Triple(module.getTargetTriple()).str();
  if (triple.empty()) triple = llvm::sys::getProcessTriple();

  LLVMTargetRef target = nullptr;
  if (LLVMGetTargetFromTriple(triple.c_str(), &target, nullptr) != 0 ||
      LLVMTargetHasTargetMachine(target) == 0) {
    detail::refuse("the module has no data layout, and LLVM's target for ", triple,
                   " is not initialised");
  }
  LLVMTargetMachineRef machine = LLVMCreateTargetMachine(
      target, triple.c_str(), "", "", LLVMCodeGenLevelNone, LLVMRelocDefault, LLVMCodeModelDefault);
  LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
  LLVMSetTarget(llvm::wrap(&module), triple.c_str());
  LLVMSetModuleDataLayout(llvm::wrap(&module), layout);
  LLVMDisposeTargetData(layout);
  LLVMDisposeTargetMachine(machine);
}

// LLVM forwards, hoists and drops a plain access, where it knows little of a call. A slot of 4
// bytes must stay a call: as an integer, a reference could outlive a safepoint.
bool is_plain_access(const Operation& operation, const RefCodec& refs) {
  return (operation.is("load") || operation.is("store")) && !operation.is_weak &&
         !operation.is_native && refs.slot_bytes() == sizeof(Value) &&
         refs.of(operation.kind) == refs;
}

void simplify(llvm::CallInst& call, const Operation& operation, const RefCodec& refs) {
  llvm::IRBuilder<> b(&call);
  const llvm::Align align(sizeof(Value));
  if (!refs.has_tags() && (operation.is(Recipe::kBox) || operation.is(Recipe::kUnbox))) {
    call.replaceAllUsesWith(call.getArgOperand(0));
  } else if (!refs.has_tags() && operation.is(Recipe::kIsRef)) {
    call.replaceAllUsesWith(b.CreateIsNotNull(call.getArgOperand(0)));
  } else if (!is_plain_access(operation, refs)) {
    return;
  } else if (operation.is("load")) {
    llvm::LoadInst* const load = b.CreateAlignedLoad(call.getType(), call.getArgOperand(0), align);
    load->setOrdering(llvm::AtomicOrdering::Unordered);
    load->takeName(&call);
    call.replaceAllUsesWith(load);
  } else {
    b.CreateAlignedStore(call.getArgOperand(1), call.getArgOperand(0), align)
        ->setOrdering(llvm::AtomicOrdering::Unordered);
  }
  call.eraseFromParent();
}

}  // namespace

llvm::GlobalVariable& define_type(llvm::Module& module, std::string_view name,
                                  const TypeInfo& type) {
  if (name.empty()) detail::refuse("define_type: the name is empty");
  if (!type.descriptor) detail::refuse("define_type: the descriptor of @", name, " is null");
  llvm::Constant* const members = type_constant(module.getContext(), type);
  llvm::GlobalValue* const known = module.getNamedValue(name);
  auto* const declared = llvm::dyn_cast_or_null<llvm::GlobalVariable>(known);
  if (declared != nullptr && declared->hasInitializer() && declared->getInitializer() == members)
    return *declared;
  if (known != nullptr &&
      (declared == nullptr || !declared->isDeclaration() || declared->getAddressSpace() != 0)) {
    detail::refuse("define_type: the module has another use for @", name);
  }

  auto* const global = new llvm::GlobalVariable(module, members->getType(), /*isConstant=*/true,
                                                llvm::GlobalValue::PrivateLinkage, members);
  if (declared != nullptr) {
    declared->replaceAllUsesWith(global);
    declared->eraseFromParent();
  }
  global->setName(name);
  return *global;
}

void prepare(llvm::Module& module, const VmConfig& config) {
  const std::vector<llvm::Function*> declarations = checked_declarations(module);
  if (module.getDataLayoutStr().empty()) give_data_layout(module);
  // Without it LLVM may treat a reference as an integer, and make a memcpy of a loop of stores.
  if (!module.getDataLayout().isNonIntegralAddressSpace(kHeapAddressSpace))
    module.setDataLayout(module.getDataLayoutStr() + "-ni:1");
  for (llvm::Function& function : module) split_struct_stores(function);

  for (llvm::Function* const function : declarations) {
    add_attributes(*function);
    for (llvm::User* const user : llvm::make_early_inc_range(function->users())) {
      if (auto* const call = llvm::dyn_cast<llvm::CallInst>(user))
        simplify(*call, *operation_of(*call), config->refs);
    }
  }
}

}  // namespace weir::ir
