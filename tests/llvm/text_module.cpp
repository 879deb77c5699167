#include "tests/llvm/text_module.h"

#include <llvm-c/IRReader.h>
#include <llvm-c/Object.h>
#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include "tests/llvm/ir_text.h"

namespace weir::test {
namespace {

std::string take_message(char* message) {
  std::string text = message;
  LLVMDisposeMessage(message);
  return text;
}

std::map<std::string, std::vector<std::uint8_t>> functions_in(LLVMMemoryBufferRef object) {
  std::map<std::string, std::vector<std::uint8_t>> functions;
  char* message = nullptr;
  LLVMBinaryRef binary = LLVMCreateBinary(object, nullptr, &message);
  if (binary == nullptr) detail::refuse(take_message(message));
  LLVMSectionIteratorRef section = LLVMObjectFileCopySectionIterator(binary);
  LLVMSymbolIteratorRef symbol = LLVMObjectFileCopySymbolIterator(binary);
  for (; LLVMObjectFileIsSymbolIteratorAtEnd(binary, symbol) == 0; LLVMMoveToNextSymbol(symbol)) {
    if (LLVMGetSymbolSize(symbol) == 0) continue;
    LLVMMoveToContainingSection(section, symbol);
    if (!std::string_view(LLVMGetSectionName(section)).starts_with(".text")) continue;
    const char* const first = LLVMGetSectionContents(section) + LLVMGetSymbolAddress(symbol);
    functions[LLVMGetSymbolName(symbol)].assign(first, first + LLVMGetSymbolSize(symbol));
  }
  LLVMDisposeSymbolIterator(symbol);
  LLVMDisposeSectionIterator(section);
  LLVMDisposeBinary(binary);
  return functions;
}

}  // namespace

void throw_if_failed(LLVMErrorRef error) {
  if (error == nullptr) return;
  char* const message = LLVMGetErrorMessage(error);
  const std::string text = message;
  LLVMDisposeErrorMessage(message);
  detail::refuse(text);
}

TextModule::TextModule(std::string_view text, Isa isa, bool optimizes_code) {
  LLVMInitializeAllTargetInfos();
  LLVMInitializeAllTargets();
  LLVMInitializeAllTargetMCs();
  LLVMInitializeAllAsmPrinters();
  const std::string whole = ir_text(text);
  char* message = nullptr;
  LLVMMemoryBufferRef buffer =
      LLVMCreateMemoryBufferWithMemoryRangeCopy(whole.data(), whole.size(), "test");
  if (LLVMParseIRInContext(context_, buffer, &module_, &message) != 0)
    detail::refuse(take_message(message));

  const char* const triple = isa == Isa::kX64 ? "x86_64-linux-gnu" : "aarch64-linux-gnu";
  LLVMTargetRef target = nullptr;
  if (LLVMGetTargetFromTriple(triple, &target, &message) != 0)
    detail::refuse(take_message(message));
  machine_ = LLVMCreateTargetMachine(
      target, triple, "", "", optimizes_code ? LLVMCodeGenLevelDefault : LLVMCodeGenLevelNone,
      LLVMRelocPIC, LLVMCodeModelSmall);
  LLVMSetTarget(module_, triple);
  LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine_);
  LLVMSetModuleDataLayout(module_, layout);
  LLVMDisposeTargetData(layout);
}

TextModule::~TextModule() {
  LLVMDisposeTargetMachine(machine_);
  LLVMContextDispose(context_);  // and its module
}

void TextModule::run_passes(const char* passes) {
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMPassBuilderOptionsSetLoopVectorization(options, 1);
  LLVMPassBuilderOptionsSetSLPVectorization(options, 1);
  LLVMErrorRef error = LLVMRunPasses(module_, passes, machine_, options);
  LLVMDisposePassBuilderOptions(options);
  throw_if_failed(error);
}

std::string TextModule::text() const { return take_message(LLVMPrintModuleToString(module_)); }

std::string TextModule::text_of(const char* function) const {
  LLVMValueRef found = LLVMGetNamedFunction(module_, function);
  if (found == nullptr) detail::refuse("the module has no @", function);
  return take_message(LLVMPrintValueToString(found));
}

TextModule::Object TextModule::compile() {
  char* message = nullptr;
  LLVMMemoryBufferRef buffer = nullptr;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine_, module_, LLVMObjectFile, &message, &buffer) !=
      0)
    detail::refuse(take_message(message));
  Object object{{LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)}, functions_in(buffer)};
  LLVMDisposeMemoryBuffer(buffer);
  return object;
}

}  // namespace weir::test
