// Reads a .heapsnapshot: Weir's, V8's, Julia's or rawheap_translator's.
#include <algorithm>
#include <string>
#include <vector>

#include "src/dump/reader/json_value.h"
#include "src/dump/reader/parsers.h"
#include "src/dump/reader/v8_retainers.h"
#include "src/dump/ticker.h"

namespace weir::dump {
namespace {

// "nodes" or "edges": a flat array of numbers, cut into rows by a list of field names.
class RowReader {
 public:
  static constexpr std::size_t kAbsent = SIZE_MAX;

  std::vector<std::string> fields;
  std::vector<std::string> kinds;

  std::size_t column(std::string_view field) const {
    const auto found = std::ranges::find(fields, field);
    return found == fields.end() ? kAbsent : static_cast<std::size_t>(found - fields.begin());
  }
  std::size_t required_column(std::string_view field, const JsonValue& array) const {
    if (column(field) != kAbsent) return column(field);
    array.refuse(detail::concat("needs a 'snapshot.meta' that has the field '", field, "'"));
  }

  void begin(const JsonValue& array) {
    array.expect(JsonValue::Kind::kArray);
    if (!row_.empty()) array.refuse("appears twice");
    row_.resize(fields.size());
  }
  // True when a row is complete.
  bool add(const JsonValue& value) {
    row_[filled_] = value.as_u64();
    filled_ = filled_ + 1 == row_.size() ? 0 : filled_ + 1;
    return filled_ == 0;
  }
  std::uint64_t operator[](std::size_t column) const {
    return column == kAbsent ? 0 : row_[column];
  }
  bool is_whole() const { return !row_.empty() && filled_ == 0; }

 private:
  std::vector<std::uint64_t> row_;
  std::size_t filled_ = 0;
};

// The largest index that was used for a table that may come later in the file.
struct ForwardUse {
  std::uint64_t needed_size = 0;
  std::uint64_t offset = 0;

  std::uint32_t note(std::uint64_t index, const JsonValue& value) {
    if (index >= UINT32_MAX) value.refuse("has an index that does not fit in 32 bits");
    if (index >= needed_size) *this = {index + 1, value.offset};
    return static_cast<std::uint32_t>(index);
  }
  void check(std::uint64_t size, std::string_view item) const {
    if (needed_size > size) refuse_at(offset, "there is no ", item, " ", needed_size - 1);
  }
};

std::string_view usual_spelling(std::string_view kind) {
  return kind == "slicedstring" ? "sliced string" : kind;
}

// The position of each of a file's kinds among ours, or `otherwise`.
template <class Kind>
std::vector<Kind> translate_kinds(const std::vector<std::string>& theirs, const auto& ours,
                                  Kind otherwise) {
  std::vector<Kind> kinds;
  for (const std::string& name : theirs) {
    const auto found = std::ranges::find(ours, usual_spelling(name));
    kinds.push_back(found == ours.end() ? otherwise : static_cast<Kind>(found - ours.begin()));
  }
  return kinds;
}

class SnapshotParser {
 public:
  SnapshotParser(std::string_view bytes, const DumpProgress& progress)
      : bytes_(bytes), progress_(progress) {}

  Graph parse() {
    graph_.format = DumpFormat::kHeapSnapshot;
    read_pass(Pass::kFirst);
    if (has_rows_before_header_) read_pass(Pass::kSecond);
    check_whole();
    graph_.has_hashes_in_ids = node_.hash != RowReader::kAbsent;
    discount_v8_retainers(graph_);
    if (node_.type_name == RowReader::kAbsent) derive_type_names();
    return std::move(graph_);
  }

 private:
  enum class Part { kOther, kHeader, kNodes, kEdges, kStrings };
  // Only the header says what the rows mean. Where a JSON tool has moved rows ahead of it, a second
  // pass reads them.
  enum class Pass { kFirst, kSecond };

