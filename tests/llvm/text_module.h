// A module made of text, for tests that look at each step. It uses LLVM's C API, whose headers are
// quick to compile.
#pragma once

#include <llvm-c/Core.h>
#include <llvm-c/Error.h>
#include <llvm-c/TargetMachine.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "weir/llvm.h"
#include "weir/operands.h"

namespace weir::test {

// Each function throws an Error with LLVM's message.
class TextModule {
 public:
  // Takes the short forms of ir_text.h. The module gets the triple and the layout of `isa`.
  explicit TextModule(std::string_view text, Isa isa = kHostIsa, bool optimizes_code = true);
  TextModule(const TextModule&) = delete;
  TextModule& operator=(const TextModule&) = delete;
  ~TextModule();

  llvm::Module& operator*() const { return *reinterpret_cast<llvm::Module*>(module_); }
  LLVMModuleRef handle() const { return module_; }

  void run_passes(const char* passes = "default<O2>");
  std::string text() const;
  std::string text_of(const char* function) const;

  struct Object {
    std::string bytes;
    std::map<std::string, std::vector<std::uint8_t>> functions;  // not relocated
  };
  Object compile();

 private:
  LLVMContextRef context_ = LLVMContextCreate();
  LLVMModuleRef module_ = nullptr;
  LLVMTargetMachineRef machine_ = nullptr;
};

void throw_if_failed(LLVMErrorRef error);

}  // namespace weir::test
