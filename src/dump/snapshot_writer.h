// Streams the JSON of a .heapsnapshot file, for a live heap and for a converted rawheap alike.
#pragma once

#include <cstdint>
#include <string_view>

#include "src/dump/output_file.h"
#include "src/dump/snapshot_format.h"

namespace weir::dump {

// Call the functions in the order of their declarations. Edges are in the order of their owners.
class SnapshotWriter {
 public:
  struct Contents {
    std::uint64_t node_count = 0;
    std::uint64_t edge_count = 0;
    // Node fields of Weir's own, which other tools skip.
    bool has_type_names = false;  // some node has a name that is not its type's
    bool has_hashes = false;      // apart from the id, as JavaScript's numbers have only 53 bits
  };

  SnapshotWriter(OutputFile& out, const Contents& contents);

  void add_node(const Node& node, std::uint64_t edge_count);
  void begin_edges();
  void add_edge(EdgeKind kind, std::uint64_t label, std::uint64_t to_node);
  void begin_strings();
  void add_string(std::string_view text);
  void finish();

 private:
  char* begin_row();
  void begin_array(std::string_view text);

  OutputFile& out_;
  Contents contents_;
  std::uint64_t node_field_count_;
  bool is_first_row_ = true;
};

}  // namespace weir::dump
