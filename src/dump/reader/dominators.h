// Who keeps what alive.
#pragma once

#include <cstdint>
#include <vector>

#include "src/dump/reader/graph.h"

namespace weir::dump {

// Whether an edge keeps its target alive, by the rule of DevTools and memlab.
constexpr bool is_retaining(NodeIndex from, const Edge& edge) {
  if (edge.is_discounted || edge.kind == EdgeKind::kWeak) return false;
  return edge.kind != EdgeKind::kShortcut || from == kRootNode;
}

// A node's dominator is the nearest node that every path from the root to it passes through. Its
// retained size is its own and that of all that it dominates. A node that no path reaches counts
// as a child of the root that retains only itself.
struct DominatorTree {
  std::vector<NodeIndex> dominators;  // by node; the root's is the root
  std::vector<std::uint64_t> retained_bytes;
  std::vector<bool> is_reachable;
};

DominatorTree find_dominators(const Graph& graph, const DumpProgress& progress = {});

}  // namespace weir::dump
