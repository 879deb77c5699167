#include "src/dump/reader/v8_retainers.h"

#include "src/dump/reader/dominators.h"
#include "weir/detail/message.h"

namespace weir::dump {
namespace {

// Both edges of an entry are internal, and have a name such as
//   3 / part of key (Key @5) -> value (Buffer @7) pair in WeakMap (table @9)
// If the names in it are too long for V8's buffer, V8 leaves "%s" and "%u" for the names and ids.
// A table is then known by its kind: no key is one of V8's internal arrays.
bool is_from_table(const Node& owner, std::string_view label) {
  constexpr std::size_t kMaxIndexDigits = 10;
  const std::size_t digits = label.substr(0, kMaxIndexDigits + 1).find_first_not_of("0123456789");
  if (digits == 0 || digits == std::string_view::npos) return false;
  if (!label.substr(digits).starts_with(" / part of key (")) return false;
  if (label.ends_with(") pair in WeakMap (table @%u)")) return owner.kind == NodeKind::kArray;
  return label.ends_with(detail::concat(") pair in WeakMap (table @", owner.id, ")"));
}

void discount_weak_map_tables(Graph& graph) {
  for (NodeIndex node = 0; node < graph.node_count(); ++node) {
    for (Edge& edge : graph.edges_of(node)) {
      if (edge.kind != EdgeKind::kInternal) continue;
      edge.is_discounted = is_from_table(graph.nodes[node], graph.strings[edge.label]);
    }
  }
}

// By node. The root has a shortcut to each global object; a browser adds its documents.
std::vector<bool> find_program_objects(const Graph& graph) {
  std::vector<bool> is_found(graph.nodes.size());
  std::vector<NodeIndex> work;
  const auto reach = [&](NodeIndex node) {
    if (!is_found[node]) work.push_back(node);
    is_found[node] = true;
  };
  for (const Edge& edge : graph.edges_of(kRootNode)) {
    const bool is_documents = edge.kind == EdgeKind::kElement &&
                              graph.strings[graph.nodes[edge.to].name] == "(Document DOM trees)";
    if (edge.kind == EdgeKind::kShortcut || is_documents) reach(edge.to);
  }
  while (!work.empty()) {
    const NodeIndex node = work.back();
    work.pop_back();
    for (const Edge& edge : graph.edges_of(node)) {
      if (is_retaining(node, edge)) reach(edge.to);
    }
  }
  return is_found;
}

// Each target keeps its path from a global object, so nothing becomes unreachable.
void discount_edges_into_program(Graph& graph) {
  const std::vector<bool> is_in_program = find_program_objects(graph);
  for (NodeIndex node = kRootNode + 1; node < graph.node_count(); ++node) {
    if (is_in_program[node]) continue;
    for (Edge& edge : graph.edges_of(node)) edge.is_discounted |= is_in_program[edge.to];
  }
}

}  // namespace

void discount_v8_retainers(Graph& graph) {
  discount_weak_map_tables(graph);
  discount_edges_into_program(graph);
}

}  // namespace weir::dump
