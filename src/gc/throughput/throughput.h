// The throughput collector: young copying and full compaction, both in pauses.
#pragma once

#include "src/gc/garbage_collector.h"

namespace weir::detail {

extern const CollectorTraits kThroughputTraits;

}  // namespace weir::detail
