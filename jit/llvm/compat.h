// All that differs between the versions of LLVM, from 19 on, for the code in this folder.
#pragma once

#include <llvm/Config/llvm-config.h>
#include <llvm/IR/Attributes.h>
#include <llvm/Support/ModRef.h>

namespace weir::ir::compat {

inline llvm::Attribute no_capture(llvm::LLVMContext& context) {
#if LLVM_VERSION_MAJOR >= 21
  return llvm::Attribute::getWithCaptureInfo(context, llvm::CaptureInfo::none());
#else
  return llvm::Attribute::get(context, llvm::Attribute::NoCapture);
#endif
}

}  // namespace weir::ir::compat
