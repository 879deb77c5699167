// The table of collectors.
#pragma once

#include "src/gc/garbage_collector.h"

namespace weir::detail {

// Throws an Error if `collector` is not one of the enumerators.
const CollectorTraits& traits_of(Collector collector);

}  // namespace weir::detail
