// Names for emitted code, in gdb and in perf.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "weir/code_info.h"
#include "weir/value.h"

namespace weir::detail {

struct CodeSymbol {
  std::string_view name;
  Address start;
  std::uint32_t size_bytes = 0;
};

// One for each range, and "weir_code" for what lies outside them. They borrow names from `info`.
std::vector<CodeSymbol> symbols_of(Address start, const CodeInfo& info);

}  // namespace weir::detail
