// The steps of lowering, in their order. Nothing changes until every function has been checked.
#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Transforms/Scalar/RewriteStatepointsForGC.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/Local.h>

#include "jit/llvm/analyses.h"
#include "jit/llvm/checks.h"
#include "jit/llvm/expansion.h"
#include "jit/llvm/exposure.h"
#include "jit/llvm/frame_marks.h"
#include "jit/llvm/normalize.h"
#include "jit/llvm/recorder.h"
#include "jit/llvm/references.h"
#include "jit/llvm/vocabulary.h"
#include "weir/llvm.h"

namespace weir::ir {
namespace {

// ---- Checking

void verify_module(const llvm::Module& module, std::string_view complaint) {
  std::string faults;
  llvm::raw_string_ostream out(faults);
  if (!llvm::verifyModule(module, &out)) return;
  // The verifier seldom names the function.
  const auto broken = llvm::find_if(module, [](const llvm::Function& function) {
    return !function.isDeclaration() && llvm::verifyFunction(function);
  });
  std::ranges::replace(faults, '\n', ' ');
  detail::refuse(complaint, broken != module.end() ? " in @" + broken->getName().str() : "", ": ",
                 llvm::StringRef(faults).trim().str());
}

Isa isa_of(const llvm::Module& module) {
  const llvm::Triple triple(module.getTargetTriple());
  if (triple.str().empty()) return kHostIsa;
  const bool is_known =
      triple.getArch() == llvm::Triple::x86_64 || triple.getArch() == llvm::Triple::aarch64;
  if (!is_known || !triple.isOSBinFormatELF() ||
      module.getDataLayout().getPointerSize(kHeapAddressSpace) != sizeof(Value)) {
    detail::refuse("the module is for ", triple.str(), ", and not for x86-64 or AArch64 with ELF");
  }
  return triple.getArch() == llvm::Triple::x86_64 ? Isa::kX64 : Isa::kA64;
}

void check_function(llvm::Function& function, Recorder& recorder) {
  check_calls(function, recorder);
  check_references(function, recorder.config()->refs);
  detail::check_frame_marks(function);
}

// Exposing changes a function, so a copy stands in for it, under its name.
void check_exposed_copy(llvm::Function& function, Recorder& recorder) {
  llvm::ValueToValueMapTy copies;
  llvm::Function* const copy = llvm::CloneFunction(&function, copies);
  copy->takeName(&function);
  function.replaceUsesWithIf(copy, [&](const llvm::Use& use) {
    const auto* const user = llvm::dyn_cast<llvm::Instruction>(use.getUser());
    return user != nullptr && user->getFunction() == copy;
  });
  const auto erase_copy = [&](llvm::Function* spent) {
    function.takeName(spent);
    spent->eraseFromParent();
  };
  const std::unique_ptr<llvm::Function, decltype(erase_copy)> owner(copy, erase_copy);
  expose_references(*copy);
  check_function(*copy, recorder);
}

// ---- Rewriting

// A barrier reads and writes more than the store that it came from, and a function that returns its
// argument may have moved it.
void forget_false_promises(llvm::Module& module) {
  const auto forget_returned = [](auto& function_or_call) {
    for (unsigned i = 0; i < function_or_call.arg_size(); i++)
      function_or_call.removeParamAttr(i, llvm::Attribute::Returned);
  };
  for (llvm::Function& function : module) {
    if (function.isIntrinsic()) continue;
    function.removeFnAttr(llvm::Attribute::Memory);
    forget_returned(function);
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      auto* const call = llvm::dyn_cast<llvm::CallBase>(&instruction);
      if (call == nullptr) continue;
      call->removeFnAttr(llvm::Attribute::Memory);
      forget_returned(*call);
    }
  }
}

// LLVM relocates every argument, and everything on both sides of an invoke. Each relocation costs
// a word in the stack map, and one in a typed landing pad is not even valid.
void drop_unused_relocations(llvm::Function& function) {
  llvm::SmallVector<llvm::WeakTrackingVH> unused;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    if (is_reference(instruction.getType()) && instruction.use_empty())
      unused.emplace_back(&instruction);
  }
  llvm::RecursivelyDeleteTriviallyDeadInstructionsPermissive(unused);
}

// Once relocations are explicit it has done its work, and a JIT wants its own layout back.
void drop_non_integral_heap(llvm::Module& module) {
  llvm::SmallVector<std::string> kept;
  for (const llvm::StringRef part : llvm::split(module.getDataLayoutStr(), '-')) {
    llvm::SmallVector<llvm::StringRef> fields(llvm::split(part, ':'));
    if (fields.front() == "ni") llvm::erase(fields, "1");
    if (fields.size() > 1 || fields.front() != "ni") kept.push_back(llvm::join(fields, ":"));
  }
  module.setDataLayout(llvm::join(kept, "-"));
}

}  // namespace

void lower(llvm::Module& module, const VmConfig& config, const LowerOptions& options) {
  verify_module(module, "the module is not valid IR");
  if (!module.getDataLayout().isNonIntegralAddressSpace(kHeapAddressSpace)) {
    detail::refuse("the module's data layout lacks ni:1: call prepare before any optimisation, ",
                   "and lower only once");
  }
  Recorder recorder(
      isa_of(module), config,
      {.force_slow_paths = options.force_slow_paths, .check_facts = options.check_facts});
  checked_declarations(module);
  std::vector<llvm::Function*> functions;
  for (llvm::Function& function : module) {
    if (!function.isDeclaration()) functions.push_back(&function);
  }
  for (llvm::Function* const function : functions) {
    hides_references(*function) ? check_exposed_copy(*function, recorder)
                                : check_function(*function, recorder);
  }

  forget_false_promises(module);
  for (llvm::Function* const function : functions) {
    expose_references(*function);
    normalize(*function);
    expand(*function, recorder);
    function->setGC(kStrategy);
  }
  Analyses analyses(module);
  llvm::RewriteStatepointsForGC().run(module, analyses.of_module);
  reveal_bases(module);
  for (llvm::Function* const function : functions) drop_unused_relocations(*function);

  for (llvm::Function* const declaration : checked_declarations(module))
    declaration->eraseFromParent();
  detail::mark_frames(module, config);
  drop_non_integral_heap(module);
  verify_module(module, "lowering has made invalid IR");
}

}  // namespace weir::ir