  void read_pass(Pass pass) {
    pass_ = pass;
    is_after_header_ = false;
    Ticker ticker(progress_, pass == Pass::kFirst ? "reading" : "reading again", bytes_.size());
    read_json_values(bytes_, 0, [&](const JsonValue& value) {
      ticker.reach(value.offset);
      read(value);
    });
  }

  void read(const JsonValue& value) {
    if (value.path.empty()) return;
    if (value.path.size() == 1) return begin_part(value);
    if (part_ == Part::kNodes && nodes_.add(value)) add_node(value);
    if (part_ == Part::kEdges && edges_.add(value)) add_edge(value);
    if (part_ == Part::kStrings) graph_.add_string(value.as_string());
    if (part_ == Part::kHeader) read_header(value);
  }

  void begin_part(const JsonValue& value) {
    const std::string_view key = value.path[0].key;
    part_ = Part::kOther;
    const bool is_first_pass = pass_ == Pass::kFirst;
    if (key == "snapshot") is_after_header_ = true;
    if (key == "snapshot" && is_first_pass) part_ = Part::kHeader;
    if (key == "strings" && is_first_pass) part_ = Part::kStrings;
    if (key != "nodes" && key != "edges") return;

    has_rows_before_header_ |= !is_after_header_;
    if (is_first_pass != is_after_header_) return;
    key == "nodes" ? begin_nodes(value) : begin_edges(value);
  }

  void read_header(const JsonValue& value) {
    if (value.is_at({"snapshot", "meta", "node_fields", "[]"})) {
      nodes_.fields.push_back(value.as_string());
    } else if (value.is_at({"snapshot", "meta", "edge_fields", "[]"})) {
      edges_.fields.push_back(value.as_string());
    } else if (value.is_at({"snapshot", "meta", "node_types", "[]", "[]"})) {
      nodes_.kinds.push_back(value.as_string());
    } else if (value.is_at({"snapshot", "meta", "edge_types", "[]", "[]"})) {
      edges_.kinds.push_back(value.as_string());
    }
  }

  void begin_nodes(const JsonValue& array) {
    part_ = Part::kNodes;
    nodes_.begin(array);
    node_ = {.kind = nodes_.required_column("type", array),
             .name = nodes_.required_column("name", array),
             .id = nodes_.required_column("id", array),
             .self_bytes = nodes_.required_column("self_size", array),
             .edge_count = nodes_.required_column("edge_count", array),
             .native_bytes = nodes_.column("native_size"),
             .type_name = nodes_.column("type_name"),
             .hash = nodes_.column("identity_hash")};
    node_kinds_ = translate_kinds(nodes_.kinds, kNodeKindNames, NodeKind::kHidden);
  }

  void begin_edges(const JsonValue& array) {
    part_ = Part::kEdges;
    node_width_ = nodes_.fields.size();
    if (node_width_ == 0) array.refuse("needs a 'snapshot.meta' that has 'node_fields'");
    edges_.begin(array);
    edge_ = {.kind = edges_.required_column("type", array),
             .label = edges_.required_column("name_or_index", array),
             .to = edges_.required_column("to_node", array)};
    edge_kinds_ = translate_kinds(edges_.kinds, kEdgeKindNames, EdgeKind::kInternal);
  }

  void add_node(const JsonValue& last) {
    if (nodes_[node_.kind] >= node_kinds_.size()) last.refuse("ends a node of an unknown type");
    if (nodes_[node_.edge_count] >= UINT32_MAX - graph_.first_edges.back() ||
        graph_.node_count() == kNoNode - 1) {
      last.refuse("makes more than 2^32 nodes or edges");
    }
    if (node_.type_name == RowReader::kAbsent) {
      file_kinds_.push_back(static_cast<std::uint32_t>(nodes_[node_.kind]));
    }
    graph_.nodes.push_back({.id = nodes_[node_.id] | nodes_[node_.hash] << kIdHashShift,
                            .self_bytes = nodes_[node_.self_bytes],
                            .native_bytes = nodes_[node_.native_bytes],
                            .name = strings_used_.note(nodes_[node_.name], last),
                            .type_name = strings_used_.note(nodes_[node_.type_name], last),
                            .kind = node_kinds_[nodes_[node_.kind]]});
    graph_.first_edges.push_back(graph_.first_edges.back() +
                                 static_cast<std::uint32_t>(nodes_[node_.edge_count]));
  }

