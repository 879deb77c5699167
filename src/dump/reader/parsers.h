// The parser of each format, and how they report a fault.
#pragma once

#include <cstdint>
#include <string_view>

#include "src/dump/reader/graph.h"
#include "weir/detail/message.h"

namespace weir::dump {

Graph parse_rawheap(std::string_view bytes, const DumpProgress& progress);
Graph parse_snapshot(std::string_view bytes, const DumpProgress& progress);

[[noreturn]] void refuse_at(std::uint64_t offset, const auto&... pieces) {
  detail::refuse("offset ", offset, ": ", detail::concat(pieces...));
}

// A name from the file, fit for a message: in quotes, printable and short.
std::string quoted_name(std::string_view name);

}  // namespace weir::dump
