// Lowers LLVM IR that uses Weir's heap. docs/llvm.md has the functions that such IR declares.
//
//   ir::define_type(module, "Node", node);
//   ir::prepare(module, heap.config());
//   ... any optimisation ...
//   ir::lower(module, heap.config());
//
// weir/llvm_orc.h runs the result. No function here touches a heap, and each throws an Error, which
// must not cross LLVM's own frames.
#pragma once

#include <string_view>

#include "weir/error.h"
#include "weir/layout.h"
#include "weir/vm_config.h"

namespace llvm {
class Function;
class GlobalVariable;
class Module;
}  // namespace llvm

namespace weir::ir {

// One of Weir's functions, such as "weir.allocate", declared in `module` if it is not yet. Throws
// for an unknown name, or if the module has declared it wrongly.
llvm::Function& declare(llvm::Module& module, std::string_view name);

// Makes the global `name` stand for `type`, as an argument of weir.allocate and its kin. The module
// may have declared it already: `@Node = external constant i8`. Throws if the name has another use.
llvm::GlobalVariable& define_type(llvm::Module& module, std::string_view name,
                                  const TypeInfo& type);

// Call it once the IR is written, and before any optimisation. It adds `ni:1` to the data layout,
// tells LLVM what Weir's functions do, and makes plain instructions of the loads and stores that
// the config allows. A module with no data layout gets that of its triple, or of this machine.
void prepare(llvm::Module& module, const VmConfig& config);

// Stress modes, as in EmitterOptions.
struct LowerOptions {
  bool force_slow_paths = false;  // allocations, polls and enqueues always call the runtime
  bool check_facts = false;       // a false fact, or a false weir.number, calls Entries::fail
};

// The last step before code generation: adds the barriers, expands Weir's functions, and makes a
// statepoint of each call that may collect. The module's triple chooses x86-64 or AArch64.
//
// IR that would leave a reference stale is refused, with the function and the instruction named,
// and the module is then unchanged.
void lower(llvm::Module& module, const VmConfig& config, const LowerOptions& options = {});

}  // namespace weir::ir
