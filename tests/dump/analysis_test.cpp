#include "src/dump/reader/analysis.h"

#include <gmock/gmock.h>

#include <random>

#include "tests/dump/support.h"

namespace weir::dump::test {
namespace {

struct NodeSketch {
  std::string type;
  std::uint64_t size_bytes;
  std::vector<Edge> edges = {};
};

Edge strong_to(NodeIndex node) { return {0, node, EdgeKind::kProperty}; }
Edge weak_to(NodeIndex node) { return {0, node, EdgeKind::kWeak}; }

// A node's id is its index, and every edge is called "f".
Graph sketch_graph(const std::vector<NodeSketch>& nodes) {
  Graph graph;
  graph.add_string("f");
  for (const auto& [type, size_bytes, edges] : nodes) {
    const std::uint32_t name = graph.add_string(type);
    graph.nodes.push_back({.id = graph.nodes.size(),
                           .self_bytes = size_bytes,
                           .name = name,
                           .type_name = name,
                           .kind = size_bytes == 0 ? NodeKind::kSynthetic : NodeKind::kObject});
    graph.edges.insert(graph.edges.end(), edges.begin(), edges.end());
    graph.first_edges.push_back(static_cast<std::uint32_t>(graph.edges.size()));
  }
  return graph;
}

std::uint64_t bytes_reached_without(const Graph& graph, NodeIndex removed) {
  std::vector<bool> is_seen(graph.nodes.size());
  std::uint64_t bytes = 0;
  for (std::vector<NodeIndex> work = {kRootNode}; !work.empty();) {
    const NodeIndex node = work.back();
    work.pop_back();
    if (node == removed || is_seen[node]) continue;
    is_seen[node] = true;
    bytes += graph.nodes[node].self_bytes;
    for (const Edge& edge : graph.edges_of(node)) {
      if (edge.kind != EdgeKind::kWeak) work.push_back(edge.to);
    }
  }
  return bytes;
}

TEST(DumpAnalysis, ARetainedSizeIsWhatRemovingTheNodeWouldFree) {
  for (std::uint32_t seed = 0; seed < 200; ++seed) {
    std::mt19937_64 random(seed);
    const std::uint64_t count = 2 + random() % 40;
    std::vector<NodeSketch> nodes;
    for (std::uint64_t i = 0; i < count; ++i) {
      nodes.push_back({"T", 1 + random() % 100000});
      for (std::uint64_t n = random() % (3 + seed % 3) + (i == 0 ? 1 : 0); n > 0; --n) {
        const auto to = static_cast<NodeIndex>(random() % count);
        nodes.back().edges.push_back(random() % 8 == 0 ? weak_to(to) : strong_to(to));
      }
    }
    const Graph graph = sketch_graph(nodes);
    const DominatorTree tree = find_dominators(graph);
    const std::uint64_t all = bytes_reached_without(graph, kNoNode);
    for (NodeIndex node = 1; node < count; ++node) {
      const std::uint64_t freed = all - bytes_reached_without(graph, node);
      ASSERT_EQ(tree.retained_bytes[node], freed == 0 ? nodes[node].size_bytes : freed)
          << "seed " << seed << ", node " << node;
    }
  }
}

TEST(DumpAnalysis, TakesADoublyLinkedListOfAnyLength) {
  constexpr NodeIndex kLength = 100'000;
  std::vector<NodeSketch> nodes = {{"", 0, {strong_to(1)}}};
  for (NodeIndex i = 1; i <= kLength; ++i) {
    nodes.push_back({"Link", 8, {strong_to(i % kLength + 1), strong_to(std::max(i - 1, 1U))}});
  }
  const Graph graph = sketch_graph(nodes);
  const DominatorTree tree = find_dominators(graph);
  EXPECT_EQ(tree.retained_bytes[kLength / 2 + 1], 4 * kLength);
  EXPECT_EQ(totals_by_type(graph, tree).at(0).retained_bytes, 8 * kLength);
  EXPECT_EQ(shortest_path(graph, kLength).size(), kLength);
}

// Two lists share a Blob, and the first owns another. Nothing holds the last node strongly.
Graph shared_blob_graph() {
  return sketch_graph({{"", 0, {strong_to(1)}},
                       {"globals", 0, {strong_to(2), strong_to(4)}},
                       {"Link", 10, {strong_to(3), weak_to(7)}},
                       {"Link", 10, {strong_to(5), strong_to(6)}},
                       {"Link", 10, {strong_to(5), weak_to(6)}},
                       {"Blob", 1000},
                       {"Blob", 100},
                       {"Ghost", 1}});
}

TEST(DumpAnalysis, CountsNothingTwiceWithinAType) {
  const Graph graph = shared_blob_graph();
  const DominatorTree tree = find_dominators(graph);
  Lines rows;
  for (const TypeTotals& type : totals_by_type(graph, tree)) {
    rows.push_back(
        concat(type.name, " ", type.count, " ", type.shallow_bytes, " ", type.retained_bytes));
  }
  EXPECT_THAT(rows, testing::ElementsAre("Blob 2 1100 1100", "Link 3 30 130", "Ghost 1 1 1"));
  EXPECT_THAT(largest_retainers(graph, tree, 4), testing::ElementsAre(5, 2, 6, 4));
}

TEST(DumpAnalysis, FindsTheShortestStrongPath) {
  const Graph graph = shared_blob_graph();
  const auto path_to = [&](NodeIndex node) {
    std::string text;
    for (const PathStep& step : shortest_path(graph, node))
      text += concat(step.label(graph), ":", step.node);
    return text;
  };
  EXPECT_EQ(path_to(5), "globals:4.f:5");
  EXPECT_EQ(path_to(6), "globals:2.f:3.f:6");
  EXPECT_EQ(path_to(7), "");
}

TEST(DumpAnalysis, FindsANodeByItsIdWithOrWithoutTheHash) {
  Graph graph = shared_blob_graph();
  graph.nodes[3].id |= std::uint64_t{0xbeef} << 32;
  EXPECT_EQ(find_node(graph, 3), 3);
  EXPECT_EQ(find_node(graph, graph.nodes[3].id), 3);
  EXPECT_EQ(find_node(graph, 99), kNoNode);
}

}  // namespace
}  // namespace weir::dump::test
