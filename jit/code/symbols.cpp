#include "jit/code/symbols.h"

namespace weir::detail {
namespace {

constexpr std::string_view kUnnamedCode = "weir_code";

}  // namespace

std::vector<CodeSymbol> symbols_of(Address start, const CodeInfo& info) {
  std::vector<CodeSymbol> symbols;
  std::uint32_t covered = 0;
  const auto cover_up_to = [&](std::uint32_t end, std::string_view name) {
    if (end <= covered) return;
    symbols.push_back({name.empty() ? kUnnamedCode : name, start + covered, end - covered});
    covered = end;
  };
  for (const CodeRange& range : info.ranges) {
    cover_up_to(range.begin, {});
    cover_up_to(range.end, range.name);
  }
  cover_up_to(info.size_bytes, {});
  return symbols;
}

}  // namespace weir::detail
