#include "src/dump/reader/analysis.h"

#include <algorithm>
#include <deque>
#include <map>
#include <tuple>
#include <utility>

#include "weir/detail/message.h"

namespace weir::dump {
namespace {

// Visits the dominator tree in preorder, without recursion.
void walk_tree(const DominatorTree& tree, auto enter, auto leave) {
  const auto count = static_cast<NodeIndex>(tree.dominators.size());
  std::vector<NodeIndex> first_children(count, kNoNode);
  std::vector<NodeIndex> siblings(count, kNoNode);
  for (NodeIndex node = count - 1; node != kRootNode; --node) {
    siblings[node] = std::exchange(first_children[tree.dominators[node]], node);
  }

  for (NodeIndex node = kRootNode;;) {
    const NodeIndex child = first_children[node];
    if (child != kNoNode) {
      first_children[node] = siblings[child];
      enter(node = child);
    } else if (node != kRootNode) {
      leave(node);
      node = tree.dominators[node];
    } else {
      return;
    }
  }
}

// Numbers the type names of a graph. Equal names get one number, wherever their strings are.
class TypeNumbers {
 public:
  explicit TypeNumbers(const Graph& graph) : graph_(graph), by_string_(graph.strings.size()) {
    std::vector<bool> is_numbered(graph.strings.size());
    std::map<std::string_view, std::uint32_t> by_name;
    for (const Node& node : graph.nodes) {
      if (is_numbered[node.type_name]) continue;
      is_numbered[node.type_name] = true;
      const auto [entry, is_new] = by_name.emplace(graph.strings[node.type_name], count_);
      by_string_[node.type_name] = entry->second;
      count_ += is_new ? 1 : 0;
    }
  }

  std::uint32_t count() const { return count_; }
  std::uint32_t of(NodeIndex node) const { return by_string_[graph_.nodes[node].type_name]; }

 private:
  const Graph& graph_;
  std::vector<std::uint32_t> by_string_;
  std::uint32_t count_ = 0;
};

// Calls visit(node, is_outermost) for each object.
void for_each_object(const Graph& graph, const DominatorTree& tree, const TypeNumbers& types,
                     auto visit) {
  std::vector<std::uint32_t> depths(types.count());
  walk_tree(
      tree,
      [&](NodeIndex node) {
        if (graph.is_object(node)) visit(node, depths[types.of(node)]++ == 0);
      },
      [&](NodeIndex node) {
        if (graph.is_object(node)) --depths[types.of(node)];
      });
}

// For an edge of the root.
std::string_view group_named_by(const Graph& graph, const Edge& edge) {
  if (edge.kind != EdgeKind::kShortcut) return "root";
  const std::string_view name = graph.strings[edge.label];
  return name.starts_with(kRootGroupPrefix) ? name.substr(kRootGroupPrefix.size()) : "root";
}

struct Arrival {
  NodeIndex from = kNoNode;
  std::uint32_t edge = 0;
};

// Breadth first. Nodes that are not objects cost nothing, so that a root in a group is as near as
// one that is not.
std::vector<Arrival> search_breadth_first(const Graph& graph, NodeIndex target) {
  std::vector<Arrival> arrivals(graph.nodes.size());
  arrivals[kRootNode].from = kRootNode;
  std::deque<NodeIndex> queue = {kRootNode};
  while (!queue.empty() && arrivals[target].from == kNoNode) {
    const NodeIndex node = queue.front();
    queue.pop_front();
    for (std::uint32_t i = graph.first_edges[node]; i < graph.first_edges[node + 1]; ++i) {
      const Edge& edge = graph.edges[i];
      if (!is_retaining(node, edge) || arrivals[edge.to].from != kNoNode) continue;
      arrivals[edge.to] = {node, i};
      graph.is_object(edge.to) ? queue.push_back(edge.to) : queue.push_front(edge.to);
    }
  }
  return arrivals;
}

}  // namespace

std::vector<TypeTotals> totals_by_type(const Graph& graph, const DominatorTree& tree) {
  const TypeNumbers types(graph);
  std::vector<TypeTotals> all(types.count());
  for_each_object(graph, tree, types, [&](NodeIndex node, bool is_outermost) {
    TypeTotals& totals = all[types.of(node)];
    totals.name = graph.strings[graph.nodes[node].type_name];
    totals.count += 1;
    totals.shallow_bytes += graph.nodes[node].self_bytes;
    totals.native_bytes += graph.nodes[node].native_bytes;
    if (is_outermost) totals.retained_bytes += tree.retained_bytes[node];
  });

  std::erase_if(all, [](const TypeTotals& totals) { return totals.count == 0; });
  std::ranges::sort(all, [](const TypeTotals& a, const TypeTotals& b) {
    return std::tie(b.retained_bytes, a.name) < std::tie(a.retained_bytes, b.name);
  });
  return all;
}

Unreachable count_unreachable(const Graph& graph, const DominatorTree& tree) {
  Unreachable total;
  for (NodeIndex node = 0; node < graph.node_count(); ++node) {
    if (tree.is_reachable[node] || !graph.is_object(node)) continue;
    total.count += 1;
    total.shallow_bytes += graph.nodes[node].self_bytes;
  }
  return total;
}

std::vector<NodeIndex> largest_retainers(const Graph& graph, const DominatorTree& tree,
                                         std::size_t count) {
  std::vector<NodeIndex> nodes;
  for_each_object(graph, tree, TypeNumbers(graph), [&](NodeIndex node, bool is_outermost) {
    if (is_outermost) nodes.push_back(node);
  });
  const auto end = nodes.begin() + static_cast<std::ptrdiff_t>(std::min(count, nodes.size()));
  std::partial_sort(nodes.begin(), end, nodes.end(), [&](NodeIndex a, NodeIndex b) {
    return std::tie(tree.retained_bytes[b], a) < std::tie(tree.retained_bytes[a], b);
  });
  nodes.erase(end, nodes.end());
  return nodes;
}

NodeIndex find_node(const Graph& graph, std::uint64_t id) {
  for (const std::uint64_t mask : {~std::uint64_t{0}, kMaxId}) {
    for (NodeIndex node = 0; node < graph.node_count(); ++node) {
      if ((graph.nodes[node].id & mask) == id) return node;
    }
  }
  return kNoNode;
}

std::string PathStep::label(const Graph& graph) const {
  if (edge == nullptr) return std::string(group);
  if (!is_indexed(edge->kind)) return detail::concat(".", graph.strings[edge->label]);
  return edge->label == kUnknownIndex ? "[?]" : detail::concat("[", edge->label, "]");
}

std::vector<PathStep> shortest_path(const Graph& graph, NodeIndex target) {
  if (target == kRootNode) return {{.node = kRootNode, .group = "root"}};
  const std::vector<Arrival> arrivals = search_breadth_first(graph, target);
  if (arrivals[target].from == kNoNode) return {};

  std::vector<PathStep> path;
  for (NodeIndex node = target;; node = arrivals[node].from) {
    const auto [from, edge] = arrivals[node];
    if (from == kRootNode) {
      path.push_back({.node = node, .group = group_named_by(graph, graph.edges[edge])});
      break;
    }
    if (!graph.is_object(from)) {
      path.push_back(
          {.node = node, .group = graph.strings[graph.nodes[from].name], .has_group_node = true});
      break;
    }
    path.push_back({.node = node, .edge = &graph.edges[edge]});
  }
  std::ranges::reverse(path);
  return path;
}

}  // namespace weir::dump
