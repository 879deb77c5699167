// The JITLink plugin. It knows a heap only as a CodeHost, so that libweir-llvm.so needs no copy of
// the collector.
#pragma once

#include <cstdint>
#include <functional>

#include "weir/code_info.h"
#include "weir/registration.h"

namespace llvm::orc {
class LLJIT;
class ObjectLinkingLayer;
}  // namespace llvm::orc

namespace weir::detail {

struct CodeHost {
  std::uint64_t fingerprint = 0;  // of its config
  Address exit;                   // weir_call_runtime
  // As Heap::register_code. Any thread may call it.
  std::function<Registration(Address, const CodeInfo&)> register_code;
};

void add_plugin(llvm::orc::ObjectLinkingLayer& layer, CodeHost host);

// Throws an Error if the JIT has another kind.
llvm::orc::ObjectLinkingLayer& linking_layer_of(llvm::orc::LLJIT& jit);

}  // namespace weir::detail
