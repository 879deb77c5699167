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

// The label of an element whose index the producer did not know.
inline constexpr std::uint32_t kUnknownIndex = ~std::uint32_t{0};

struct Edge {
  std::uint32_t label;  // a number or an index into the strings, as is_indexed() says
  NodeIndex to;
  EdgeKind kind;
  bool is_discounted = false;  // strong in the file, but no retainer; see v8_retainers.h
};

// A run of the root's edges. Weir's rawheap files say which group each root is from.
struct RootRun {
  std::string group;
  std::uint64_t count = 0;
};

// The edge to such a root is named with this and its group, and keeps that name in a conversion.
inline constexpr std::string_view kRootGroupPrefix = "root: ";

struct Graph {
  DumpFormat format = DumpFormat::kRawHeap2;
  std::vector<Node> nodes;  // the first is the root
  std::vector<Edge> edges;
  std::vector<std::uint32_t> first_edges = {0};  // of each node, and one past the last
  std::vector<std::string> strings;
  std::vector<RootRun> root_runs;
  bool has_hashes_in_ids = true;  // if not, an id may take all 64 bits

  NodeIndex node_count() const { return static_cast<NodeIndex>(nodes.size()); }
  std::span<const Edge> edges_of(NodeIndex node) const {
    return {edges.data() + first_edges[node], edges.data() + first_edges[node + 1]};
  }
  std::span<Edge> edges_of(NodeIndex node) {
    return {edges.data() + first_edges[node], edges.data() + first_edges[node + 1]};
  }
  std::uint64_t id_of(NodeIndex node) const {
    return has_hashes_in_ids ? nodes[node].id & kMaxId : nodes[node].id;
  }
  // 0 if it has none.
  std::uint64_t hash_of(NodeIndex node) const {
    return has_hashes_in_ids ? nodes[node].id >> kIdHashShift : 0;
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
