#include "jit/code/symbols.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "weir/detail/message.h"

namespace weir::detail {
namespace {

constexpr std::string_view kUnnamedCode = "weir_code";

// "START SIZE NAME", in hex without a prefix.
std::string perf_line(const CodeSymbol& symbol) {
  std::string name(symbol.name);
  std::ranges::replace_if(name, [](unsigned char c) { return c < ' '; }, ' ');
  return concat(hex(symbol.start.bits()).substr(2), " ", hex(symbol.size_bytes).substr(2), " ",
                name, "\n");
}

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

// One appending write, so that the lines of several threads and JITs do not mix.
void add_to_perf_map(std::span<const CodeSymbol> symbols) {
  std::string lines;
  for (const CodeSymbol& symbol : symbols) lines += perf_line(symbol);

  const std::string path = concat("/tmp/perf-", getpid(), ".map");
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0600);
  const ssize_t written = file < 0 ? -1 : write(file, lines.data(), lines.size());
  const int error = written < 0 ? errno : ENOSPC;
  if (file >= 0) close(file);
  if (written != static_cast<ssize_t>(lines.size())) {
    throw Error(concat("cannot write ", path, ": ", std::generic_category().message(error)),
                Error::Kind::kSystem);
  }
}

}  // namespace weir::detail
