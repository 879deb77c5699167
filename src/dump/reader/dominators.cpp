// Lengauer and Tarjan's algorithm with path compression: O(edges log nodes) on any graph, and no
// recursion, as a heap may be one long list.
#include "src/dump/reader/dominators.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "src/dump/ticker.h"

namespace weir::dump {
namespace {

// A reachable node, by its position in depth-first preorder. The root is 0.
using Vertex = std::uint32_t;
constexpr Vertex kNoVertex = ~Vertex{0};

struct Preorder {
  std::vector<Vertex> vertices;  // by node
  std::vector<NodeIndex> nodes;  // by vertex
  std::vector<Vertex> parents;   // by vertex
};

Preorder search_depth_first(const Graph& graph, const DumpProgress& progress) {
  Preorder order{std::vector<Vertex>(graph.nodes.size(), kNoVertex), {kRootNode}, {0}};
  order.vertices[kRootNode] = 0;
  std::vector<std::uint32_t> next_edges = graph.first_edges;
  Ticker ticker(progress, "searching", graph.nodes.size());

  for (NodeIndex node = kRootNode;;) {
    if (next_edges[node] == graph.first_edges[node + 1]) {
      if (node == kRootNode) return order;
      node = order.nodes[order.parents[order.vertices[node]]];
      continue;
    }
    const Edge& edge = graph.edges[next_edges[node]++];
    if (!is_retaining(node, edge) || order.vertices[edge.to] != kNoVertex) continue;
    ticker.reach(order.nodes.size());
    order.vertices[edge.to] = static_cast<Vertex>(order.nodes.size());
    order.nodes.push_back(edge.to);
    order.parents.push_back(order.vertices[node]);
    node = edge.to;
  }
}

class Predecessors {
 public:
  Predecessors(const Graph& graph, const Preorder& order) : starts_(order.nodes.size() + 1) {
    const auto for_each_edge = [&](auto visit) {
      for (NodeIndex node = 0; node < graph.node_count(); ++node) {
        if (order.vertices[node] == kNoVertex) continue;
        for (const Edge& edge : graph.edges_of(node)) {
          if (is_retaining(node, edge)) visit(order.vertices[node], order.vertices[edge.to]);
        }
      }
    };
    // A counting sort that fills each range from its end.
    for_each_edge([&](Vertex /*from*/, Vertex to) { ++starts_[to]; });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    all_.resize(starts_.back());
    for_each_edge([&](Vertex from, Vertex to) { all_[--starts_[to]] = from; });
  }

  std::span<const Vertex> of(Vertex vertex) const {
    return {all_.data() + starts_[vertex], all_.data() + starts_[vertex + 1]};
  }

 private:
  std::vector<std::uint32_t> starts_;
  std::vector<Vertex> all_;
};

// The vertices handled so far, each linked to its parent.
class Forest {
 public:
  explicit Forest(const std::vector<Vertex>& semidominators)
      : semidominators_(semidominators),
        ancestors_(semidominators.size(), kNoVertex),
        labels_(semidominators) {}

  void link(Vertex parent, Vertex child) { ancestors_[child] = parent; }

  // The vertex with the least semidominator on the way up, the tree's root left out.
  Vertex evaluate(Vertex vertex) {
    if (ancestors_[vertex] == kNoVertex) return vertex;
    for (Vertex v = vertex; ancestors_[ancestors_[v]] != kNoVertex; v = ancestors_[v]) {
      path_.push_back(v);
    }
    for (; !path_.empty(); path_.pop_back()) {
      const Vertex v = path_.back();
      const Vertex above = ancestors_[v];
      if (semidominators_[labels_[above]] < semidominators_[labels_[v]])
        labels_[v] = labels_[above];
      ancestors_[v] = ancestors_[above];
    }
    return labels_[vertex];
  }

 private:
  const std::vector<Vertex>& semidominators_;
  std::vector<Vertex> ancestors_;
  std::vector<Vertex> labels_;
  std::vector<Vertex> path_;
};

std::vector<Vertex> immediate_dominators(const Graph& graph, const Preorder& order,
                                         const DumpProgress& progress) {
  const auto count = static_cast<Vertex>(order.nodes.size());
  const Predecessors predecessors(graph, order);
  std::vector<Vertex> semi(count);
  std::iota(semi.begin(), semi.end(), 0);
  Forest forest(semi);
  std::vector<Vertex> dominators(count, 0);
  // For each vertex, a list of those that it semidominates.
  std::vector<Vertex> bucket_heads(count, kNoVertex);
  std::vector<Vertex> bucket_links(count, kNoVertex);
  Ticker ticker(progress, "finding dominators", count);

  for (Vertex w = count - 1; w > 0; --w) {
    ticker.reach(count - w);
    for (const Vertex v : predecessors.of(w)) semi[w] = std::min(semi[w], semi[forest.evaluate(v)]);
    bucket_links[w] = std::exchange(bucket_heads[semi[w]], w);

    // Each vertex that the parent semidominates has it as its dominator, or shares another's.
    const Vertex parent = order.parents[w];
    forest.link(parent, w);
    for (Vertex v = std::exchange(bucket_heads[parent], kNoVertex); v != kNoVertex;
         v = bucket_links[v]) {
      const Vertex least = forest.evaluate(v);
      dominators[v] = semi[least] < semi[v] ? least : parent;
    }
  }
  for (Vertex w = 1; w < count; ++w) {
    if (dominators[w] != semi[w]) dominators[w] = dominators[dominators[w]];
  }
  return dominators;
}

}  // namespace

DominatorTree find_dominators(const Graph& graph, const DumpProgress& progress) {
  const Preorder order = search_depth_first(graph, progress);
  const std::vector<Vertex> dominators = immediate_dominators(graph, order, progress);

  DominatorTree tree{std::vector<NodeIndex>(graph.nodes.size(), kRootNode),
                     std::vector<std::uint64_t>(graph.nodes.size()),
                     std::vector<bool>(graph.nodes.size())};
  for (NodeIndex node = 0; node < graph.node_count(); ++node) {
    tree.is_reachable[node] = order.vertices[node] != kNoVertex;
    tree.retained_bytes[node] = graph.nodes[node].self_bytes;
    if (!tree.is_reachable[node]) tree.retained_bytes[kRootNode] += graph.nodes[node].self_bytes;
  }
  // A dominator comes before all that it dominates.
  for (std::size_t vertex = order.nodes.size() - 1; vertex > 0; --vertex) {
    const NodeIndex node = order.nodes[vertex];
    tree.dominators[node] = order.nodes[dominators[vertex]];
    tree.retained_bytes[tree.dominators[node]] += tree.retained_bytes[node];
  }
  return tree;
}

}  // namespace weir::dump
