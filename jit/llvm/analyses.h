// The analyses that the two passes of LLVM's which lowering runs ask for.
#pragma once

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PassInstrumentation.h>
#include <llvm/IR/PassManager.h>
#include <llvm/TargetParser/Triple.h>

namespace weir::ir {

// They know no target, so no masked access is legal. They know no library either: LLVM would take
// any function that has the name and type of one of libc's never to collect.
struct Analyses {
  explicit Analyses(const llvm::Module& module) {
    llvm::TargetLibraryInfoImpl library{llvm::Triple(module.getTargetTriple())};
    library.disableAllFunctions();
    of_functions.registerPass([&] { return llvm::TargetLibraryAnalysis(library); });
    of_functions.registerPass([] { return llvm::TargetIRAnalysis(); });
    of_functions.registerPass([] { return llvm::DominatorTreeAnalysis(); });
    of_functions.registerPass([] { return llvm::PassInstrumentationAnalysis(); });
    of_module.registerPass([] { return llvm::PassInstrumentationAnalysis(); });
    of_module.registerPass(
        [this] { return llvm::FunctionAnalysisManagerModuleProxy(of_functions); });
  }

  llvm::FunctionAnalysisManager of_functions;
  llvm::ModuleAnalysisManager of_module;
};

}  // namespace weir::ir
