#include "jit/code/symbols.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "jit/code/loader_lock.h"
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

// Passing the limit of `ulimit -f` would cut a line short, and then kill the process.
bool has_room(int file, std::size_t size_bytes) {
  rlimit limit{};
  struct stat status{};
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || fstat(file, &status) != 0 ||
         static_cast<rlim_t>(status.st_size) + size_bytes <= limit.rlim_cur;
}

// Gives 0 or an errno. One appending write, so that the lines of several JITs do not mix.
int append(int file, std::string_view lines) {
  if (!has_room(file, lines.size())) return EFBIG;
  const ssize_t written = write(file, lines.data(), lines.size());
  if (written < 0) return errno;
  return static_cast<std::size_t>(written) == lines.size() ? 0 : ENOSPC;
}

void append_to_perf_map(std::string_view lines) {
  const std::string path = concat("/tmp/perf-", getpid(), ".map");
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0600);
  const int error = file < 0 ? errno : append(file, lines);
  if (file >= 0) close(file);
  if (error != 0) {
    throw Error(concat("cannot write ", path, ": ", std::generic_category().message(error)),
                Error::Kind::kSystem);
  }
}

// Under the loader's lock.
constinit PerfLines* newest_perf_lines = nullptr;
constinit pid_t perf_map_owner = 0;  // the process whose file has all of them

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

PerfLines::PerfLines(std::span<const CodeSymbol> symbols) {
  for (const CodeSymbol& symbol : symbols) text_ += perf_line(symbol);

  const auto lock = lock_loader();
  std::string inherited;
  if (perf_map_owner != getpid()) {
    for (const PerfLines* lines = newest_perf_lines; lines != nullptr; lines = lines->older_) {
      inherited += lines->text_;
    }
  }
  append_to_perf_map(inherited + text_);
  perf_map_owner = getpid();
  older_ = std::exchange(newest_perf_lines, this);
  if (older_ != nullptr) older_->newer_ = this;
}

PerfLines::~PerfLines() {
  const auto lock = lock_loader();
  (newer_ != nullptr ? newer_->older_ : newest_perf_lines) = older_;
  if (older_ != nullptr) older_->newer_ = newer_;
}

}  // namespace weir::detail
