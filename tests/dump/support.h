// What the dump tests share: scratch files, and graphs as lines that are easy to compare.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "src/dump/reader/graph.h"
#include "weir/detail/message.h"

namespace weir::dump::test {

using detail::concat;
using Lines = std::vector<std::string>;

inline constexpr DumpFormat kAllFormats[] = {DumpFormat::kRawHeap1, DumpFormat::kRawHeap2,
                                             DumpFormat::kHeapSnapshot};

class ScratchFolder {
 public:
  ScratchFolder() {
    std::string pattern = std::filesystem::temp_directory_path() / "weir-dump-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
    path_ = pattern;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(path_); }

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }
  Lines list() const {
    Lines names;
    for (const auto& entry : std::filesystem::directory_iterator(path_)) {
      names.push_back(entry.path().filename());
    }
    return names;
  }

 private:
  std::filesystem::path path_;
};

inline std::string read_file(const std::filesystem::path& file) {
  std::ostringstream bytes;
  bytes << std::ifstream(file, std::ios::binary).rdbuf();
  return bytes.str();
}

inline void write_file(const std::filesystem::path& file, const std::string& bytes) {
  std::ofstream(file, std::ios::binary) << bytes;
}

inline std::filesystem::path fixture(const std::string& name) {
  return std::filesystem::path(WEIR_DUMP_FIXTURES) / name;
}

// "7 car 9", "7 [2] 9", "7 weak:referent 9"
inline std::string edge_line(const Graph& graph, NodeIndex from, const Edge& edge) {
  const std::string label = is_indexed(edge.kind)          ? concat("[", edge.label, "]")
                            : edge.kind == EdgeKind::kWeak ? "weak:" + graph.strings[edge.label]
                                                           : graph.strings[edge.label];
  return concat(graph.nodes[from].id, " ", label, " ", graph.nodes[edge.to].id);
}

inline Lines edge_lines(const Graph& graph) {
  Lines lines;
  for (NodeIndex node = 0; node < graph.node_count(); ++node) {
    for (const Edge& edge : graph.edges_of(node)) lines.push_back(edge_line(graph, node, edge));
  }
  return lines;
}

// "7 Pair 'top' 24+0": id, type, name, size and native size.
inline std::string node_line(std::uint64_t id, std::string_view type, std::string_view name,
                             std::uint64_t size_bytes, std::uint64_t native_bytes) {
  return concat(id, " ", type, " '", name, "' ", size_bytes, "+", native_bytes);
}

inline std::string node_line(const Graph& graph, const Node& node) {
  return node_line(node.id, graph.strings[node.type_name], graph.strings[node.name],
                   node.self_bytes, node.native_bytes);
}

// Whether a node of one of Weir's dumps is an object of the heap.
inline bool is_from_heap(const Node& node) { return node.id % 2 == 1 && node.id != kRootId; }

// What one of Weir's dumps says of the heap: objects, their edges, and "GROUP: ID" for each root.
inline Lines heap_lines(const Graph& graph) {
  Lines lines;
  for (NodeIndex index = 1; index < graph.node_count(); ++index) {
    const Node& node = graph.nodes[index];
    if (is_from_heap(node)) lines.push_back(node_line(graph, node));
    for (const Edge& edge : graph.edges_of(index)) {
      const Node& target = graph.nodes[edge.to];
      if (!is_from_heap(target)) continue;
      lines.push_back(is_from_heap(node) ? edge_line(graph, index, edge)
                                         : concat(graph.strings[node.name], ": ", target.id));
    }
  }
  auto root = graph.edges_of(kRootNode).begin();
  for (const RootRun& run : graph.root_runs) {
    for (std::uint64_t i = 0; i < run.count; ++i) {
      lines.push_back(concat(run.group, ": ", graph.nodes[root++->to].id));
    }
  }
  return lines;
}

}  // namespace weir::dump::test
