#include "orc/plugin.h"
#include "weir/c/layouts.h"
#include "weir/llvm_orc.h"

namespace weir {

void attach_to_orc(llvm::orc::ObjectLinkingLayer& layer, Heap& heap) {
  const auto register_code = [&heap](Address start, const CodeInfo& info) {
    return heap.register_code(start, info);
  };
  detail::add_plugin(layer,
                     {heap.config().fingerprint(), Address::of(weir_call_runtime), register_code});
}

void attach_to_orc(llvm::orc::LLJIT& jit, Heap& heap) {
  attach_to_orc(detail::linking_layer_of(jit), heap);
}

}  // namespace weir
