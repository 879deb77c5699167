// From an object that JITLink is linking to the CodeInfo of its functions. Each of these throws an
// Error for an object that the heap cannot run.
#pragma once

#include <llvm/ExecutionEngine/JITLink/JITLink.h>

#include <vector>

#include "orc/code_host.h"

namespace weir::detail {

// Each is a block of code of its own, so StackFrame::code and deoptimize go by function.
struct LinkedFunction {
  Address start;
  CodeInfo info;  // a range for each statepoint, since the frame may differ between calls

  const std::string& name() const { return info.ranges.front().name; }
};

// Before JITLink drops what nothing refers to, such as the stack maps.
void prepare_object(llvm::jitlink::LinkGraph& graph, const CodeHost& host);

// Those that have a statepoint, once the object's addresses are final.
std::vector<LinkedFunction> describe_functions(llvm::jitlink::LinkGraph& graph,
                                               const CodeHost& host);

}  // namespace weir::detail
