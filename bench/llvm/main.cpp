// Runs trees.ll through LLVM at O2, as `weir run trees --pretouch --json` runs the emitted
// workload.
//
// usage: weir-llvm-trees COLLECTOR [LLVM_OPTION...]
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Support.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include <cstdio>
#include <memory>

#include "tools/workloads/report.h"
#include "weir/detail/message.h"
#include "weir/llvm.h"
#include "weir/llvm_orc.h"

namespace weir::workloads {
namespace {

void check(LLVMErrorRef error) {
  if (error != nullptr) detail::refuse(LLVMGetErrorMessage(error));
}

LLVMModuleRef read_trees() {
  LLVMMemoryBufferRef text = nullptr;
  LLVMModuleRef module = nullptr;
  char* fault = nullptr;
  if (LLVMCreateMemoryBufferWithContentsOfFile(WEIR_TREES_IR, &text, &fault) != 0 ||
      LLVMParseIRInContext(LLVMContextCreate(), text, &module, &fault) != 0)
    detail::refuse(WEIR_TREES_IR ": ", fault);
  return module;
}

Program compile_trees(Heap& heap, const Schema& schema) {
  LLVMModuleRef module = read_trees();
  llvm::Module& unwrapped = *reinterpret_cast<llvm::Module*>(module);
  ir::define_type(unwrapped, "Node", schema.node.type);
  ir::prepare(unwrapped, heap.config());
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  check(LLVMRunPasses(module, "default<O2>", nullptr, options));
  LLVMDisposePassBuilderOptions(options);
  ir::lower(unwrapped, heap.config());

  LLVMOrcLLJITRef handle = nullptr;
  check(LLVMOrcCreateLLJIT(&handle, nullptr));
  const std::shared_ptr<LLVMOrcOpaqueLLJIT> jit(handle, LLVMOrcDisposeLLJIT);
  attach_to_orc(*reinterpret_cast<llvm::orc::LLJIT*>(handle), heap);
  // The context that it is given only serves as a lock.
  check(LLVMOrcLLJITAddLLVMIRModule(
      handle, LLVMOrcLLJITGetMainJITDylib(handle),
      LLVMOrcCreateNewThreadSafeModule(module, LLVMOrcCreateNewThreadSafeContext())));
  LLVMOrcExecutorAddress address = 0;
  check(LLVMOrcLLJITLookup(handle, &address, "trees"));

  using Mark = void(Marks*);
  auto* const trees =
      reinterpret_cast<std::uint64_t (*)(Thread, Marks*, std::uint64_t, Mark*, Mark*)>(address);
  return [jit, trees](Mutator& mutator, Marks& marks, std::uint64_t n) {
    return mutator.call(
        trees, mutator.thread(), &marks, n, +[](Marks* given) { given->start(); },
        +[](Marks* given) { given->stop(); });
  };
}

}  // namespace
}  // namespace weir::workloads

int main(int count, char** arguments) try {
  if (count < 2) weir::detail::refuse("usage: weir-llvm-trees COLLECTOR [LLVM_OPTION...]");
  LLVMInitializeNativeTarget();
  LLVMInitializeNativeAsmPrinter();
  LLVMInitializeNativeAsmParser();
  LLVMParseCommandLineOptions(count - 1, arguments + 1, nullptr);

  weir::workloads::RunOptions options{.make_program = weir::workloads::compile_trees};
  options.heap.collector = weir::parse_collector(arguments[1]);
  options.heap.pretouch = true;
  std::puts(weir::workloads::to_json(options, weir::workloads::run(options), {}).c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "weir-llvm-trees: %s\n", error.what());
  return 1;
}
