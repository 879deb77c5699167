// Measures the work that a young collection would have to do.
#pragma once

#include "src/gc/heap_parts.h"
#include "src/gc/parts/worker_gang.h"
#include "src/gc/policy/measurements.h"

namespace weir::detail {

// The threads' buffers are retired. It begins the card table's survey, which the caller ends.
PauseSurvey survey_heap(Pause& pause, const HeapParts& heap, WorkerGang& gang);

}  // namespace weir::detail
