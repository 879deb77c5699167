// How lowered IR calls C++ that may collect.
#pragma once

namespace llvm {
class CallBase;
class Value;
}  // namespace llvm

namespace weir::detail {

// Replaces a call or invoke of a C function, of any signature, by one that links an exit record
// into `thread` while the function runs. Gives the new call, which has the old one's bundles and
// function attributes, and is yet to become a statepoint.
//
// It may add a function to the module, and an alloca to the caller. That holds the arguments, and
// so perhaps references, but never across a safepoint.
llvm::CallBase* route_through_exit(llvm::CallBase& call, llvm::Value* thread);

}  // namespace weir::detail
