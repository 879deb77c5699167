// What libweir.so exports for libweir-llvm.so. It is no interface: the two are of one release.
#pragma once

#include "orc/code_host.h"
#include "weir/weir.h"

extern "C" {
// As weir::capi::report_current_exception.
weir_status weir_private_report_current_exception();
void weir_private_code_host(weir_heap* heap, weir::detail::CodeHost* host);
}
