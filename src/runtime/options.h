// Checks HeapOptions, and fills in their defaults.
#pragma once

#include "weir/heap_options.h"

namespace weir::detail {

// Throws an Error that names the option at fault.
HeapOptions complete_options(HeapOptions options);

}  // namespace weir::detail
