// The JITLink plugin.
#pragma once

#include "orc/code_host.h"
#include "weir/llvm_orc.h"

namespace weir::detail {

void add_plugin(llvm::orc::ObjectLinkingLayer& layer, CodeHost host);

// Throws an Error if the JIT has another kind.
llvm::orc::ObjectLinkingLayer& linking_layer_of(llvm::orc::LLJIT& jit);

}  // namespace weir::detail
