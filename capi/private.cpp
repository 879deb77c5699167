#include "capi/private.h"

#include "capi/bridge.h"

weir_status weir_private_report_current_exception() {
  return weir::capi::report_current_exception();
}

void weir_private_code_host(weir_heap* heap, weir::detail::CodeHost* host) {
  *host = weir::detail::CodeHost::of(heap->heap);
}
