#include "src/dump/snapshot_writer.h"

#include <algorithm>
#include <charconv>
#include <span>
#include <string>
#include <vector>

#include "src/dump/text.h"
#include "weir/detail/message.h"

namespace weir::dump {
namespace {

constexpr std::size_t kMaxDigits = 20;
constexpr std::size_t kMaxRowBytes = 256;

std::string json_list(std::span<const std::string_view> items) {
  std::string text;
  for (const std::string_view item : items) text += (text.empty() ? "" : ",") + json_string(item);
  return detail::concat("[", text, "]");
}

char* put_number(char* at, std::uint64_t number) {
  return std::to_chars(at, at + kMaxDigits, number).ptr;
}

char* put_next_number(char* at, std::uint64_t number) {
  *at = ',';
  return put_number(at + 1, number);
}

}  // namespace

SnapshotWriter::SnapshotWriter(OutputFile& out, const Contents& contents)
    : out_(out), contents_(contents) {
  std::vector<std::string_view> fields = {"type",         "name",       "id",
                                          "self_size",    "edge_count", "trace_node_id",
                                          "detachedness", "native_size"};
  std::string types = json_list(kNodeKindNames) + R"(,"string")";
  for (std::size_t i = 2; i < fields.size(); ++i) types += R"(,"number")";
  if (contents.has_type_names) {
    fields.emplace_back("type_name");
    types += R"(,"string")";
  }
  if (contents.has_hashes) {
    fields.emplace_back("identity_hash");
    types += R"(,"number")";
  }
  node_field_count_ = fields.size();

  // DevTools parses as it reads, and depends on the order of the keys.
  begin_array(detail::concat(
      R"({"snapshot":{"meta":{"node_fields":)", json_list(fields), R"(,"node_types":[)", types,
      R"(],"edge_fields":["type","name_or_index","to_node"],"edge_types":[)",
      json_list(kEdgeKindNames), R"(,"string_or_number","node"],)",
      R"("trace_function_info_fields":["function_id","name","script_name","script_id","line",)",
      R"("column"],"trace_node_fields":["id","function_info_index","count","size","children"],)",
      R"("sample_fields":["timestamp_us","last_assigned_id"],)",
      R"("location_fields":["object_index","script_id","line","column"]},"node_count":)",
      contents.node_count, R"(,"edge_count":)", contents.edge_count,
      ",\"trace_function_count\":0},\n\"nodes\":["));
}

void SnapshotWriter::begin_array(std::string_view text) {
  out_.write(text);
  is_first_row_ = true;
}

char* SnapshotWriter::begin_row() {
  char* at = out_.room(kMaxRowBytes);
  if (std::exchange(is_first_row_, false)) return at;
  *at++ = ',';
  *at++ = '\n';
  return at;
}

void SnapshotWriter::add_node(const Node& node, std::uint64_t edge_count) {
  char* at = put_number(begin_row(), static_cast<std::uint64_t>(node.kind));
  at = put_next_number(at, node.name);
  at = put_next_number(at, node.id & kMaxId);
  at = put_next_number(at, node.self_bytes);
  at = put_next_number(at, edge_count);
  at = std::copy_n(",0,0", 4, at);
  at = put_next_number(at, node.native_bytes);
  if (contents_.has_type_names) at = put_next_number(at, node.type_name);
  if (contents_.has_hashes) at = put_next_number(at, node.id >> kIdHashShift);
  out_.advance(at);
}

void SnapshotWriter::begin_edges() { begin_array("],\n\"edges\":["); }

void SnapshotWriter::add_edge(EdgeKind kind, std::uint64_t label, std::uint64_t to_node) {
  char* at = put_number(begin_row(), static_cast<std::uint64_t>(kind));
  at = put_next_number(at, label);
  out_.advance(put_next_number(at, to_node * node_field_count_));
}

void SnapshotWriter::begin_strings() {
  begin_array(
      "],\n\"trace_function_infos\":[],\n\"trace_tree\":[],\n\"samples\":[],\n\"locations\":[],\n"
      "\"strings\":[");
}

void SnapshotWriter::add_string(std::string_view text) {
  out_.advance(begin_row());
  out_.write(json_string(text));
}

void SnapshotWriter::finish() { out_.write("]}\n"); }

}  // namespace weir::dump
