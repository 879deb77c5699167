// Runs lowered IR (see weir/llvm.h) on LLVM's ORC, against a heap of this process.
//
//   weir::attach_to_orc(*jit, heap);
//   ... jit->addIRModule(lowered), jit->lookup("f") ...
//   mutator.call(f, mutator.thread());
#pragma once

#include "weir/heap.h"

namespace llvm::orc {
class LLJIT;
class ObjectLinkingLayer;
}  // namespace llvm::orc

namespace weir {

// From now on, the heap knows the frames of each function that the JIT links, from before its
// address can be looked up until its memory is freed. Call it once for a JIT, which must be
// destroyed before the heap is. Any thread may link or remove code, in any state.
//
// An object fails to link if it was lowered for another config, or has a frame that cannot be
// described. The reason, which names the function, goes to the session's error reporter.
void attach_to_orc(llvm::orc::ObjectLinkingLayer& layer, Heap& heap);
// Throws an Error if the JIT links with RuntimeDyld, and not with JITLink.
void attach_to_orc(llvm::orc::LLJIT& jit, Heap& heap);

}  // namespace weir