  void add_edge(const JsonValue& last) {
    if (edges_[edge_.kind] >= edge_kinds_.size()) last.refuse("ends an edge of an unknown type");
    const EdgeKind kind = edge_kinds_[edges_[edge_.kind]];
    if (edges_[edge_.to] % node_width_ != 0) last.refuse("ends an edge that leads to no node");
    const NodeIndex to = nodes_used_.note(edges_[edge_.to] / node_width_, last);
    std::uint64_t label = edges_[edge_.label];
    // Julia writes an unsigned -1 for an element whose index it cannot tell.
    if (is_indexed(kind) && label == UINT64_MAX) label = kUnknownIndex;
    if (label > UINT32_MAX) last.refuse("ends an edge whose index does not fit in 32 bits");
    if (!is_indexed(kind)) strings_used_.note(label, last);
    graph_.edges.push_back({static_cast<std::uint32_t>(label), to, kind});
  }

  void check_whole() const {
    const std::uint64_t end = bytes_.size();
    if (graph_.nodes.empty()) refuse_at(0, "this JSON is no .heapsnapshot: it has no nodes");
    if (!nodes_.is_whole()) refuse_at(end, "the last node is incomplete");
    if (!edges_.is_whole()) refuse_at(end, "'edges' is missing, or its last edge is incomplete");
    if (graph_.first_edges.back() != graph_.edges.size()) {
      refuse_at(end, "the nodes have ", graph_.first_edges.back(), " edges, but 'edges' has ",
                graph_.edges.size());
    }
    nodes_used_.check(graph_.nodes.size(), "node");
    strings_used_.check(graph_.strings.size(), "string");
  }

  // An object's name is its type. Any other node's type is its kind, as the file calls it.
  void derive_type_names() {
    std::vector<std::uint32_t> kind_names;
    kind_names.reserve(nodes_.kinds.size());
    for (const std::string& kind : nodes_.kinds) {
      kind_names.push_back(graph_.add_string(detail::concat("(", usual_spelling(kind), ")")));
    }
    for (NodeIndex index = 0; index < graph_.node_count(); ++index) {
      Node& node = graph_.nodes[index];
      const bool is_named_by_type = node.kind == NodeKind::kObject ||
                                    node.kind == NodeKind::kNative ||
                                    node.kind == NodeKind::kSynthetic;
      node.type_name = is_named_by_type ? node.name : kind_names[file_kinds_[index]];
    }
  }

  struct NodeColumns {
    std::size_t kind, name, id, self_bytes, edge_count, native_bytes, type_name, hash;
  };
  struct EdgeColumns {
    std::size_t kind, label, to;
  };

  std::string_view bytes_;
  const DumpProgress& progress_;
  Pass pass_ = Pass::kFirst;
  bool is_after_header_ = false;
  bool has_rows_before_header_ = false;
  Part part_ = Part::kOther;
  RowReader nodes_;
  RowReader edges_;
  NodeColumns node_{};
  EdgeColumns edge_{};
  std::vector<NodeKind> node_kinds_;
  std::vector<EdgeKind> edge_kinds_;
  std::vector<std::uint32_t> file_kinds_;  // by node: an index into nodes_.kinds
  std::size_t node_width_ = 0;
  ForwardUse nodes_used_;
  ForwardUse strings_used_;
  Graph graph_;
};

}  // namespace

Graph parse_snapshot(std::string_view bytes, const DumpProgress& progress) {
  return SnapshotParser(bytes, progress).parse();
}

}  // namespace weir::dump
