// Any bytes give an Error with an offset, or a sound graph of proportionate size that every
// analysis can work on.
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string>
#include <string_view>

#include "src/dump/rawheap_format.h"
#include "src/dump/reader/analysis.h"
#include "src/dump/text.h"

namespace {

using namespace weir::dump;

void require(bool condition) {
  if (!condition) std::abort();
}

bool has_controls(std::string_view text) {
  for (const char byte : text) {
    if (static_cast<unsigned char>(byte) < 0x20 || byte == 0x7f) return true;
  }
  return false;
}

void check_graph(const Graph& graph, std::size_t file_bytes) {
  require(graph.nodes.size() <= file_bytes && graph.edges.size() <= 2 * file_bytes);
  require(graph.first_edges.size() == graph.nodes.size() + 1);
  require(graph.first_edges.back() == graph.edges.size());
  std::uint64_t total_bytes = 0;
  for (const Node& node : graph.nodes) {
    require(node.name < graph.strings.size() && node.type_name < graph.strings.size());
    total_bytes += node.self_bytes;
  }
  for (const Edge& edge : graph.edges) {
    require(edge.to < graph.node_count());
    require(is_indexed(edge.kind) || edge.label < graph.strings.size());
  }
  for (const std::string& text : graph.strings) {
    require(!has_controls(printable(text)) && !has_controls(json_string(text)));
  }

  const DominatorTree tree = find_dominators(graph);
  require(tree.retained_bytes[kRootNode] == total_bytes);
  totals_by_type(graph, tree);
  largest_retainers(graph, tree, 3);
  shortest_path(graph, graph.node_count() - 1);
}

void read_and_check(std::string_view bytes) {
  try {
    check_graph(parse_dump(bytes), bytes.size());
  } catch (const weir::Error& error) {
    const std::string_view message = error.what();
    require(message.starts_with("offset ") && !has_controls(message));
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  read_and_check(bytes);

  // Again with a trailer that fits, or no change to the metadata's length would get past it.
  rawheap::Extent trailer{};
  if (size < sizeof trailer) return 0;
  const std::size_t at = size - sizeof trailer;
  std::memcpy(&trailer, data + at, sizeof trailer);
  if (trailer.offset >= at || trailer.offset + std::size_t{trailer.size_bytes} == at) return 0;
  trailer.size_bytes = static_cast<std::uint32_t>(at - trailer.offset);
  std::string mended(bytes);
  std::memcpy(mended.data() + at, &trailer, sizeof trailer);
  read_and_check(mended);
  return 0;
}
