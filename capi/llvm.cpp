// All of libweir-llvm.so but weir::llvm. A handle of LLVM-C is the address of its C++ object.
#include "weir/llvm.h"

#include <string_view>

#include "capi/bridge.h"
#include "capi/private.h"
#include "orc/plugin.h"
#include "weir/weir_llvm.h"

namespace weir::capi {

// So that weir_last_error() tells of it.
weir_status report_current_exception() { return weir_private_report_current_exception(); }

namespace {

// This library reads the other's structs.
weir_status guarded_in_one_release(const auto& body) {
  return guarded([&] {
    if (std::string_view(weir_version()) != WEIR_VERSION)
      detail::refuse("libweir-llvm.so is of version " WEIR_VERSION ", and libweir.so of ",
                     weir_version());
    body();
  });
}

llvm::Module& module_of(LLVMOpaqueModule* module) {
  return *reinterpret_cast<llvm::Module*>(required(module, "module"));
}

}  // namespace
}  // namespace weir::capi

using namespace weir::capi;

weir_status weir_llvm_declare(LLVMOpaqueModule* module, const char* name,
                              LLVMOpaqueValue** function) {
  return guarded_in_one_release([&] {
    output(function, "function");
    llvm::Function& declared = weir::ir::declare(module_of(module), required(name, "name"));
    *function = reinterpret_cast<LLVMOpaqueValue*>(&declared);
  });
}

weir_status weir_llvm_define_type(LLVMOpaqueModule* module, const char* name, const weir_type* type,
                                  LLVMOpaqueValue** global) {
  return guarded_in_one_release([&] {
    if (global != nullptr) *global = nullptr;
    llvm::GlobalVariable& defined = weir::ir::define_type(module_of(module), required(name, "name"),
                                                          from_c(required(type, "type"))->info());
    if (global != nullptr) *global = reinterpret_cast<LLVMOpaqueValue*>(&defined);
  });
}

weir_status weir_llvm_prepare(LLVMOpaqueModule* module, const weir_config* config) {
  return guarded_in_one_release(
      [&] { weir::ir::prepare(module_of(module), required(config, "config")->config); });
}

weir_status weir_llvm_lower(LLVMOpaqueModule* module, const weir_config* config, uint32_t flags) {
  return guarded_in_one_release([&] {
    if ((flags & ~std::uint32_t{WEIR_LLVM_FORCE_SLOW_PATHS | WEIR_LLVM_CHECK_FACTS}) != 0)
      weir::detail::refuse("flags has bits that are no WEIR_LLVM_ constant");
    weir::ir::lower(module_of(module), required(config, "config")->config,
                    {.force_slow_paths = (flags & WEIR_LLVM_FORCE_SLOW_PATHS) != 0,
                     .check_facts = (flags & WEIR_LLVM_CHECK_FACTS) != 0});
  });
}

weir_status weir_llvm_attach(LLVMOrcOpaqueLLJIT* jit, weir_heap* heap) {
  return guarded_in_one_release([&] {
    weir::detail::CodeHost host;
    weir_private_code_host(required(heap, "heap"), &host);
    auto& unwrapped = *reinterpret_cast<llvm::orc::LLJIT*>(required(jit, "jit"));
    weir::detail::add_plugin(weir::detail::linking_layer_of(unwrapped), std::move(host));
  });
}
