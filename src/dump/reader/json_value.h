// The JSON in a dump, whose faults are reported by their offset in the file.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "src/config/json_walker.h"

namespace weir::dump {

// Each function throws an Error that gives the offset and the path.
struct JsonValue : detail::JsonValue {
  [[noreturn]] void refuse(std::string_view problem) const;
  void expect(Kind wanted) const;
  std::string as_string() const;
  std::uint64_t as_u64() const;
  std::uint32_t as_u32() const;
};

[[noreturn]] void refuse_json(const detail::JsonFault& fault, std::uint64_t start_offset);

// `text` starts at `start_offset` in its file. Throws an Error if it is not JSON.
void read_json_values(std::string_view text, std::uint64_t start_offset, const auto& visit) {
  // Allocation traces in a snapshot nest as deep as the stacks that they record.
  constexpr std::size_t kMaxDepth = 1024;
  const auto fault = detail::walk_json(text, kMaxDepth, [&](const detail::JsonValue& in_text) {
    JsonValue in_file{in_text};
    in_file.offset += start_offset;
    visit(in_file);
  });
  if (fault) refuse_json(*fault, start_offset);
}

}  // namespace weir::dump
