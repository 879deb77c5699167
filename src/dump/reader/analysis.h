// The questions that `weir dump` answers.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "src/dump/reader/dominators.h"
#include "src/dump/reader/graph.h"

namespace weir::dump {

struct TypeTotals {
  std::string_view name;  // in the graph
  std::uint64_t count = 0;
  std::uint64_t shallow_bytes = 0;
  std::uint64_t native_bytes = 0;
  // Of the objects that no other object of this type dominates, so nothing counts twice.
  std::uint64_t retained_bytes = 0;
};

// One for each type name, the largest retained size first.
std::vector<TypeTotals> totals_by_type(const Graph& graph, const DominatorTree& tree);

// The objects that no strong path leads to. totals_by_type() counts them too.
struct Unreachable {
  std::uint64_t count = 0;
  std::uint64_t shallow_bytes = 0;
};

Unreachable count_unreachable(const Graph& graph, const DominatorTree& tree);

// The objects that retain the most, largest first. One that is dominated by an object of its own
// type is left out, or a long list would fill every place.
std::vector<NodeIndex> largest_retainers(const Graph& graph, const DominatorTree& tree,
                                         std::size_t count);

// By its whole id, or else by its lower half. kNoNode if there is none.
NodeIndex find_node(const Graph& graph, std::uint64_t id);

struct PathStep {
  NodeIndex node;
  const Edge* edge = nullptr;   // that leads to it, except for a root
  std::string_view group = {};  // of a root
  bool has_group_node = false;  // the root hangs from a node that stands for its group

  // ".next", "[3]" or the group.
  std::string label(const Graph& graph) const;
};

// The fewest retaining edges from a root to `target`; the first step is that root. Empty if there
// is no such path.
std::vector<PathStep> shortest_path(const Graph& graph, NodeIndex target);

}  // namespace weir::dump
