// The strong edges of a V8 snapshot that DevTools does not count as retainers.
#pragma once

#include "src/dump/reader/graph.h"

namespace weir::dump {

// Sets `is_discounted` on two kinds of edge, each of which would hide an object's real owner:
// - From a WeakMap's table to a value. The key has an edge to the value too, and so retains it.
// - From the VM's side (its stack, handles and caches) to what the program's globals reach.
// Other producers' graphs have neither.
void discount_v8_retainers(Graph& graph);

}  // namespace weir::dump
