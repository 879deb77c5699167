// From the C API's heap options to the C++ ones.
#pragma once

#include "capi/bridge.h"

namespace weir::capi {

HeapOptions heap_options(const weir_heap_options& given);

}  // namespace weir::capi
