// What the JSON at the end of a rawheap file says about its types.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "src/dump/reader/graph.h"

namespace weir::dump {

// Names are indexes into the graph's strings. Offsets are from the start of an object.
struct RawType {
  struct Field {
    std::uint64_t offset;
    std::uint32_t size_bytes;
    std::uint32_t name;
  };

  std::uint32_t name = 0;
  std::uint32_t node_name = 0;  // of an object that has no name of its own
  NodeKind kind = NodeKind::kHidden;
  std::vector<Field> fields;  // inherited ones too, by offset
  std::uint64_t end_offset = 0;

  bool is_leaf = false;
  bool is_array = false;
  bool has_inline_properties = false;  // every word from end_offset on
  bool is_global_env = false;          // V1: every word
  bool is_native_pointer = false;      // V1: it has a native size
};

struct Metadata {
  std::map<std::uint32_t, RawType> types;  // by number

  // Where V1 finds things.
  std::optional<std::uint64_t> type_number_offset;  // in a class object
  std::uint64_t array_length_offset = 0;
  std::optional<std::uint64_t> array_data_offset;
  std::uint64_t native_size_offset = 0;

  // Weir's additions. With them, type numbers have 32 bits, and an array has its named fields and
  // then, from end_offset on, its elements.
  bool is_from_weir = false;
  bool has_native_size_words = false;  // V1: one before each image
};

// `json` starts at `offset` in the file. Adds names and root runs to `graph`.
Metadata parse_metadata(std::string_view json, std::uint64_t offset, Graph& graph);

}  // namespace weir::dump
