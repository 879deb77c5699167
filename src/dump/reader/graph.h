// A dump in memory, whatever format it was read from.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "src/dump/snapshot_format.h"
#include "weir/dump.h"

namespace weir::dump {

using NodeIndex = std::uint32_t;
inline constexpr NodeIndex kRootNode = 0;
inline constexpr NodeIndex kNoNode = ~NodeIndex{0};

struct Edge {
  std::uint32_t label;  // a number or an index into the strings, as is_indexed() says
  NodeIndex to;
  EdgeKind kind;
};

// A run of the root's edges. Weir's rawheap files say which group each root is from.
struct RootRun {
  std::string group;
  std::uint64_t count = 0;
};

struct Graph {
  DumpFormat format = DumpFormat::kRawHeap2;
  std::vector<Node> nodes;  // the first is the root
  std::vector<Edge> edges;
  std::vector<std::uint32_t> first_edges = {0};  // of each node, and one past the last
  std::vector<std::string> strings;
  std::vector<RootRun> root_runs;

  NodeIndex node_count() const { return static_cast<NodeIndex>(nodes.size()); }
  std::span<const Edge> edges_of(NodeIndex node) const {
    return {edges.data() + first_edges[node], edges.data() + first_edges[node + 1]};
  }
  // False for the root and its groups.
  bool is_object(NodeIndex node) const {
    return node != kRootNode &&
           (nodes[node].kind != NodeKind::kSynthetic || nodes[node].self_bytes != 0);
  }
  std::uint32_t add_string(std::string text) {
    strings.push_back(std::move(text));
    return static_cast<std::uint32_t>(strings.size() - 1);
  }
};

// Reads a rawheap or a .heapsnapshot of any producer, told apart by content. Memory and time are in
// proportion to the input. Throws an Error that gives the offset at fault.
Graph parse_dump(std::string_view bytes, const DumpProgress& progress = {});
Graph load_dump(const std::filesystem::path& file, const DumpProgress& progress = {});

void save_snapshot(const Graph& graph, const std::filesystem::path& file,
                   const DumpProgress& progress = {});

}  // namespace weir::dump
