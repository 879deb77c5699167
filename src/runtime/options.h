// Checks HeapOptions, and fills in their defaults.
#pragma once

#include "weir/heap_options.h"

namespace weir::detail {

// Throws an Error that names the option at fault.
HeapOptions complete_options(HeapOptions options);
// The same for HeapOptions::cleared_weak, once the heap has its codec.
void check_cleared_weak(Value cleared, const RefCodec& codec);

}  // namespace weir::detail
