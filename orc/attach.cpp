#include "orc/plugin.h"

namespace weir {

void attach_to_orc(llvm::orc::ObjectLinkingLayer& layer, Heap& heap) {
  detail::add_plugin(layer, detail::CodeHost::of(heap));
}

void attach_to_orc(llvm::orc::LLJIT& jit, Heap& heap) {
  attach_to_orc(detail::linking_layer_of(jit), heap);
}

}  // namespace weir
